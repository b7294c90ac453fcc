"""Lists every problem in a study's files, and describes its cohort."""

from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.lesions import Lesions
from lesionkit.data.mask import Mask
from lesionkit.data.sample import Sample, choose_sample
from lesionkit.data.transforms import drawn_slices, side_loads
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.folder import safe_name
from lesionkit.inference.agreement import rank_correlation
from lesionkit.methods import check_page
from lesionkit.methods.common.command import command
from lesionkit.options.analyses import Check
from lesionkit.page import Page
from lesionkit.parallel import in_threads
from lesionkit.result import Result

OVERLAPS = (1, 2, 3, 5, 10, 15, 20, 30, 50, 100, 200)
MOST_GROUPS = 20
ONE_SIDE = 0.9  # of a lesion's volume
STATISTICS = ["mean", "sd", "min", "median", "max", "skew", "rho_with_volume"]


@command(Check)
def check(cohort: Cohort, options: Check) -> Result:
    """Describe a cohort. `summary["problems"]` lists what must be mended before an analysis."""
    problems = Problems(cohort.problems)
    with problems.fatal():
        sample = choose_sample(cohort)
    sample.announce()
    lesions, grid = sample.lesions, cohort.grid
    voxels, counts = lesions.overlap
    volumes = lesions.weighted_sum(lesions.loads * grid.voxel_mm3)[voxels] / counts
    maps = {"overlap": grid.image(voxels, counts), "mean_volume": grid.image(voxels, volumes)}
    groups: dict[str, nib.Nifti1Image] = {}
    if options.groups is not None:
        with problems.collect():
            groups = _overlap_by_group(sample, options.groups)
    for place, (group, image) in enumerate(groups.items(), 1):
        name = f"overlap_{safe_name(group)}"
        maps[f"{name}_{place}" if name in maps else name] = image

    # A fault in a column stops only the analyses that use it, unless it was asked for.
    cautions = Problems()
    columns = _columns(sample, options, problems if options.scores else cautions)
    patients = _with_sides(cohort, options.n_jobs)
    cautions += _drawn_on_slices(sample, options.n_jobs)
    listed = [(text, text in problems) for text in dict.fromkeys([*problems, *cautions])]
    tables = {
        "patients": patients,
        "coverage": _coverage(sample),
        "shared_territory": _shared_territory(sample),
        "scores": _described(columns, lesions.loads),
        "problems": pd.DataFrame(listed, columns=["problem", "stops_analyses"]),
    }
    sides = patients.side[patients.included].value_counts()
    finding = (
        f"{counted(len(problems), 'problem')} to mend, {counted(len(cautions), 'caution')}. "
        f"Usable: {len(sample):,} of {counted(len(patients), 'patient')} (side: "
        f"{listing(f'{n:,} {side}' for side, n in sides.items())}), with a median lesion of "
        f"{np.median(lesions.loads) * grid.voxel_mm3 / 1000:.3g} ml."
    )
    sections = partial(check_page.sections, sample, maps, tables, columns, groups)
    page = Page(
        "Check of the cohort", finding, sections, cautions, (), problems, names_patients=True
    )
    return Result(maps, tables, {"n_patients": len(sample)}, page)


def _with_sides(cohort: Cohort, n_jobs: int | None) -> pd.DataFrame:
    masks = [patient.mask for patient in cohort.members]
    loads = in_threads(lambda m: side_loads(m) if m else (np.nan, np.nan), masks, n_jobs, "Sides")
    left, right = np.array(list(loads)).T * cohort.grid.voxel_mm3
    some, enough = cohort.patients.volume_mm3 > 0, ONE_SIDE * (left + right)
    side = np.select([~some, left > enough, right > enough], ["", "left", "right"], "both")
    return cohort.patients.assign(side=side, left_mm3=left, right_mm3=right)


def _drawn_on_slices(sample: Sample, n_jobs: int | None) -> list[str]:
    def gapped(mask: Mask) -> bool:
        found = drawn_slices(mask.box()[0])
        return found is not None and len(found[1]) > 2

    flags = list(in_threads(gapped, sample.lesions.masks, n_jobs, "Slices"))
    ids = np.array(sample.ids)[flags]
    text = f"The lesions of {listing(ids)} lie only on separate slices. See --fill-slices."
    return [text] * any(flags)


def _overlap_by_group(sample: Sample, column: str) -> dict[str, nib.Nifti1Image]:
    table, lesions = sample.cohort.table, sample.lesions
    if table is None:
        raise InputError("--groups needs a table. Give one after the masks.")
    labels = table.groups(column).loc[sample.rows].fillna("missing").to_numpy()
    if len(groups := sorted(set(labels))) > MOST_GROUPS:
        raise InputError(
            f"--groups {column!r} has {len(groups):,} groups. The limit is {MOST_GROUPS}."
        )
    overlaps = {}
    for group in groups:
        masks = [lesions.masks[place] for place in np.flatnonzero(labels == group)]
        overlaps[group] = lesions.grid.image(*Lesions(lesions.grid, masks).overlap)
    return overlaps


def _columns(sample: Sample, options: Check, faults: Problems) -> dict[str, pd.Series]:
    table, columns, rows = sample.cohort.table, {}, sample.rows
    if table is None:
        faults += ["--score needs a table. Give one after the masks."] * bool(options.scores)
        return {}
    for name in options.scores or [c for c in table.columns if c != sample.cohort.id_column]:
        with faults.collect():
            columns[table.find(name)] = table.values(name, rows)
    return columns


def _described(columns: dict[str, pd.Series], volumes: np.ndarray) -> pd.DataFrame:
    rows = []
    for name, column in columns.items():
        known = column.notna().to_numpy()
        row = {
            "column": name,
            "n": known.sum(),
            "missing": (~known).sum(),
            "values": column.nunique(),
        }
        if pd.api.types.is_float_dtype(column) and known.any():
            figures = column.agg(["mean", "std", "min", "median", "max", "skew"])
            rho = rank_correlation(column.to_numpy()[known], volumes[known])
            row |= dict(zip(STATISTICS, [*figures, rho], strict=True))
        else:
            row["groups"] = listing((f"{x} ({n})" for x, n in column.value_counts().items()), 4)
        rows.append(row)
    titles = ["column", "n", "missing", "values", *STATISTICS, "groups"]
    return pd.DataFrame([{"groups": ""} | row for row in rows], columns=titles)


def _coverage(sample: Sample) -> pd.DataFrame:
    counts, mm3 = sample.lesions.overlap[1], sample.cohort.grid.voxel_mm3
    rarer = np.minimum(counts, len(sample) - counts)
    levels = np.array([level for level in OVERLAPS if level <= max(rarer.max(), 1)])
    voxels = np.array([np.count_nonzero(rarer >= level) for level in levels])
    return pd.DataFrame(
        {
            "min_overlap": levels,
            "n_voxels": voxels,
            "volume_mm3": voxels * mm3,
            "percent_of_lesioned": 100 * voxels / len(counts),
        }
    )


def _shared_territory(sample: Sample) -> pd.DataFrame:
    """Ren's curve: how much of all lesioned tissue is shared by at least so many patients."""
    exactly = np.bincount(np.ceil(sample.lesions.overlap[1]).astype(int))[1:]
    patients = np.arange(1, len(exactly) + 1)
    return pd.DataFrame(
        {
            "patients": patients,
            "percent_of_patients": 100 * patients / len(sample),
            "percent_of_territory": 100 * exactly[::-1].cumsum()[::-1] / exactly.sum(),
        }
    )
