"""Where voxels lie in the world. A flat voxel index runs fastest along the first axis."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, from_matvec

from lesionkit.data import limits
from lesionkit.errors import InputError

NUDGE = 1e-3  # mm; settles half-way points alike however the axes are stored
SAME_PLACE = 0.05  # voxels; far above rounding noise and far below a real shift


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, ...]
    matrix: tuple[float, ...]

    @classmethod
    def of(cls, shape: Iterable[int], affine: np.ndarray) -> Grid:
        return cls(tuple(map(int, shape)), tuple((affine.ravel() + 0.0).tolist()))

    @cached_property
    def affine(self) -> np.ndarray:
        return np.reshape(self.matrix, (4, 4))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> tuple[int, int, int]:
        return 1, self.shape[0], self.shape[0] * self.shape[1]

    @cached_property
    def zooms(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def voxel_mm3(self) -> float:
        return round(abs(float(np.linalg.det(self.affine))), 9)

    @property
    def corners(self) -> np.ndarray:
        return np.array(list(itertools.product(*[(0, side - 1) for side in self.shape])))

    def __str__(self) -> str:
        origin = ", ".join(f"{x:g}" for x in self.affine[:3, 3])
        axes = "".join(nib.aff2axcodes(self.affine))
        sides = " × ".join(map(str, self.shape))
        return f"{sides} voxels of {self.voxel_size}, {axes}, first voxel at ({origin})"

    @property
    def voxel_size(self) -> str:
        sides = [f"{zoom:.3g}" for zoom in self.zooms]
        return (sides[0] if len(set(sides)) == 1 else " × ".join(sides)) + " mm"

    def check_size(self, name: str) -> None:
        if self.size > limits.GRID_VOXELS or max(self.shape) > limits.GRID_SIDE:
            raise InputError(
                f"{name} has a grid of {' × '.join(map(str, self.shape))} voxels. The limit is "
                f"{limits.GRID_VOXELS:,} voxels, and {limits.GRID_SIDE:,} a side. Use masks in "
                "MNI space at 0.5 mm or coarser."
            )

    def indices(self, voxels: np.ndarray) -> np.ndarray:
        return np.column_stack(np.unravel_index(voxels, self.shape, order="F"))

    def world(self, voxels: np.ndarray) -> np.ndarray:
        return apply_affine(self.affine, self.indices(voxels))

    def along(self, row: np.ndarray) -> np.ndarray:
        """One row of an affine applied to all voxels. Axes that it ignores keep a length of 1."""
        axes = zip(row[:3], np.ogrid[tuple(map(slice, self.shape))], strict=True)
        return sum(
            (step * own for step, own in axes if abs(step) > 1e-9), np.full((1, 1, 1), row[3])
        )

    def sample(self, data: np.ndarray, onto: Grid) -> np.ndarray:
        """`data` fills this grid. The value nearest to each voxel of another, or 0 outside."""
        move = np.linalg.inv(self.affine) @ from_matvec(np.eye(3), np.full(3, NUDGE)) @ onto.affine
        places = [
            np.rint(onto.along(row)).clip(-1, side).astype(np.int16).T
            for row, side in zip(move[:3], self.shape, strict=True)
        ]
        return np.pad(data, (0, 1))[tuple(places)].T

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The flat index of the voxel at each point in mm, or -1 outside the grid."""
        index = np.rint(apply_affine(np.linalg.inv(self.affine), points + NUDGE)).astype(np.int64)
        inside = ((index >= 0) & (index < self.shape)).all(axis=-1)
        return np.where(inside, index @ self.strides, -1)

    def window(self, origin: np.ndarray, shape: Iterable[int]) -> Grid:
        """A box on the same lattice, which may reach outside this grid."""
        affine = self.affine.copy()
        affine[:3, 3] = apply_affine(self.affine, origin)
        return Grid.of(shape, affine)

    def padded(self, margins: np.ndarray | int) -> Grid:
        return self.window(np.zeros(3) - margins, np.add(self.shape, 2 * margins))

    def to(self, other: Grid) -> np.ndarray:
        """The matrix from this grid's voxel indices to the other's."""
        return np.linalg.inv(other.affine) @ self.affine

    def shares_lattice(self, other: Grid) -> bool:
        """Whether the two differ only in axis order, direction, extent and rounding."""
        if self == other:
            return True
        exact = self.to(other)
        turn = np.abs(np.rint(exact[:3, :3]))
        drift = np.abs(apply_affine(exact - np.rint(exact), self.corners)).max()
        return bool((turn @ turn.T == np.eye(3)).all() and drift < SAME_PLACE)

    def around(self, others: Iterable[Grid]) -> Grid:
        """The smallest box on this lattice that holds the other grids."""
        points = np.vstack([apply_affine(other.to(self), other.corners) for other in others])
        low = np.floor(points.min(axis=0) + SAME_PLACE)
        return self.window(low, np.ceil(points.max(axis=0) - SAME_PLACE) - low + 1)

    def image(
        self,
        voxels: np.ndarray,
        values: np.ndarray | float,
        intent: str = "none",
        parameters: tuple[float, ...] = (),
    ) -> nib.Nifti1Image:
        """A float32 image with a fresh header, 0 outside `voxels`."""
        data = np.zeros(self.size, np.float32)
        data[voxels] = values
        return self.headed(data.reshape(self.shape, order="F"), intent, parameters)

    def headed(self, data: Any, intent: str, parameters: tuple[float, ...] = ()) -> nib.Nifti1Image:
        image = nib.Nifti1Image(data, self.affine, dtype=data.dtype)  # or a stack would be read
        image.set_sform(self.affine, "mni")
        image.set_qform(self.affine, "mni")
        image.header.set_xyzt_units("mm")
        image.header.set_intent(intent, parameters)
        return image
