"""The patients of one analysis: those who have a lesion and every value that it needs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.lesions import Lesions
from lesionkit.data.roster import EXCLUDED, NOT_PICKED, UNDECIDED
from lesionkit.data.table import folded
from lesionkit.errors import InputError, Problems, counted, joined, listing
from lesionkit.progress import log

REASONS = {  # as a paper would give them
    "no row in the table": "with a mask but no other data",
    "empty mask": "with an empty mask",
    "unusable mask": "with an unusable mask",
    EXCLUDED: "by individual decision",
    **dict.fromkeys((NOT_PICKED, UNDECIDED), "who did not meet the inclusion criteria"),
}


@dataclass(frozen=True)
class Sample:
    cohort: Cohort
    patients: pd.DataFrame  # everyone found, as in patients.tsv
    lesions: Lesions
    columns: dict[str, pd.Series]  # by the names asked for: floats or group labels, none missing

    def __len__(self) -> int:
        return len(self.lesions)

    @property
    def ids(self) -> list[str]:
        return list(self.patients.id[self.patients.included])

    @property
    def rows(self) -> list[int]:
        """In the table."""
        return [self.cohort.members[x].row or 0 for x in np.flatnonzero(self.patients.included)]

    @property
    def left_out(self) -> dict[str, list[str]]:
        """Ids by reason."""
        return _grouped(self.patients.id, self.patients.reason)

    @property
    def noted(self) -> dict[str, list[str]]:
        """Ids of included patients, by the kind of note on them."""
        kept = self.patients[self.patients.included]
        notes = kept.note.str.split("; ").explode()
        return _grouped(kept.id[notes.index], notes.str.split(":").str[0])

    def check_size(self, fewest: int, most: int, method: str) -> None:
        if not fewest <= len(self) <= most:
            raise InputError(
                f"There are {len(self):,} patients. {method} takes from {fewest} to {most:,}."
            )

    def announce(self) -> None:
        for reason, ids in self.left_out.items():
            log.warning(
                "Left out, %s: %s (%s).", reason, counted(len(ids), "patient"), listing(ids)
            )
        for note, ids in self.noted.items():
            log.warning("Kept, %s: %s (%s).", note, counted(len(ids), "patient"), listing(ids))

    def sentences(self) -> list[str]:
        """For the methods paragraph."""
        binary = all(patient.mask.binary for patient in self.cohort.members if patient.mask)
        kind = "lesion masks" if binary else "maps of lesion load"
        voxels = self.cohort.grid.voxel_size
        sentences = [
            f"We analysed the {kind} of {len(self):,} patients, in MNI space "
            f"with voxels of {voxels}."
        ]
        counts: Counter[str] = Counter()
        for reason, ids in self.left_out.items():
            usual = f"with {reason}" if reason.startswith("no ") else f"for the reason “{reason}”"
            counts[REASONS.get(reason, usual)] += len(ids)
        if parts := [f"{count:,} {words}" for words, count in counts.items()]:
            sentences.append(f"Of the other patients on record, we left out {joined(parts)}.")
        options, used = self.cohort.options, {folded(str(x.name)) for x in self.columns.values()}
        sentences += [
            f"We counted {name} “{old}” as {new}."
            for name, old, new in options.recodings
            if folded(name) in used
        ]
        if options.missing and used:
            sentences.append(f"We took {joined([f'“{x}”' for x in options.missing])} as no value.")
        return [*sentences, *self.cohort.methods]


def choose_sample(cohort: Cohort, values: Sequence[str] = (), groups: Sequence[str] = ()) -> Sample:
    """Columns in `groups` are read as labels, even if they hold numbers."""
    table, patients = cohort.table, cohort.patients
    usable = np.flatnonzero(patients.included)
    rows = [cohort.members[member].row or 0 for member in usable]
    problems, columns = Problems(), {}
    for name in [*values, *groups]:
        if table is None:
            raise InputError(f"Column {name!r} needs a table. Give one after the masks.")
        with problems.collect():
            column = table.values(name, rows) if name in values else table.groups(name).loc[rows]
            columns[name] = column.set_axis(usable)
    problems.raise_any()
    for column in columns.values():
        absent = column.index[column.isna() & patients.included[usable]]
        patients.loc[absent, ["included", "reason"]] = False, f"no value for {column.name}"
    kept = np.flatnonzero(patients.included)
    if len(kept) == 0:
        reasons = listing(f"{why}: {n}" for why, n in patients.reason.value_counts().items())
        raise InputError(f"No patient is left to analyse ({reasons}).")
    masks = [mask for member in kept if (mask := cohort.members[member].mask)]
    lesions = cohort.remember("lesions", kept.tobytes(), lambda: Lesions(cohort.grid, masks))
    return Sample(cohort, patients, lesions, {name: c[kept] for name, c in columns.items()})


def _grouped(ids: pd.Series, keys: pd.Series) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name, key in zip(ids, keys, strict=True):
        if key:
            groups[key].append(name)
    return dict(groups)
