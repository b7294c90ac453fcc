"""A table of patients: finds its header, and turns columns into numbers or groups."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from lesionkit.data import limits
from lesionkit.data.sheets import Rows, as_text, frame_rows, read_sheets
from lesionkit.errors import InputError, listing
from lesionkit.options.analyses import Loading

MISSING = {"", "na", "n/a", "n.a.", "n.a", "nan", "null", "<na>", "#n/a", "#null!", "missing"}
MISSING |= {".", "-", "--", "–", "—", "?"}
MISSING_NUMBER = {"none", "nd", "n.d.", "unknown", "not available"}  # these may also name a group
EXPONENT = r"([eE](-\d{1,3}|\+?0?\d{1,2}))"  # none that overflows


def _number_pattern(point: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands} '\u2019]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{point}]\d*)?|[{point}]\d+){EXPONENT}?", re.ASCII)


NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def folded(text: str) -> str:
    """Text as it is compared: without stray spaces, letter case, or two ways to store an ü."""
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def to_number(text: str, point: str = ".") -> float:
    """NaN unless the text is a number with this decimal mark."""
    text = text.replace("−", "-")
    if not NUMBERS[point].fullmatch(text):
        return np.nan
    return float(re.sub(rf"[^\deE+\-{point}]", "", text).replace(",", "."))


def is_number(text: str) -> bool:
    return any(pattern.fullmatch(text.replace("−", "-")) for pattern in NUMBERS.values())


def _as_code(text: str) -> str | float:
    """999, 999.0 and 999,00 are one code for a missing value."""
    number = to_number(text.replace(",", "."))
    return folded(text) if np.isnan(number) else number


@dataclass(frozen=True)
class Table:
    """`cells` holds text, indexed by row number. Columns are parsed only when they are used."""

    name: str
    cells: pd.DataFrame
    missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    def find(self, name: str) -> str:
        """The column that the user means."""
        found = [column for column in self.columns if folded(column) == folded(str(name))]
        found = [column for column in found if column == name] or found
        if not found:
            raise InputError(
                f"{self.name} has no column {name!r}. Its columns are {listing(self.columns, 30)}."
            )
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Rename one.")
        return found[0]

    def text(self, name: str) -> pd.Series:
        """A column as folded text, with NaN where a value is missing."""
        cells = self.cells[self.find(name)].map(folded).astype(object)
        codes = set(map(_as_code, self.missing))
        absent = MISSING | {cell for cell in set(cells) if codes and _as_code(cell) in codes}
        return cells.mask(cells.isin(absent))

    def groups(self, name: str) -> pd.Series:
        """A column as group labels, in which 1 and 1.0 are the same."""
        return self.text(name).str.replace(r"^(\d+)[.,]0{1,2}$", r"\1", regex=True)

    def is_numeric(self, name: str) -> bool:
        if self.find(name) in map(self.find, self.categorical):
            return False
        cells = self.text(name).dropna()
        measures = cells.str.match(r"[-+−<>≤≥~$€£]? ?\d")  # such as "45%" or "12 ml"
        return bool(cells.map(is_number).any() or (measures.all() and cells.nunique() > 6))

    def values(self, name: str, rows: Sequence[int] | np.ndarray) -> pd.Series:
        """Some rows of a column: floats or group labels, with NaN where missing."""
        if not self.is_numeric(name):
            return self.groups(name).loc[rows]
        cells = self.text(name).loc[rows]
        cells = cells.mask(cells.isin(MISSING_NUMBER))
        given = cells.dropna()
        self.refuse(
            given[~given.map(is_number).astype(bool)],
            "holds numbers, but also text",
            "Correct the cells, or give them a number with --recode COLUMN OLD NEW. --missing "
            "VALUE leaves those patients out, and --categorical COLUMN makes the column groups.",
        )
        return self._numbers(given).reindex(cells.index).astype(float)

    def with_columns(self, columns: dict[str, pd.Series]) -> Table:
        texts = {
            name: values.map(as_text, na_action="ignore").reindex(self.cells.index).fillna("")
            for name, values in columns.items()
        }
        return replace(self, cells=self.cells.assign(**texts))

    def recoded(self, name: str, old: str, new: str) -> Table:
        column = self.find(name)
        same = self.cells[column].map(_as_code) == _as_code(old)
        if not same.any():
            raise InputError(f"--recode: column {column!r} of {self.name} never holds {old!r}.")
        cells = self.cells.copy()
        cells.loc[same, column] = new
        return replace(self, cells=cells)

    def _numbers(self, cells: pd.Series) -> pd.Series:
        point, comma = (cells.map(lambda c, m=mark: to_number(c, m)).astype(float) for mark in ".,")
        if point.isna().any() and comma.isna().any():
            rarer = min(point.isna(), comma.isna(), key=sum)
            self.refuse(cells[rarer], "mixes decimal points and commas", "Use one of the two.")
        # A cell such as 1,234 fits both readings. Its column or the table may tell which is meant.
        unclear = cells[(point - comma).abs() > 0]
        if unclear.empty:
            return comma if point.isna().any() else point
        marks = {"."} if comma.isna().any() else {","} if point.isna().any() else set()
        if marks:
            grouped = cells.str.contains(r"[.,].*[.,]").any()
        else:
            marks = self._decimal_marks or {"."}
            # Workbooks yield decimal points, whatever text their other columns hold.
            grouped = self._decimal_marks == {"."}
        separator = "," if marks == {"."} else "."
        doubtful = unclear[unclear.str.contains(separator, regex=False) & (not grouped)]
        self.refuse(
            doubtful if len(marks) == 1 else unclear,
            "may have decimal marks or thousands separators",
            "Write the numbers without separators, and with one decimal mark throughout.",
        )
        return point if marks == {"."} else comma

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell can only mean as decimal."""
        cells = set(self.cells.to_numpy().ravel())
        fits = ({mark for mark in NUMBERS if NUMBERS[mark].fullmatch(cell)} for cell in cells)
        return {marks.pop() for marks in fits if len(marks) == 1}

    def refuse(self, cells: pd.Series, fault: str, remedy: str) -> None:
        if len(cells):
            written = self.cells.loc[cells.index, cells.name]
            quoted = listing((f"{cell!r} in row {row}" for row, cell in written.items()), 5)
            raise InputError(f"Column {cells.name!r} of {self.name} {fault}: {quoted}. {remedy}")


def read_tables(source: str | Path | pd.DataFrame, options: Loading) -> dict[str, Table]:
    """The table in each sheet that has one."""
    missing = tuple(map(as_text, options.missing))
    categorical = tuple(options.categorical)
    if isinstance(source, pd.DataFrame):
        # An index of names or labels may hold the ids; one that only counts rows does not.
        counting = source.index.names == [None] and pd.api.types.is_integer_dtype(source.index)
        frame = source if counting else source.reset_index(allow_duplicates=True)
        categorical += tuple(map(as_text, frame.select_dtypes("category").columns))
        if frame.empty:
            raise InputError("The table is empty. Give one row for each patient.")
        cells = _below(frame_rows(frame, first=0), 0, "the table")
        return {"": Table("the table", cells, missing, categorical)}
    tables = {}
    for sheet, rows in read_sheets(Path(source).expanduser(), options.sheet).items():
        name = f"{source} (sheet {sheet})" if sheet else str(source)
        if len(rows) > 1:
            tables[sheet] = Table(name, _below(rows, _header(rows), name), missing, categorical)
    if not tables:
        raise InputError(f"{source} has no rows below a header. Give one row for each patient.")
    return tables


def _header(rows: Rows) -> int:
    """The first row that names the well-filled columns. Above it there may be a title."""
    filled = _frame(rows, max(map(len, rows.values()))) != ""
    main = filled.loc[:, filled.mean() >= min(0.5, filled.mean().max())]
    # A first column of row numbers, and one other in five, may lack a name.
    needed = main.iloc[:, 1:] if main.shape[1] > 1 else main
    candidates = [int(row) for row in needed.index[needed.mean(axis=1) >= 0.8]] or list(rows)
    first, *later = candidates
    if later and first + 1 not in rows and not any(map(is_number, rows[later[0]])):
        return later[0] if any(map(is_number, rows[max(candidates)])) else first
    return first


def _below(rows: Rows, header: int, name: str) -> pd.DataFrame:
    titles = rows[header]
    body = {number: row for number, row in rows.items() if number > header and row != titles}
    if len(body) > limits.PATIENTS:
        raise InputError(f"{name} has {len(body):,} rows. The limit is {limits.PATIENTS:,}.")
    if long := [number for number, row in body.items() if any(row[len(titles) :])]:
        raise InputError(
            f"Row {listing(long, 5)} of {name} has more cells than the header in row {header}. "
            "Put values that hold the delimiter in quotes, or save the table as .xlsx."
        )
    cells = _frame(body, len(titles))
    used = [bool(title) or (cells[place] != "").any() for place, title in enumerate(titles)]
    cells.columns = [title or f"(column {place})" for place, title in enumerate(titles, 1)]
    return cells.loc[:, used]


def _frame(rows: Rows, width: int) -> pd.DataFrame:
    filled_up = [(row + [""] * width)[:width] for row in rows.values()]
    return pd.DataFrame(filled_up, list(rows), range(width), dtype=object)
