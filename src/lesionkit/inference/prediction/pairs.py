"""Patients as rows of a matrix (a coarse lesion, then covariates), and how alike they are."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from lesionkit.data.grid import Grid
from lesionkit.data.lesions import Lesions
from lesionkit.data.transforms import resample
from lesionkit.parallel import in_threads

CELL_MM, SIGMA_MM = 6, 4
# One grid for all cohorts, symmetric about x = 0. Stored models depend on it.
CELLS = Grid.of(
    (29, 35, 29), np.array([[6, 0, 0, -84], [0, 6, 0, -120], [0, 0, 6, -72], [0, 0, 0, 1.0]])
)
LOADS, ROOTS, FOLDED_ROOTS, FOLDED = range(4)  # the views of a lesion


def cell_loads(lesions: Lesions, n_jobs: int | None) -> np.ndarray:
    """Patients × cells: the share of each cell that is lesioned."""
    loads = np.zeros((len(lesions), CELLS.size), np.float32)
    masks = in_threads(
        lambda m: resample(m, CELLS, binary=False).on(CELLS), lesions.masks, n_jobs, "Cells"
    )
    for row, mask in zip(loads, masks, strict=True):
        cells, shares = mask.voxels()
        row[cells] = shares
    return loads


@dataclass(frozen=True)
class Pairs:
    """Some patients (rows) beside the training patients (columns)."""

    products: np.ndarray  # views × rows × columns
    squares: tuple[np.ndarray, np.ndarray]  # views × rows, and views × columns
    numbers: tuple[np.ndarray, np.ndarray]  # rows × (root and log of volume, covariates); columns

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray) -> Pairs:
        products, squares = [], []
        views = (
            ((v, v) for v in _views(rows))
            if rows is columns
            else zip(_views(rows), _views(columns), strict=True)
        )
        for one, other in views:
            products.append(_product(one, other))
            squares.append(
                [np.einsum("ij,ij->i", view, view, dtype=float) for view in (one, other)]
            )
        own, theirs = map(np.array, zip(*squares, strict=True))
        return cls(np.array(products), (own, theirs), (_numbers(rows), _numbers(columns)))

    def take(self, rows: np.ndarray, columns: np.ndarray) -> Pairs:
        squares = self.squares[0][:, rows], self.squares[1][:, columns]
        numbers = self.numbers[0][rows], self.numbers[1][columns]
        return Pairs(self.products[:, rows][:, :, columns], squares, numbers)

    def distances(self, view: int) -> np.ndarray:
        """Squared."""
        return self.squares[0][view][:, None] + self.squares[1][view] - 2 * self.products[view]

    def cosines(self, view: int) -> np.ndarray:
        lengths = np.sqrt(np.outer(self.squares[0][view], self.squares[1][view]))
        return self.products[view] / np.maximum(lengths, 1e-30)


def _product(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """one·otherᵀ in double precision, without a double copy of either."""
    total = np.zeros((len(one), len(other)))
    for start in range(0, one.shape[1], 2048):
        left = one[:, start : start + 2048].astype(float)
        total += left @ (left if one is other else other[:, start : start + 2048].astype(float)).T
    return total


def _views(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """Folding adds the hemispheres, so that each can learn from the other."""
    count = len(matrix)
    loads = matrix[:, : CELLS.size].reshape(count, *CELLS.shape[::-1]).astype(np.float32)
    yield loads.reshape(count, -1)
    smooth = ndimage.gaussian_filter(loads, SIGMA_MM / CELL_MM, mode="constant", axes=(1, 2, 3))
    yield np.sqrt(smooth).reshape(count, -1)
    folded = (smooth + smooth[..., ::-1])[..., : CELLS.shape[0] // 2 + 1].reshape(count, -1)
    yield np.sqrt(folded)
    yield folded


def _numbers(matrix: np.ndarray) -> np.ndarray:
    ml = matrix[:, : CELLS.size].sum(axis=1, dtype=float) * CELLS.voxel_mm3 / 1000
    return np.column_stack([np.sqrt(ml), np.log(ml + 0.01), matrix[:, CELLS.size :]])
