"""Who is in the study: rows and masks joined into patients, before any mask is read."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from lesionkit.data.ids import (
    ID_TITLE,
    ID_WORD,
    Names,
    find_id_column,
    id_of,
    key_of,
    natural,
    unpadded,
)
from lesionkit.data.images import EXTENSION
from lesionkit.data.mask import Mask
from lesionkit.data.pairing import Pairing
from lesionkit.data.sheets import TABLES, as_text
from lesionkit.data.sources import Found, Masks, find_masks, ids_column, listed_masks, path_column
from lesionkit.data.table import Table, folded, read_tables
from lesionkit.data.where import meets
from lesionkit.errors import InputError, Problems, listing
from lesionkit.options.analyses import Loading

type TableSource = str | os.PathLike | pd.DataFrame | None
EXCLUDED, NOT_PICKED = "excluded by --exclude", "does not meet --where"
UNDECIDED = "no value for --where"


@dataclass
class Patient:
    id: str
    row: int | None = None
    found: Found | None = None
    mask: Mask | None = None
    reason: str = ""  # why they are left out of every analysis
    notes: list[str] = field(default_factory=list)

    def lose_mask(self, reason: str, messages: list[str], problems: Problems) -> None:
        """A fault in a mask that is left out anyway stops nothing."""
        if self.reason:
            self.notes.append(reason)
        else:
            problems.extend(messages)
        self.mask, self.reason = None, self.reason or reason


@dataclass
class Roster:
    patients: list[Patient]
    table: Table | None
    id_column: str | None
    table_path: Path | None


def make_roster(masks: Masks, source: TableSource, options: Loading, problems: Problems) -> Roster:
    """Faults that leave the other patients usable go to `problems`; the rest are raised."""
    lists_masks = isinstance(masks, str | os.PathLike) and Path(masks).suffix.lower() in TABLES
    if lists_masks and source is None:
        source = masks
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if source is None:
        table, column, patients = None, None, _without_table(masks, options, problems)
    else:
        tables = read_tables(source, options)
        table, column, patients = _best_sheet(masks, tables, path, options, problems)
    for name in map(as_text, options.exclude):
        with problems.collect():
            _named(name, patients).reason = EXCLUDED
    for patient in patients:
        if patient.found is None:
            patient.reason = patient.reason or "no mask"
    patients.sort(key=lambda patient: (natural(patient.id), patient.reason))
    return Roster(patients, table, column, path)


def _without_table(masks: Masks, options: Loading, problems: Problems) -> list[Patient]:
    for name in ("where", "id_column", "sheet"):
        if options.given(name):
            problems.append(f"--{name.replace('_', '-')} needs a table. Give one after the masks.")
    patients: dict[str, Patient] = {}
    for found in find_masks(masks, options.ids, None):
        patient = patients.setdefault(key_of(found.name), _unlisted(found))
        if patient.found and patient.found is not found:
            problems.append(
                f"{patient.found.label} and {found.label} have the same id. Keep one of them."
            )
    return list(patients.values())


def _unlisted(found: Found, reason: str = "") -> Patient:
    return Patient(id_of(found.name), found=found, reason=reason)


def _best_sheet(
    masks: Masks, tables: dict[str, Table], path: Path | None, options: Loading, problems: Problems
) -> tuple[Table, str, list[Patient]]:
    joined, failures = {}, Problems()
    for sheet, table in tables.items():
        own = Problems()
        with failures.collect():
            for recoding in options.recodings:
                table = table.recoded(*recoding)
            joined[sheet] = table, *_join(masks, table, path, options, own), own
    if not joined:
        failures.raise_any()
    if len(joined) > 1:
        raise InputError(f"The sheets {listing(joined)} of {path} all list patients. Give --sheet.")
    ((table, column, patients, own),) = joined.values()
    problems.extend(own)
    return table, column, patients


def _join(
    masks: Masks, table: Table, path: Path | None, options: Loading, problems: Problems
) -> tuple[str, list[Patient]]:
    for name in options.categorical:
        with problems.collect():
            table.find(name)
    column = table.find(options.id_column) if options.id_column else None
    folder = path.parent if path else Path()
    if paths := _column_of_paths(masks, table, path, folder):
        listed = listed_masks(table, paths, folder)
        column = column or _id_beside_paths(table, paths)
        patients = _rows(table, column, options, problems)
        for row, patient in patients.items():
            patient.found = listed.get(row)
            if column == paths and patient.found:
                patient.id = id_of(patient.found.name)
        _refuse_repeats(list(patients.values()), table, problems)
        return column, list(patients.values())

    found = find_masks(masks, options.ids, table)
    names = Names([item.name for item in found])
    column = column or ids_column(options.ids, table) or find_id_column(table, names)
    patients = _rows(table, column, options, problems)
    picked = {row for row, patient in patients.items() if not patient.reason}
    pairing, free = Pairing(table, column, names, picked), dict(enumerate(found))
    problems.extend(pairing.problems)
    for row, mask in pairing.masks.items():
        patients[row].found = free.pop(mask)
    for row in pairing.unusual():
        patients[row].notes.append(
            f"mask named unlike the others: {names.names[pairing.masks[row]]}"
        )
    if not pairing.masks and not pairing.problems:
        raise InputError(
            f"No id in column {column!r} of {table.name}, such as {listing(table.cells[column], 3)}"
            f", is part of a mask's name, such as {listing(names.names, 3)}. Check --id-column."
        )
    unlisted = [_unlisted(item, "no row in the table") for item in free.values()]
    return column, [*patients.values(), *unlisted]


def _column_of_paths(masks: Masks, table: Table, path: Path | None, folder: Path) -> str | None:
    if not isinstance(masks, str | os.PathLike):
        return None
    if Path(masks).expanduser() == path:
        return path_column(table, folder)
    if folded(str(masks)) in map(folded, table.columns):
        column = table.find(str(masks))
        lists_images = table.cells[column].map(EXTENSION.search).notna().any()
        return column if lists_images or not Path(masks).exists() else None
    return None


def _id_beside_paths(table: Table, paths: str) -> str:
    for place, (title, cells) in enumerate(table.cells.items()):
        titled = ID_TITLE.search(folded(title)) if place == 0 else ID_WORD.search(folded(title))
        if titled and title != paths and (cells != "").all():
            return table.find(title)
    return paths


def _rows(table: Table, column: str, options: Loading, problems: Problems) -> dict[int, Patient]:
    excluded = {key_of(as_text(name)) for name in options.exclude}
    patients = {
        row: Patient(id_of(cell), row, reason=EXCLUDED if key_of(cell) in excluded else "")
        if cell
        else Patient(f"(row {row})", row, reason="no id")
        for row, cell in table.cells[column].items()
    }
    if options.where is not None:
        with problems.collect():
            rows = table.cells.index[[not patient.reason for patient in patients.values()]]
            for row, met in meets(options.where, table, rows.to_numpy()).items():
                if met is pd.NA or not met:
                    patients[row].reason = UNDECIDED if met is pd.NA else NOT_PICKED
    return patients


def _refuse_repeats(patients: list[Patient], table: Table, problems: Problems) -> None:
    seen: dict[object, Patient] = {}
    for patient in patients:
        if patient.found and not patient.reason:
            for key in (key_of(patient.id), patient.found.source):
                if (first := seen.setdefault(key, patient)) is not patient:
                    problems.append(
                        f"Rows {first.row} and {patient.row} of {table.name} both give {key}. "
                        "Keep one row for each patient."
                    )


def _named(name: str, patients: list[Patient]) -> Patient:
    """The one patient whom `--exclude` means: by id, else by their mask's name."""
    key = key_of(name)
    if exact := [patient for patient in patients if key_of(patient.id) == key]:
        return exact[0]
    with_mask = [patient for patient in patients if patient.found]
    names = Names([patient.found.name for patient in with_mask if patient.found])
    meant = [patient for patient in patients if unpadded(key_of(patient.id)) == unpadded(key)]
    meant = meant or [with_mask[mask] for mask in names.find(key)]
    if len(meant) != 1:
        fits = f"fits {listing(patient.id for patient in meant)}" if meant else "fits no patient"
        raise InputError(f"--exclude {name!r} {fits}. Give an id such as {patients[0].id!r}.")
    return meant[0]
