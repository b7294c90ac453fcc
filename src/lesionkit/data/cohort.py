"""The one loader, and the cohort that every method takes."""

import html
import os
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.gather import Gathering
from lesionkit.data.grid import Grid
from lesionkit.data.images import checksum
from lesionkit.data.reading import read_masks
from lesionkit.data.roster import Patient, TableSource, make_roster
from lesionkit.data.sources import Masks
from lesionkit.data.table import Table
from lesionkit.errors import InputError, Problems, counted
from lesionkit.options.analyses import Loading
from lesionkit.progress import heartbeat, log


@dataclass(frozen=True, repr=False)
class Cohort:
    """Everyone found among the masks and in the table, sorted by id."""

    grid: Grid
    members: list[Patient]
    table: Table | None
    id_column: str | None
    options: Loading
    methods: list[str]  # sentences on what was done to the masks
    checksums: dict[str, str]
    problems: list[str]  # what must be mended before any analysis
    seconds: float
    sources: tuple[Any, Any]  # the masks and the table, as paths; Ellipsis for data in memory
    _memory: dict[Hashable, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        usable = counted(sum(not patient.reason for patient in self.members), "usable patient")
        return f"<Cohort: {usable} of {len(self.members):,} found, on {self.grid}>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{self.patients.to_html(max_rows=10)}"

    @property
    def patients(self) -> pd.DataFrame:
        """id, volume_mm3, included, reason and note of everyone found."""
        members = self.members
        return pd.DataFrame(
            {
                "id": [patient.id for patient in members],
                "volume_mm3": [
                    p.mask.load * self.grid.voxel_mm3 if p.mask else np.nan for p in members
                ],
                "included": [not patient.reason for patient in members],
                "reason": [patient.reason for patient in members],
                # After a semicolon, part of a name would pass for a note, and enter reports.
                "note": ["; ".join(x.replace(";", ",") for x in p.notes) for p in members],
            }
        )

    def with_columns(self, **columns: pd.Series | dict[str, Any]) -> Cohort:
        """The same patients with further columns, each a mapping from id to value."""
        members, table = self.members, self.table
        if table is None:
            members = [replace(patient, row=row) for row, patient in enumerate(members, 1)]
            table = Table("the table", pd.DataFrame(index=range(1, len(members) + 1)))
        # Of the rows that share an id, the one that --where picked comes last, and counts.
        ranked = sorted(members, key=lambda patient: not patient.reason)
        rows = {patient.id: patient.row for patient in ranked if patient.row is not None}
        given = {name: pd.Series(values) for name, values in columns.items()}
        for name, values in given.items():
            if unknown := [key for key in values.index if key not in rows]:
                raise InputError(f"Column {name!r} has the id {unknown[0]!r}, which has no row.")
            if len(twice := values.index[values.index.duplicated()]):
                raise InputError(f"Column {name!r} has the id {twice[0]!r} twice. Keep one value.")
        table = table.with_columns({name: values.rename(rows) for name, values in given.items()})
        return replace(self, members=members, table=table, sources=(self.sources[0], ...))

    def remember[Built](self, kind: str, key: Hashable, build: Callable[[], Built]) -> Built:
        """Keep the last thing of each kind, so that many scores share what is slow to build."""
        if (kept := self._memory.get(kind)) is None or kept[0] != key:
            self._memory[kind] = kept = None  # frees the old before the new is built
            self._memory[kind] = kept = key, build()
        return kept[1]


@heartbeat("Reading")
def load_cohort(
    masks: Masks, table: TableSource = None, *, strict: bool = True, **options: Any
) -> Cohort:
    """Read lesion masks, and join them to a table by id.

    `masks` is a folder, a pattern, a BIDS tree, a 4D file, a column of the table, a table that
    lists images, or a list or mapping of paths or images. `table` is a path or a DataFrame.
    `options` are the fields of `lesionkit.options.analyses.Loading`. With `strict=False`, faults
    in single patients wait in `Cohort.problems`: `check` lists them, and analyses refuse to start.
    """
    started = time.perf_counter()
    chosen, problems = Loading(**options), Problems()
    if chosen.continuous and (chosen.threshold is not None or chosen.fill_slices):
        raise InputError("--continuous goes with neither --threshold nor --fill-slices. Drop one.")
    roster = make_roster(masks, table, chosen, problems)
    checksums = read_masks(roster.patients, chosen, problems)
    with problems.fatal():
        gathered = Gathering(roster.patients, chosen, problems)
    if strict:
        problems.raise_any()
    if path := roster.table_path:
        checksums[str(path.absolute())] = checksum(path)
        if path.suffix.lower() == ".val":
            log.warning("The settings in the header of %s are not applied, only its rows.", path)
    if roster.table:
        log.info("Ids come from column %r of %s.", roster.id_column, roster.table.name)
    return Cohort(
        gathered.grid,
        roster.patients,
        roster.table,
        roster.id_column,
        chosen,
        gathered.methods,
        checksums,
        list(dict.fromkeys(problems)),
        time.perf_counter() - started,
        (_path_or_memory(masks), _path_or_memory(table)),
    )


def _path_or_memory(given: Any) -> Any:
    if isinstance(given, dict):
        return {name: _path_or_memory(own) for name, own in given.items()}
    if isinstance(given, list | tuple):
        return list(map(_path_or_memory, given))
    return given if isinstance(given, str | os.PathLike | None) else ...
