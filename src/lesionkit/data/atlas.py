"""Atlases: named regions, which may overlap, on any grid."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from lesionkit.data import limits
from lesionkit.data.atlas_names import Legend, fetch, read_legend
from lesionkit.data.grid import Grid
from lesionkit.data.images import Source, as_source, name_of, read_layout, read_volumes, stem_of
from lesionkit.data.lesions import Lesions
from lesionkit.data.mask import Mask
from lesionkit.errors import InputError, Problems, listing
from lesionkit.options.analyses import Atlases
from lesionkit.parallel import in_threads
from lesionkit.progress import log

NEAR_MM = 10


@dataclass(frozen=True, eq=False)
class Atlas:
    """Voxels that lie in the same regions are of one kind. Kind 0 lies in none."""

    name: str
    grid: Grid
    kinds: np.ndarray  # of each voxel of the grid
    members: sparse.csr_array  # kinds × regions
    labels: list[int]
    names: list[str]
    sizes: np.ndarray  # of each region in voxels, with any part beyond the grid
    cut: float | None  # where probabilities were cut
    citation: str = ""
    original: Atlas | None = None  # before it was put on another grid

    def __str__(self) -> str:
        notes = "; ".join(filter(None, [self.citation, f"cut at {self.cut:g}" if self.cut else ""]))
        return self.name + f" ({notes})" * bool(notes)

    def on(self, grid: Grid) -> Atlas:
        """Each voxel of `grid` takes the regions at its centre."""
        whole = grid.around([grid, self.grid])
        whole.check_size(f"Together with the map, the atlas {self.name}")
        kinds = self.grid.sample(self.kinds.reshape(self.grid.shape, order="F"), whole)
        sizes = np.bincount(kinds.ravel("K"), minlength=self.members.shape[0]) @ self.members
        start = np.rint(grid.to(whole)[:3, 3]).astype(int)
        inside = kinds[tuple(map(slice, start, start + grid.shape, strict=True))]
        return replace(self, grid=grid, kinds=inside.ravel("F"), sizes=sizes, original=self)

    def split(self, voxels: np.ndarray) -> list[np.ndarray]:
        """For each region, the positions in `voxels` of those that lie in it."""
        columns = self.members[self.kinds[voxels]].tocsc()
        return np.split(columns.indices, columns.indptr[1:-1])

    def names_at(self, points: np.ndarray) -> list[str]:
        kinds, which = np.unique(self._kinds_at(points), return_inverse=True)
        names = [self._names_of([kind]) for kind in kinds]
        return [names[place] for place in which]

    def names_near(self, points: np.ndarray) -> list[str]:
        """Such as "3 mm from Putamen_L", for each point that is in no region but close to one."""
        reach = np.ceil(NEAR_MM / self.grid.zooms).astype(int)
        steps = (np.argwhere(np.ones(2 * reach + 1)) - reach) @ self.grid.affine[:3, :3].T
        distances = np.linalg.norm(steps, axis=1).round(3)
        words, left = [""] * len(points), np.flatnonzero(self._kinds_at(points) == 0)
        for mm in np.unique(distances[distances <= NEAR_MM]):
            kinds = self._kinds_at(points[left, None] + steps[distances == mm])
            found = kinds.any(axis=1)
            for place, own in zip(left[found], kinds[found], strict=True):
                words[place] = f"{mm:.2g} mm from {self._names_of(own)}"
            left = left[~found]
        return words

    def _kinds_at(self, points: np.ndarray) -> np.ndarray:
        voxels = self.grid.nearest(points)
        return np.where(voxels >= 0, self.kinds[voxels], 0)

    def _names_of(self, kinds: Sequence[int]) -> str:
        return "; ".join(self.names[r] for r in np.unique(self.members[kinds].indices))

    def damage(self, lesions: Lesions, n_jobs: int | None) -> np.ndarray:
        """Patients × regions: the fraction lesioned. NaN for a region too small for the grid."""

        def loads(mask: Mask) -> np.ndarray:
            voxels, values = mask.voxels()
            return np.bincount(self.kinds[voxels], values, self.members.shape[0]) @ self.members

        totals = np.array(list(in_threads(loads, lesions.masks, n_jobs, "Damage")))
        return totals / np.where(self.sizes > 0, self.sizes, np.nan)


def load_atlases(sources: Sequence[Any], options: Atlases, grid: Grid) -> list[Atlas]:
    atlases: list[Atlas] = []
    problems = Problems()
    for source in sources:
        with problems.collect():
            atlas = load_atlas(source, options.atlas_threshold).on(grid)
            taken = atlas.name in [other.name for other in atlases]
            atlases.append(
                replace(atlas, name=f"{atlas.name}_{len(atlases) + 1}") if taken else atlas
            )
    problems.raise_any()
    return atlases


def load_atlas(given: Any, threshold: float) -> Atlas:
    source = as_source(given)
    if isinstance(source, Path) and not source.exists() and not re.search(r"[./\\]", str(given)):
        image, names, citation = fetch(str(given))
        return replace(_build(str(given), as_source(image), names, threshold), citation=citation)
    read_layout(source)
    legend = read_legend(source) if isinstance(source, Path) else None
    return _build(stem_of(source), source, legend, threshold)


def _build(name: str, source: Source, legend: Legend | None, threshold: float) -> Atlas:
    layout = read_layout(source)
    _check_count(source, layout.n_volumes)
    volumes = list(read_volumes(source))
    levels = volumes[0].levels
    kinds = np.zeros(layout.grid.size, np.int32)
    cut = None
    if len(volumes) == 1 and np.allclose(levels, np.rint(levels), atol=1e-3):
        voxels, values = volumes[0].with_levels(np.rint(levels)).voxels()
        found, kinds[voxels] = np.unique(values, return_inverse=True)
        kinds[voxels] += 1
        _check_count(source, len(found))
        labels = found.astype(int).tolist()
        regions: list[tuple[int, ...]] = [(), *((region,) for region in range(len(labels)))]
        names = _names_by_label(source, labels, legend)
    else:
        top = max(volume.levels.max(initial=0) for volume in volumes)
        in_percent = len(volumes) > 1 and 1.5 < top < 100.5 and threshold <= 1
        regions = _overlay(volumes, threshold * (100 if in_percent else 1), kinds)
        labels, cut = list(range(1, len(volumes) + 1)), threshold
        names = _names_in_order(source, labels, legend)
    if len(regions) == 1:
        raise InputError(f"The atlas {name_of(source)} has no regions. Check --atlas-threshold.")
    names = [name] if len(names) == 1 and legend is None else names
    names = [f"{x} ({n})" if names.count(x) > 1 else x for x, n in zip(names, labels, strict=True)]
    columns, ends = np.concatenate(regions).astype(int), np.cumsum([0, *map(len, regions)])
    members = sparse.csr_array((np.ones(len(columns)), columns, ends), (len(regions), len(labels)))
    sizes = np.bincount(kinds, minlength=len(regions)) @ members
    return Atlas(name, layout.grid, kinds, members, labels, names, sizes, cut)


def _overlay(volumes: list[Mask], cut: float, kinds: np.ndarray) -> list[tuple[int, ...]]:
    """Fill in `kinds`, and return the regions of each."""
    regions: list[tuple[int, ...]] = [()]
    for region, volume in enumerate(volumes):
        voxels, _ = volume.with_levels(volume.levels >= cut * (1 - 1e-6)).voxels()
        before, which = np.unique(kinds[voxels], return_inverse=True)
        kinds[voxels] = len(regions) + which
        regions += [(*regions[kind], region) for kind in before]
    return regions


def _names_by_label(source: Source, labels: list[int], legend: Legend | None) -> list[str]:
    if not isinstance(legend, dict):
        return _names_in_order(source, labels, legend)
    unnamed = [label for label in labels if label not in legend]
    if unnamed and sorted(legend) == [label - 1 for label in labels]:
        raise InputError(
            f"The label file of {name_of(source)} counts from {labels[0] - 1}, but the image from "
            f"{labels[0]}. Give each region the number that it has in the image."
        )
    if unnamed:
        log.warning("The label file of %s has no name for %s.", name_of(source), listing(unnamed))
    return [legend.get(label, f"region {label}") for label in labels]


def _names_in_order(source: Source, labels: list[int], legend: Legend | None) -> list[str]:
    if legend is None:
        if len(labels) > 1:
            log.warning("%s has no label file beside it, so regions get numbers.", name_of(source))
        return [f"region {label}" for label in labels]
    names = [legend[key] for key in sorted(legend)] if isinstance(legend, dict) else legend
    if len(names) == len(labels) + 1 and names[0].casefold() == "background":
        return names[1:]
    if len(names) != len(labels):
        raise InputError(
            f"{name_of(source)} has {len(labels):,} regions, but its label file names "
            f"{len(names):,}. Give one line for each region: its number, then its name."
        )
    return names


def _check_count(source: Source, count: int) -> None:
    if count > limits.REGIONS:
        raise InputError(
            f"{name_of(source)} has {count:,} regions. The limit is {limits.REGIONS:,}. "
            "Is it an atlas?"
        )
