"""A place that the user points to: coordinates, a mask file, or a region of an atlas."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lesionkit.data.atlas import Atlas
from lesionkit.data.grid import Grid
from lesionkit.data.images import EXTENSION, as_source, read_volume, stem_of
from lesionkit.data.lesions import Lesions
from lesionkit.data.table import folded, is_number, to_number
from lesionkit.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Place:
    name: str
    voxels: np.ndarray

    def damage(self, lesions: Lesions) -> np.ndarray:
        """The fraction of the place that each patient has lost."""
        return np.array([mask.at(self.voxels).mean(dtype=float) for mask in lesions.masks])


def find_place(given: Sequence[Any], atlases: Sequence[Atlas], grid: Grid) -> Place:
    words = " ".join(map(str, given)).replace(",", " ").split()
    if len(words) == 3 and all(map(is_number, words)):
        point = [to_number(word) for word in words]
        voxels = grid.nearest(np.array([point]))
        place = Place("({:g}, {:g}, {:g})".format(*point), voxels[voxels >= 0])
    elif len(given) == 1 and (not isinstance(given[0], str) or EXTENSION.search(given[0])):
        place = Place(stem_of(as_source(given[0])), inside_of(given[0], grid))
    else:
        place = _region(" ".join(map(str, given)), atlases)
    if len(place.voxels) == 0:
        raise InputError(f"The place {place.name} holds no voxel of the masks' grid. Check it.")
    return place


def inside_of(image: Any, grid: Grid) -> np.ndarray:
    """The voxels of `grid` whose centres lie where an image is above 0."""
    mask = read_volume(as_source(image))
    mask = mask.with_levels(mask.levels > 1e-4 * mask.levels.max(initial=0))
    if mask.empty or mask.grid.shares_lattice(grid):
        return mask.on(grid).voxels()[0]
    return np.flatnonzero(mask.sampled(grid).ravel(order="F"))


def _region(name: str, atlases: Sequence[Atlas]) -> Place:
    found = [
        (atlas, region)
        for atlas in atlases
        for region, (own, label) in enumerate(zip(atlas.names, atlas.labels, strict=True))
        for key in (own, str(label))
        if folded(name) in (folded(key), folded(f"{atlas.name}:{key}"))
    ]
    if len(found) > 1:
        choices = listing(f"'{atlas.name}:{atlas.names[region]}'" for atlas, region in found)
        raise InputError(f"Several atlases have a region {name!r}. Give one of {choices}.")
    if not found:
        known = [*atlas.names for atlas in atlases]
        close = difflib.get_close_matches(name, known, 3, 0.5) or known
        remedy = f"Did you mean {listing(close, 3)}?" if known else "Add --atlas for a region."

        raise InputError(f"{name!r} is no mask file, and no region of --atlas. {remedy}")
    atlas, region = found[0]
    kinds = atlas.members[:, [region]].toarray()[:, 0] > 0
    return Place(atlas.names[region], np.flatnonzero(kinds[atlas.kinds]))
