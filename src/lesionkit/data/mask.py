"""One image as runs of equal values: about a thousandth of a lesion's dense size."""

from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine
from nibabel.orientations import apply_orientation, io_orientation
from numba import njit

from lesionkit.data.grid import Grid


@dataclass(frozen=True, eq=False)
class Mask:
    """`levels[i]` holds from flat voxel `cuts[i]` to `cuts[i + 1]`. Elsewhere the image is 0."""

    grid: Grid
    cuts: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, grid: Grid, cuts: np.ndarray, levels: np.ndarray) -> Mask:
        """Build the one shortest form, so that equal images have equal runs."""
        lasting = np.diff(cuts, append=grid.size + 1) > 0
        cuts, levels = cuts[lasting], levels[lasting].astype(np.float32)
        changes = levels != np.append(np.float32(0), levels[:-1])
        return cls(grid, cuts[changes].astype(np.int32), levels[changes])

    @classmethod
    def from_box(cls, data: np.ndarray, box: Grid, grid: Grid) -> Mask:
        """Lay `data`, which fills `box`, on a grid of the same lattice. What is outside is lost."""
        move = np.rint(box.to(grid))
        data = apply_orientation(data, io_orientation(move))
        origin = apply_affine(move, box.corners).min(axis=0).astype(int)
        start = np.maximum(origin, 0)
        stop = np.maximum(np.minimum(origin + data.shape, grid.shape), start)
        inside = data[tuple(map(slice, start - origin, stop - origin, strict=True))]
        # A zero after each row ends its last run.
        rows = np.zeros(np.add(inside.shape, (1, 0, 0)), np.float32, order="F")
        rows[:-1] = inside
        flat = rows.ravel(order="F")
        changes = np.flatnonzero(flat != np.roll(flat, 1))
        index = np.column_stack(np.unravel_index(changes, rows.shape, order="F")) + start
        return cls.of(grid, index @ grid.strides, flat[changes])

    @property
    def empty(self) -> bool:
        return len(self.cuts) == 0

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.cuts, append=self.cuts[-1:])

    @property
    def binary(self) -> bool:
        return bool(((self.levels == 0) | (self.levels == 1)).all())

    @property
    def load(self) -> float:
        """The sum over voxels: for a binary lesion, their count."""
        return float((self.lengths * self.levels.astype(float)).sum())

    def with_levels(self, levels: np.ndarray) -> Mask:
        """The same runs with other values. The last one, beyond the image, stays 0."""
        return Mask.of(self.grid, self.cuts, np.where(self.lengths > 0, levels, 0))

    def voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """The flat indices of the voxels that are not 0, and their values."""
        lengths = np.where(self.levels != 0, self.lengths, 0)
        firsts = np.repeat(self.cuts - (np.cumsum(lengths) - lengths), lengths)
        return firsts + np.arange(len(firsts)), np.repeat(self.levels, lengths)

    def at(self, voxels: np.ndarray) -> np.ndarray:
        return np.append(np.float32(0), self.levels)[np.searchsorted(self.cuts, voxels, "right")]

    def box(self) -> tuple[np.ndarray, Grid]:
        """The smallest dense array that holds a mask that is not empty, and its grid."""
        rows = _rows(self.cuts, self.levels, *self.grid.shape[:2])
        low, high = rows[:3].min(axis=1), rows[[3, 1, 2]].max(axis=1) + 1
        data = np.zeros(high - low, np.float32, order="F")
        _paint(rows, self.levels, low, data.T)
        return data, self.grid.window(low, data.shape)

    def sampled(self, grid: Grid) -> np.ndarray:
        """The nearest values at the voxels of any grid."""
        data, box = self.box()
        return box.sample(data, grid)

    def on(self, grid: Grid) -> Mask:
        """The same mask on another grid of its lattice."""
        if self.empty or grid == self.grid:
            return Mask(grid, self.cuts, self.levels)
        return Mask.from_box(*self.box(), grid)


@njit(cache=True, nogil=True)
def _rows(cuts: np.ndarray, levels: np.ndarray, width: int, depth: int) -> np.ndarray:
    """Runs, cut at the ends of rows. Each column has x, y, z, the last x, and the run."""
    rows, count = np.empty((5, len(cuts) + (cuts[-1] - cuts[0]) // width + 1), np.int64), 0
    for run in range(len(cuts) - 1):
        start = cuts[run]
        while levels[run] != 0 and start < cuts[run + 1]:
            row, x = divmod(start, width)
            length = min(cuts[run + 1] - start, width - x)
            rows[0, count], rows[1, count], rows[2, count] = x, row % depth, row // depth
            rows[3, count], rows[4, count] = x + length - 1, run
            start, count = start + length, count + 1
    return rows[:, :count]


@njit(cache=True, nogil=True)
def _paint(rows: np.ndarray, levels: np.ndarray, low: np.ndarray, planes: np.ndarray) -> None:
    for row in range(rows.shape[1]):
        for x in range(rows[0, row] - low[0], rows[3, row] - low[0] + 1):
            planes[rows[2, row] - low[2], rows[1, row] - low[1], x] = levels[rows[4, row]]
