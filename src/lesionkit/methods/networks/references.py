"""Known networks, to hold components against."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lesionkit.data.atlas import Atlas, load_atlases
from lesionkit.data.grid import Grid
from lesionkit.data.images import EXTENSION, as_source, read_volume, stem_of
from lesionkit.data.places import find_place
from lesionkit.errors import InputError
from lesionkit.options.networks import Iclm


@dataclass(frozen=True)
class Reference:
    name: str
    values: np.ndarray  # at the voxels analysed
    cut: float | None  # None for a yes/no map

    @property
    def inside(self) -> np.ndarray:
        return self.values > (self.cut or 0)


def read_reference(
    given: Any, options: Iclm, atlases: list[Atlas], grid: Grid, voxels: np.ndarray
) -> Reference:
    if isinstance(given, str | Path) and not EXTENSION.search(str(given)):
        labelled = re.fullmatch(r"(.+\.(?:nii|gz|hdr|img)):(.+)", str(given), re.IGNORECASE)
        own = load_atlases([labelled[1]], options, grid) if labelled else atlases
        place = find_place([labelled[2] if labelled else str(given)], own, grid)
        name = f"{own[0].name}:{place.name}" if labelled else place.name
        reference = Reference(name, np.isin(voxels, place.voxels).astype(float), None)
    else:
        reference = _from_map(given, options, grid, voxels)
    if not reference.inside.any():
        cut = f" above {reference.cut:g} (--reference-threshold)" if reference.cut else ""
        raise InputError(
            f"The reference {reference.name} has no voxel{cut} in the brain. Check it."
        )
    return reference


def _from_map(given: Any, options: Iclm, grid: Grid, voxels: np.ndarray) -> Reference:
    source = as_source(given)
    name, image = stem_of(source), read_volume(source)
    levels = np.unique(image.levels[image.levels != 0])
    if not np.isfinite(levels).all() or len(levels) == 0:
        raise InputError(f"The reference {name} is empty or holds infinite values. Check it.")
    whole = len(levels) > 1 and np.allclose(levels, np.rint(levels), atol=1e-3)
    if whole and not options.given("reference_threshold"):
        raise InputError(
            f"The reference {name} looks like an atlas. Name one label, as in "
            f"FILE:{levels[-1]:.0f}, or give --reference-threshold."
        )
    reference = Reference(name, image.sampled(grid).ravel("F")[voxels].astype(float), None)
    return replace(reference, cut=options.reference_threshold) if len(levels) > 1 else reference
