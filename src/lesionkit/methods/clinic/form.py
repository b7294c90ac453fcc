"""A table that comes without masks, so that its ids cannot be found by matching."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from lesionkit.data.table import Table, folded, read_tables
from lesionkit.errors import InputError, listing
from lesionkit.options.analyses import Loading
from lesionkit.options.clinic import Reading
from lesionkit.progress import log

ID_TITLES = ("id", "participant_id", "patient", "patient_id", "subject", "subject_id")


@dataclass(frozen=True)
class Form:
    table: Table
    options: Reading

    @classmethod
    def read(cls, source: Any, options: Reading) -> Form:
        tables = read_tables(source, Loading(sheet=options.sheet, missing=options.missing))
        if len(tables) > 1:
            raise InputError(f"{source} has the sheets {listing(tables)}. Choose one by --sheet.")
        (table,) = tables.values()
        return cls(table, options)

    def titled(self, *titles: str) -> str | None:
        """The first of these columns that is there."""
        known = {folded(x).replace(" ", "_"): x for x in self.table.columns}
        return next((self.table.find(known[x]) for x in titles if x in known), None)

    def ids(self, *, once: bool) -> pd.Series:
        named = self.options.id_column or self.titled(*ID_TITLES) or self.table.columns[0]
        cells = self.table.cells[self.table.find(named)]
        log.info("Ids come from column %r of %s.", cells.name, self.table.name)
        keys = self.table.groups(named)
        self.table.refuse(cells[keys.isna()], "lacks ids", "Fill them in, or remove those rows.")
        if once:
            twice = cells[keys.duplicated(keep=False)]
            self.table.refuse(twice, "repeats ids", "Keep one row for each, or give --id-column.")
        return cells.groupby(keys).transform("first")

    def numbers(self, name: str) -> pd.Series:
        if not self.table.is_numeric(name):
            text = self.table.text(name).dropna()
            self.table.refuse(text, "needs numbers, but holds", "Correct the cells.")
        return self.table.values(name, self.table.cells.index).astype(float)

    def others(self, name: str) -> pd.DataFrame:
        """All columns but one: as numbers where they can be, and otherwise as they were written."""

        def column(title: str) -> pd.Series:
            try:
                return self.numbers(title)
            except InputError:
                return self.table.cells[title]

        return pd.concat(
            [column(x) for x in dict.fromkeys(self.table.columns) if x != name], axis=1
        )
