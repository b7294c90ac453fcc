"""A connectome on disk: a result folder, with one file for each person under people/."""

import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionkit.data.grid import Grid
from lesionkit.data.images import read_volume
from lesionkit.errors import InputError, listing, refuse_later

STORE_VERSION = 1
PEOPLE = "people"
UNIT = 32767  # the length of each stored series


@dataclass(frozen=True)
class Person:
    """A voxel's series is `series[voxel] * sizes[voxel]`, up to one factor for the person."""

    series: np.ndarray  # brain voxels × coordinates, as int16
    sizes: np.ndarray


def write_person(path: Path, voxels: np.ndarray, series: np.ndarray) -> None:
    """The file appears whole or not at all."""
    sizes = np.linalg.norm(series, axis=1)
    kind = [("voxel", "<i4"), ("size", "<f4"), ("series", "<i2", series.shape[1:])]
    records = np.empty(len(voxels), kind)
    records["voxel"], records["size"] = voxels, sizes
    series *= UNIT / sizes[:, None]
    records["series"] = np.rint(series, out=series)
    with tempfile.TemporaryDirectory(prefix=".lesionkit-", dir=path.parent) as stage:
        with Path(stage, path.name).open("wb") as file:
            np.save(file, records)
            file.flush()
            os.fsync(file.fileno())
        Path(stage, path.name).replace(path)


def read_records(path: Path) -> np.ndarray:
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(
            f"{path} is damaged ({error}). Delete it, and build the store again with --overwrite."
        ) from None


def read_person(path: Path, brain: np.ndarray) -> Person:
    records = read_records(path)
    rows = np.searchsorted(np.array(records["voxel"]), brain)
    return Person(np.asarray(records["series"])[rows], np.asarray(records["size"])[rows])


@dataclass(frozen=True, eq=False)
class Store:
    grid: Grid
    brain: np.ndarray
    degree: np.ndarray  # at each voxel of the brain
    people: tuple[Path, ...]
    methods: str

    @classmethod
    def open(cls, given: str | os.PathLike) -> Store:
        folder = Path(given).expanduser()
        try:
            summary = json.loads((folder / "summary.json").read_bytes())
            version = int(summary["store_version"])
        except OSError, ValueError, LookupError, TypeError:
            raise InputError(
                f"{folder} holds no finished connectome. Build one, or finish it, with “lesionkit "
                f"connectome SCANS --out {folder}”."
            ) from None
        refuse_later(folder, version, STORE_VERSION)
        people = tuple(folder / PEOPLE / Path(name).name for name in summary["people"])
        if absent := [path.name for path in people if not path.is_file()]:
            raise InputError(f"{folder / PEOPLE} lacks {listing(absent, 3)}. Copy it again.")
        mask, degree = (read_volume(folder / f"{name}.nii.gz") for name in ("mask", "degree"))
        brain = mask.voxels()[0]
        return cls(mask.grid, brain, degree.at(brain), people, summary["methods"])
