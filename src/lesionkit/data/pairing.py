"""Pairs the rows of a table with masks, by id."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from lesionkit.data.ids import Names, key_of, unpadded
from lesionkit.data.table import Table
from lesionkit.errors import Problems, listing


class Pairing:
    """`masks` gives the mask of each row that has one.

    Rows that are not `picked` cause no problems of their own, but they still claim their masks:
    leaving out P1b must not hand its mask to P1.
    """

    def __init__(self, table: Table, column: str, names: Names, picked: set[int]) -> None:
        self.table, self.names, self.picked = table, names, picked
        self.problems = Problems()
        self.cells: dict[int, str] = table.cells[column].to_dict()
        self.keys = {row: key_of(cell) for row, cell in self.cells.items() if cell}
        self.plain = {row: unpadded(key) for row, key in self.keys.items()}
        found = self._candidates()
        self._prefer_fuller_ids(found)
        self._refuse_ambiguous(found)
        claims = _rows_by((masks[0], row) for row, masks in found.items() if len(masks) == 1)
        self.masks = {self._owner(mask, rows): mask for mask, rows in claims.items()}

    def unusual(self) -> list[int]:
        """Rows whose id stands elsewhere in their mask's name than nearly all others do."""
        forms = {
            row: _surroundings(self.plain[row], self.names.plain[mask])
            for row, mask in self.masks.items()
            if row in self.picked
        }
        counts = Counter(form for found in forms.values() for form in found)
        usual = {form for form, count in counts.items() if count >= 0.75 * len(forms)}
        return [row for row in forms if usual and forms[row] and not forms[row] & usual]

    def _candidates(self) -> dict[int, list[int]]:
        """The masks that each id fits, under one of its rows."""
        found = {}
        for key, rows in _rows_by((key, row) for row, key in self.keys.items()).items():
            rows = [row for row in rows if row in self.picked] or rows[:1]
            found[rows[0]] = self.names.find(key)
            if len(rows) > 1 and found[rows[0]]:
                self.problems.append(
                    f"The id {self.cells[rows[0]]!r} stands in rows {listing(rows)} of "
                    f"{self.table.name}. Keep one row for each patient, or pick rows with --where."
                )
        return found

    def _prefer_fuller_ids(self, found: dict[int, list[int]]) -> None:
        """A mask that fits P1 and P1b is P1b's, if it is named just so or P1 has another."""
        claims = _rows_by((mask, row) for row, masks in found.items() for mask in masks)
        lost = defaultdict(set)
        for mask, rows in claims.items():
            best = self._fullest(mask, rows)
            for row in rows:
                named = self.names.plain[mask] == self.plain[best] != self.plain[row]
                if row != best and self._within(row, best) and (named or len(found[row]) > 1):
                    lost[row].add(mask)
        found |= {row: [mask for mask in found[row] if mask not in lost[row]] for row in list(lost)}

    def _refuse_ambiguous(self, found: dict[int, list[int]]) -> None:
        for row, masks in found.items():
            if len(masks) > 1 and row in self.picked:
                self.problems.append(
                    f"The id {self.cells[row]!r} (row {row} of {self.table.name}) is ambiguous: it "
                    f"fits {listing((self.names.names[mask] for mask in masks), 4)}. Write more of "
                    "the file's name in the table, or pick the masks with a pattern such as "
                    "'masks/*_lesion.nii'."
                )

    def _owner(self, mask: int, rows: list[int]) -> int:
        best = self._fullest(mask, rows)
        wanted = [row for row in rows if row in self.picked]
        if len(wanted) > 1 or (wanted and not all(self._within(row, best) for row in rows)):
            self.problems.append(
                f"The mask {self.names.names[mask]} fits the ids "
                f"{listing(self.cells[row] for row in rows)} (rows {listing(rows)} of "
                f"{self.table.name}). Make the ids unambiguous."
            )
        return best

    def _fullest(self, mask: int, rows: list[int]) -> int:
        name = self.names.keys[mask]
        return max(rows, key=lambda r: (self.keys[r] == name, len(self.plain[r]), r in self.picked))

    def _within(self, row: int, other: int) -> bool:
        """Whether one id is a part of another that splits no run of digits."""
        return row == other or bool(Names([self.plain[other]]).find(self.plain[row]))


def _surroundings(key: str, name: str) -> set[str]:
    """What comes before an id in a name, and the letters that touch its end; digits aside."""
    places = (at for at in range(len(name)) if name.startswith(key, at) and name != key)
    around = (name[:at] + "*" + re.split(r"[\W_]", name[at + len(key) :])[0] for at in places)
    return {re.sub(r"\d+", "0", text) for text in around}


def _rows_by[Key: Hashable](pairs: Iterable[tuple[Key, int]]) -> dict[Key, list[int]]:
    rows = defaultdict(list)
    for key, row in pairs:
        rows[key].append(row)
    return rows
