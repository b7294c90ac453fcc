"""Ids: how they are compared and sorted, which masks they fit, and which column holds them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from string import digits

from lesionkit.data.images import EXTENSION
from lesionkit.data.table import Table, folded, is_number
from lesionkit.errors import InputError, listing

ID_TITLE = re.compile(
    r"(^|[\W_])(id|nr|no|code)($|[\W_])|id$|sub|pat|part|prob|case|name|file|image|mask|number"
)
ID_WORD = re.compile(r"^((participant|patient|subject)[ _]?(id)?|id)$")
ROW_NUMBERS = re.compile(r"\(column|unnamed|(index|row|x|#)$", re.IGNORECASE)
BIDS_LABEL = re.compile(r"sub-[a-zA-Z0-9]+")
WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$")
PADDING = re.compile(r"(?<!\d)0+(?=\d)")


def id_of(text: str) -> str:
    """An id or file name as it is shown. A spreadsheet may have turned 7 into 7.0."""
    name = EXTENSION.sub("", text)
    return whole[1] if (whole := WHOLE_NUMBER.match(name)) else name


def key_of(text: str) -> str:
    """An id or file name as it is compared."""
    return id_of(folded(text).replace("\\", "/").removesuffix(".mat"))


def unpadded(key: str) -> str:
    return PADDING.sub("", key)


def natural(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts sub-2 before sub-10."""
    parts = re.split(r"(\d{1,100})", key_of(text))
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], text


class Names:
    """The masks' names, searchable by any part that splits no run of digits."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.keys = [key_of(name) for name in names]
        self.plain = [unpadded(key) for key in self.keys]
        self._whole: dict[str, list[int]] = {}
        for mask, name in enumerate(self.plain):
            self._whole.setdefault(name, []).append(mask)
        self._parts: dict[int, dict[str, list[int]]] = {}

    def find(self, key: str) -> list[int]:
        plain = unpadded(key)
        # An id may be a path, with more folders than the name has.
        steps = plain.split("/")
        for start in range(len(steps)):
            if found := self._whole.get("/".join(steps[start:])):
                return found
        return self._parts_of_length(len(plain)).get(plain, []) if plain else []

    @cached_property
    def _shared(self) -> tuple[int, int]:
        """How many characters all names start and end with. The 1 of _T1 tells nobody apart."""
        if len(self._whole) < 2:
            return 0, 0
        ends = [name[::-1] for name in self.plain]
        head, tail = _common_start(self.plain), _common_start(ends)
        return len(head.rstrip(digits)), len(tail.rstrip(digits))

    @cached_property
    def _within_numbers(self) -> list[set[int]]:
        return [{at.start() for at in re.finditer(r"(?<=\d)\d", name)} for name in self.plain]

    def _parts_of_length(self, length: int) -> dict[str, list[int]]:
        if length not in self._parts:
            parts = self._parts[length] = defaultdict(list)
            head, tail = self._shared
            for mask, (name, split) in enumerate(
                zip(self.plain, self._within_numbers, strict=True)
            ):
                starts = range(max(head - length + 1, 0), len(name) - max(length - 1, tail))
                whole = (at for at in starts if at not in split and at + length not in split)
                for part in {name[at : at + length] for at in whole}:
                    parts[part].append(mask)
        return self._parts[length]


def find_id_column(table: Table, names: Names) -> str:
    """The column that matches most masks. Scores and row numbers can match by chance."""
    fits: dict[str, dict[int, list[int]]] = {}
    numeric = set()
    for place, (title, cells) in enumerate(table.cells.items()):
        distinct = set(cells.tolist()) - {""}
        if sum(map(is_number, distinct)) > len(distinct) / 2:
            numeric.add(title)
        likely = (place == 0 or ID_TITLE.search(folded(title))) and not ROW_NUMBERS.match(title)
        if likely or (title not in numeric and (place == 0 or len(distinct) > 3)):
            found = {cell: names.find(key_of(cell)) for cell in distinct}
            fits[title] = {r: found[c] for r, c in cells.items() if c and 0 < len(found[c]) < 10}
    counts = {title: len({masks[0] for masks in fit.values()}) for title, fit in fits.items()}
    most = max(counts.values(), default=0)
    if most == 0:
        raise InputError(
            f"No column of {table.name} matches the masks' names, such as "
            f"{listing(names.names, 3)}. Its columns are {listing(table.columns, 30)}. Give each "
            "patient an id that is part of their mask's name, and name its column with --id-column."
        )
    close = sorted(
        (title for title in counts if counts[title] >= most / 2), key=lambda t: -counts[t]
    )
    best, *others = [title for title in close if title not in numeric] or close
    for other in others:
        if any(fits[best].get(row, masks) != masks for row, masks in fits[other].items()):
            raise InputError(
                f"Columns {best!r} and {other!r} of {table.name} both match the masks, but pair "
                "them differently. Name the right one with --id-column."
            )
    return table.find(best)


def _common_start(names: list[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in same)
