"""Finds resting-state scans, and whose runs they are."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.data import limits
from lesionkit.data.grid import Grid
from lesionkit.data.ids import BIDS_LABEL
from lesionkit.data.images import EXTENSION, read_layout, stem_of
from lesionkit.data.sources import images_among
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.progress import log

Scans = str | os.PathLike | Iterable[str | os.PathLike]

FEWEST_VOLUMES = 30
PREPROCESSED = "_desc-preproc_bold"
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
TISSUES = ["global_signal", "csf", "white_matter"]
RUN_IN_NAME = re.compile(r"(?<![a-z])(run|ses|session)[-_ ]?\d+", re.IGNORECASE)
SECONDS = {"sec": 1, "msec": 1e-3, "usec": 1e-6}


@dataclass(frozen=True)
class Run:
    path: Path
    grid: Grid
    n_volumes: int

    @property
    def from_fmriprep(self) -> bool:
        return PREPROCESSED in self.path.name

    @property
    def brain_mask(self) -> Path | None:
        name = self.path.name.replace(PREPROCESSED, "_desc-brain_mask")
        return self._beside(name) if self.from_fmriprep else None

    def repetition_time(self) -> float:
        """In seconds."""
        try:
            if sidecar := self._beside(stem_of(self.path) + ".json"):
                return float(json.loads(sidecar.read_bytes())["RepetitionTime"])
        except ValueError, LookupError, TypeError:
            raise InputError(f"{sidecar} gives no RepetitionTime. Give it with --tr.") from None
        header = nib.Nifti1Image.from_image(nib.load(self.path)).header
        seconds = float(header.get_zooms()[3]) * SECONDS.get(header.get_xyzt_units()[1], 0)
        if not 0.1 <= seconds <= 6:
            raise InputError(f"{self.path} has no usable repetition time. Give it with --tr.")
        return seconds

    def confounds(self) -> pd.DataFrame:
        """fMRIPrep's signals, or else motion from SPM or FSL, for the volumes that are steady."""
        stem = stem_of(self.path)
        entities = re.split("_(?:space-|desc-|bold$)", stem)[0]
        tables = (f"{entities}_desc-confounds_{end}.tsv" for end in ("timeseries", "regressors"))
        path = self._beside(*tables, f"rp_{stem}.txt", f"{stem}.par")
        if path is None and self.from_fmriprep:
            raise InputError(
                f"{self.path} has no table of confounds beside it. Restore that, or give "
                "--no-denoise if the scans are cleaned."
            )
        if path is None:
            return pd.DataFrame(index=range(self.n_volumes))
        try:
            if path.suffix == ".tsv":
                table = pd.read_csv(path, sep="\t")
                unsteady = table.filter(like="non_steady_state").any(axis=1).to_numpy()
                table = table[MOTION + TISSUES].astype(float)
            else:
                table = pd.DataFrame(np.loadtxt(path), columns=MOTION)
                unsteady = np.zeros(len(table), bool)
        except (ValueError, KeyError) as error:
            raise InputError(f"{path} lacks signals to regress ({error}). Restore it.") from None
        if len(table) != self.n_volumes or not np.isfinite(table[~unsteady]).all(axis=None):
            raise InputError(
                f"{path} needs one whole row for each of the scan's {self.n_volumes:,} volumes. "
                "Restore it."
            )
        return table[~unsteady]

    def _beside(self, *names: str) -> Path | None:
        return next(filter(Path.is_file, map(self.path.with_name, names)), None)


def find_people(scans: Scans) -> dict[str, list[Run]]:
    """Each person's runs, sorted by name."""
    listed = [scans] if isinstance(scans, str | os.PathLike) else scans
    given = [Path(path).expanduser() for path in listed]
    paths = [*(_inside(path) if path.is_dir() else [path]) for path in given]
    problems, runs, flat = Problems(), [], []
    for path in sorted(set(paths)):
        with problems.collect():
            layout = read_layout(path)
            if layout.n_volumes == 1 and path not in given:
                flat.append(path.name)
            else:
                runs.append(_checked(Run(path, layout.grid, layout.n_volumes)))
    problems.raise_any()
    if not runs:
        raise InputError(f"{listing(given)} holds no 4D scans. Check the path.")
    if flat:
        log.warning("Passed over %s: %s.", counted(len(flat), "3D image"), listing(flat))
    top = os.path.commonpath([run.path.absolute().parent for run in runs])
    people = defaultdict(list)
    for run in runs:
        name = EXTENSION.sub("", run.path.absolute().relative_to(top).as_posix())
        label = BIDS_LABEL.search(name)
        people[label[0] if label else RUN_IN_NAME.sub("", name).strip("_-/ ")].append(run)
    return dict(sorted(people.items()))


def _checked(run: Run) -> Run:
    if run.n_volumes < FEWEST_VOLUMES:
        raise InputError(
            f"{run.path} has {counted(run.n_volumes, 'volume')}. A run needs {FEWEST_VOLUMES}. "
            "Move it away."
        )
    if run.n_volumes * run.grid.size > limits.SCAN_VALUES:
        raise InputError(
            f"{run.path} has more than {limits.SCAN_VALUES:,} values. Split it into runs, or "
            "make its voxels larger."
        )
    return run


def _inside(folder: Path) -> list[Path]:
    everything = images_among(folder.rglob("*"))
    runs = [path for path in everything if PREPROCESSED in path.name]
    if not runs:
        functional = [path for path in everything if path.parent.name == "func"]
        resting = [path for path in functional if re.search("task-[^_]*rest", path.name)]
        return images_among(folder.iterdir()) or resting or functional or everything
    runs = [path for path in runs if "_space-MNI" in path.name]
    if not runs:
        raise InputError(f"{folder} has no runs in MNI space. Run fMRIPrep with an MNI template.")
    runs = [path for path in runs if re.search("task-[^_]*rest", path.name, re.I)] or runs
    spaces = {path: path.name.split("_space-")[1].split(PREPROCESSED)[0] for path in runs}
    # One run is often written in several spaces, which must not count as several runs.
    space = pd.Series(list(spaces.values())).mode().iloc[-1]
    log.info("Reading fMRIPrep's runs in the space %s.", space)
    kept = [path for path in runs if spaces[path] == space]
    if lost := {p.name.split("_")[0] for p in runs} - {p.name.split("_")[0] for p in kept}:
        raise InputError(f"{listing(sorted(lost))}: no run in the space {space}, as others have.")
    return kept
