"""Table files as rows of text cells, numbered as a spreadsheet shows them."""

import csv
import io
import itertools
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path

import pandas as pd
import python_calamine as calamine
from charset_normalizer import from_bytes
lazy import pyreadstat

from lesionkit.data import limits
from lesionkit.data.extents import cells_spanned
from lesionkit.errors import InputError, listing

Rows = dict[int, list[str]]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLES = (*WORKBOOKS, ".sav", ".zsav", ".csv", ".tsv", ".tab", ".txt", ".val")
NIISTAT_SHEETS = ("niistat", "data (2)")
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
BROKEN_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)
DELIMITERS = "\t;,|"


def read_sheets(path: Path, sheet: str | None) -> dict[str, Rows]:
    """The sheets that may hold the table: the one asked for, NiiStat's, or all that show."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError(f"The table {path} does not exist, or is a folder. Check the path.")
    _check_limit(path, path.stat().st_size, limits.TABLE_BYTES, "bytes")
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"{path} is no workbook, so it has no sheet {sheet!r}. Drop --sheet.")
    try:
        if suffix in WORKBOOKS:
            return _read_workbook(path, sheet)
        return {"": _read_spss(path) if suffix in (".sav", ".zsav") else _read_text(path)}
    except (OSError, csv.Error, calamine.CalamineError, *BROKEN_ARCHIVE) as error:
        raise _unreadable(path, error) from None


def frame_rows(frame: pd.DataFrame, first: int) -> Rows:
    """The header, as row `first`, and the rows of a DataFrame."""
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return _numbered([list(frame.columns), *cells], first)


def as_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else " ".join(str(cell).replace("\u200b", "").split())


def _numbered(rows: list[list], first: int = 1) -> Rows:
    texts = ((number, list(map(as_text, row))) for number, row in enumerate(rows, first))
    return {number: row for number, row in texts if any(row)}


def _unreadable(path: Path, cause: object) -> InputError:
    return InputError(
        f"{path} cannot be read as a table ({cause}). Save it again as .xlsx or .csv."
    )


def _check_limit(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{path} spans {size:,} {unit}. The limit is {limit:,}. Copy the rows and columns "
            "that you need to a new file."
        )


def read_lines(path: Path) -> list[str]:
    """The lines of a text file, as saved on any system or by Excel."""
    text = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=1).best()
    if text is None:
        raise _unreadable(path, "it is not text")
    _check_limit(path, max(map(str(text).count, "\r\n")), limits.TABLE_CELLS, "lines")
    return io.StringIO(str(text), newline=None).readlines()


def _read_text(path: Path) -> Rows:
    # Lines that start with # hold comments or MRIcron's settings, and sep= is a hint to Excel.
    notes = r'"?sep=.\W*$|#' if path.suffix.lower() == ".val" else r'"?sep=.\W*$|#[^\t;,|]*$'
    is_note = re.compile(notes).match
    lines = ["\n" if is_note(line) else line for line in read_lines(path)]
    widest = max((line.count(mark) for line in set(lines) for mark in DELIMITERS), default=0)
    _check_limit(path, len(lines) * (widest + 1), limits.TABLE_CELLS, "cells")
    delimiter = max(DELIMITERS, key=lambda mark: _regularity(lines, mark))
    rows = list(csv.reader([*lines, "\n"], delimiter=delimiter, skipinitialspace=True))
    if row := _row_of_stray_quote(rows, delimiter):
        raise InputError(
            f"Row {row} of {path} opens a quotation mark that it does not close, and so takes in "
            "the rows below. Remove the mark, or save the table as .xlsx."
        )
    return _numbered(rows)


def _row_of_stray_quote(rows: list[list[str]], delimiter: str) -> int | None:
    """A quoted cell may hold line breaks, but not lines that are whole rows of the table."""
    if rows[-1]:  # the empty line that was put at the end
        return len(rows)
    widths = Counter(len(row) for row in rows if row).most_common(1)
    for number, row in enumerate(rows, 1):
        first, *others = delimiter.join(row).split("\n")
        whole = [line.count(delimiter) + 1 >= widths[0][0] for line in (first, *others) if line]
        if len(whole) > 1 and whole[0] and any(whole[1:]):
            return number
    return None


def _regularity(lines: list[str], delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    rows = itertools.islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 200)
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _read_workbook(path: Path, sheet: str | None) -> dict[str, Rows]:
    if zipfile.is_zipfile(path):
        _check_archive(path)
    with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
        names = book.sheet_names
        wanted = NIISTAT_SHEETS if sheet is None else [as_text(sheet).casefold()]
        chosen = [name for key in wanted for name in names if as_text(name).casefold() == key][:1]
        if sheet is not None and not chosen:
            raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(names)}.")
        shown = [s.name for s in book.sheets_metadata if s.visible == s.visible.Visible]
        sheets = {}
        for name in chosen or shown:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            row, column = cells.end or (0, 0)
            _check_limit(path, (row + 1) * (column + 1), limits.TABLE_CELLS, "cells")
            sheets[name] = _numbered(cells.to_python(skip_empty_area=False, preserve_errors=True))
        return sheets


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        inflated = sum(item.file_size for item in archive.infolist())
        _check_limit(path, inflated, limits.INFLATED_TABLE_BYTES, "bytes when unpacked")
        _check_limit(path, cells_spanned(archive), limits.TABLE_CELLS, "cells")


def _read_spss(path: Path) -> Rows:
    try:
        _, about = pyreadstat.read_sav(path, metadataonly=True)
        cells = (about.number_rows or 0) * about.number_columns
        _check_limit(path, cells, limits.TABLE_CELLS, "cells")
        return frame_rows(pyreadstat.read_sav(path)[0], first=0)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise _unreadable(path, error) from None
