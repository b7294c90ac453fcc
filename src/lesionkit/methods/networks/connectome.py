"""Builds the store of healthy people's resting-state series."""

import hashlib
import os
import re
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.grid import Grid
from lesionkit.data.images import checksum, files_of
from lesionkit.data.places import inside_of
from lesionkit.data.rest import store
from lesionkit.data.rest.scans import MOTION, Run, Scans, find_people
from lesionkit.data.rest.series import BAND_HZ, Cleaning, moving, read_series, shortened
from lesionkit.data.template import in_brain
from lesionkit.data.transforms import isotropic
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.folder import REPORT, alone_in, check_folder
from lesionkit.inference.networks.connectivity import degree
from lesionkit.methods.common.command import recorded
from lesionkit.options.networks import Connectome
from lesionkit.page import Layer, Page, Sections, Slices
from lesionkit.parallel import count_workers, in_threads
from lesionkit.progress import heartbeat, log
from lesionkit.result import Result

FEWEST_PEOPLE = 2
MEMORY = 4e9  # bytes for all the scans that are being read at once


@dataclass(frozen=True)
class Build:
    people: dict[str, list[Run]]
    cleanings: dict[Run, Cleaning]
    grid: Grid
    inside: np.ndarray  # whether each voxel of the grid may be brain


@heartbeat("Working")
def connectome(
    scans: Scans,
    out: str | os.PathLike,
    *,
    overwrite: bool = False,
    report: bool = True,
    **options: Any,
) -> Result:
    """Build the store `out` from a folder or list of 4D scans. Repeat the call to resume.

    `options` are the fields of `lesionkit.options.networks.Connectome`.
    """
    started, chosen, folder = time.perf_counter(), Connectome(**options), Path(out).expanduser()
    check_folder(folder, overwrite, (REPORT, "mask.nii.gz", "degree.nii.gz", "people.tsv"))
    build = _plan(scans, chosen)
    (folder / store.PEOPLE).mkdir(parents=True, exist_ok=True)
    with alone_in(folder, "building"):  # or each of two runs would clear away the other's people
        check_folder(folder, overwrite)
        result = _built(build, folder, chosen.n_jobs)
        result = recorded(result, "connectome", chosen, started, scans)
        result.save(folder, overwrite=overwrite, report=report)
        for path in (folder / store.PEOPLE).iterdir():
            ours = re.fullmatch(r"person-[0-9a-f]{24}\.npy", path.name)
            if ours and path.name not in result.summary["people"]:  # of an earlier build
                path.unlink()
    return result


def _built(build: Build, folder: Path, n_jobs: int | None) -> Result:
    runs = [*own for own in build.people.values()]
    log.info("Found %s of %d people.", counted(len(runs), "run"), len(build.people))
    affordable = int(MEMORY / max(4 * run.grid.size * run.n_volumes for run in runs))
    workers = max(min(count_workers(n_jobs), affordable), 1)
    add = partial(_add_person, build, folder / store.PEOPLE)
    paths, checksums = zip(*in_threads(add, list(build.people), workers, "People"), strict=True)
    table, brain = _shared_brain(build, paths)
    strengths = degree(paths, brain, n_jobs)
    maps = {"mask": build.grid.image(brain, 1), "degree": build.grid.image(brain, strengths)}

    size = sum(path.stat().st_size for path in paths)
    finding = (
        f"The store holds {len(paths):,} people ({counted(len(runs), 'run')}) at {len(brain):,} "
        f"voxels of {build.grid.voxel_size}, in {size / 1e6:,.0f} MB."
    )
    methods, cautions = _methods(build, len(runs), len(brain)), _cautions(build, table, brain)
    figures = {
        "store_version": store.STORE_VERSION,
        "n_people": len(paths),
        "n_runs": len(runs),
        "n_voxels": len(brain),
        "bytes": size,
        "people": list(table.file),
        "checksums": {name: value for own in checksums for name, value in own.items()},
    }
    sections: Sections = {
        "The store": [
            Slices("The brain: voxels that vary in every scan.", Layer(maps["mask"], "", "flat")),
            Slices("Degree: mean correlation with all voxels.", Layer(maps["degree"], "degree")),
        ]
    }
    page = Page("Connectome", finding, sections, cautions, methods)
    return Result(maps, {"people": table}, figures, page)


def _plan(scans: Scans, options: Connectome) -> Build:
    people, problems, cleanings = find_people(scans), Problems(), {}
    runs = [*own for own in people.values()]
    if len(people) < FEWEST_PEOPLE:
        problems.append(f"All runs are of one person, {next(iter(people))}. Give more people.")
    common = Counter(run.grid for run in runs).most_common(1)[0][0]
    grid = isotropic(common, options.resample) if options.resample else common
    if not options.resample and (odd := [r.path for r in runs if not r.grid.shares_lattice(grid)]):
        problems.append(f"{listing(odd, 3)}: not on the others' grid ({grid}). Add --resample MM.")
    for run in runs:
        with problems.collect():
            moving(run.grid, grid)
            if run.from_fmriprep if options.denoise is None else options.denoise:
                cleanings[run] = Cleaning(options.tr or run.repetition_time(), run.confounds())
    inside = np.zeros(grid.size, bool)
    with problems.collect():
        inside[inside_of(options.mask, grid) if options.mask is not None else ...] = True
    problems.raise_any()
    if options.tr and not cleanings:
        raise InputError("--tr has an effect only with --denoise.")
    return Build(people, cleanings, grid, inside)


def _add_person(build: Build, folder: Path, name: str) -> tuple[Path, dict[str, str]]:
    """The file is named by all that goes into it, so one that exists needs no second build."""
    runs = build.people[name]
    masks = [run.brain_mask for run in runs if run.brain_mask]
    files = [*(part for run in runs for part in files_of(run.path)), *masks]
    checksums = {str(path.absolute()): checksum(path) for path in files}
    cleanings = [build.cleanings.get(run) for run in runs]
    steps = [own and (own.repetition_time, own.confounds.to_csv()) for own in cleanings]
    recipe = repr((store.STORE_VERSION, build.grid, list(checksums.values()), steps)).encode()
    key = hashlib.sha256(recipe + build.inside.tobytes()).hexdigest()
    path = folder / f"person-{key[:24]}.npy"
    if not path.exists():
        parts = []
        for run, cleaning in zip(runs, cleanings, strict=True):
            voxels, series = read_series(run, build.grid, cleaning)
            sizes = np.linalg.norm(series, axis=0)
            kept = build.inside[voxels] & (sizes > 1e-6 * np.median(sizes))
            if not kept.any():
                raise InputError(f"No voxel of {run.path} varies inside --mask. Check both.")
            series = series if kept.all() else series[:, kept]
            # Each run counts by its length, whatever its units.
            series *= np.float32(np.sqrt(len(series)) / np.median(sizes[kept]))
            parts.append((voxels[kept], shortened(series)))
        shared = reduce(np.intersect1d, [voxels for voxels, _ in parts])
        joined = np.hstack([series[np.searchsorted(voxels, shared)] for voxels, series in parts])
        store.write_person(path, shared, joined)
    return path, checksums


def _shared_brain(build: Build, paths: tuple[Path, ...]) -> tuple[pd.DataFrame, np.ndarray]:
    counts, rows = np.zeros(build.grid.size, int), []
    lists = in_threads(lambda p: np.array(store.read_records(p)["voxel"]), paths, 1, "Brain")
    for (name, runs), path, voxels in zip(build.people.items(), paths, lists, strict=True):
        counts[voxels] += 1
        rows.append((name, len(runs), sum(run.n_volumes for run in runs), len(voxels), path.name))
    table = pd.DataFrame(rows, columns=["id", "n_runs", "n_volumes", "n_voxels", "file"])
    if len(copies := table.id[table.file.duplicated(keep=False)]):
        raise InputError(f"The scans of {listing(copies)} are copies of each other. Keep one.")
    if not (counts == len(paths)).any():
        raise InputError("No voxel varies in every scan. Are they all in MNI space?")
    return table, np.flatnonzero(counts == len(paths))


def _methods(build: Build, n_runs: int, n_voxels: int) -> list[str]:
    sentences = [
        f"The connectome held {counted(n_runs, 'resting-state run')} of {len(build.people):,} "
        f"people, at the {n_voxels:,} voxels of {build.grid.voxel_size} that varied in all."
    ]
    if n_runs > len(build.people):
        sentences.append("Each person's runs were centred, scaled alike and joined.")
    if build.cleanings:
        moved = sum(MOTION[0] in own.confounds for own in build.cleanings.values())
        sentences.append(
            f"Of the runs, {len(build.cleanings):,} were detrended, filtered to {BAND_HZ[0]}–"
            f"{BAND_HZ[1]} Hz and freed of the whole-brain, ventricle and white-matter signals, "
            f"and {moved:,} also of six motion parameters (Ren et al., 2022)."
        )
    return sentences


def _cautions(build: Build, table: pd.DataFrame, brain: np.ndarray) -> list[str]:
    still = sum(MOTION[0] not in own.confounds for own in build.cleanings.values())
    outside = 1 - in_brain(build.grid.world(brain)).mean()
    lost = 1 - len(brain) / table.n_voxels.median()
    cautions = {
        f"Motion was not regressed out of {counted(still, 'run')}, which had no file of motion "
        "parameters beside them.": still,
        f"Of the voxels, {outside:.0%} lie outside the template's brain. Check that the scans are "
        "in MNI space, or give --mask.": outside > 0.3,
        f"The shared brain is {lost:.0%} smaller than a typical person's. people.tsv shows whose "
        "scans cover little.": lost > 0.15,
    }
    return [text for text, applies in cautions.items() if applies]
