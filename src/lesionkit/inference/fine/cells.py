"""The lesions in cells of about 2 mm, laid out so that the load of any ellipsoid is quick.

A shape is its centre in mm along the grid's axes, the log of its radius, and five numbers that
stretch it without changing its volume.
"""

from typing import NamedTuple

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from nibabel.orientations import inv_ornt_aff, io_orientation
from numba import njit

from lesionkit.data.grid import Grid
from lesionkit.data.lesions import Lesions
from lesionkit.data.mask import Mask
from lesionkit.parallel import in_threads

CELL_MM = 2
FULL = 255  # a cell that is tested and lesioned throughout
MOST_ROWS = 40  # a larger shape is sampled on every second or third row of cells
SHAPE = 9  # numbers


class Cells(NamedTuple):
    """Only cells with tested voxels are kept, in the grid's order."""

    running: np.ndarray  # (cells + 1) × patients: loads summed so far, modulo 2¹⁶
    sizes: np.ndarray  # the same for the tested share of each cell, without the modulo
    ranks: np.ndarray  # z × y × (x + 1): how many cells come before
    points: np.ndarray  # cells × 3
    steps: np.ndarray  # a cell's sides in mm


def cells_of(
    lesions: Lesions, voxels: np.ndarray, n_jobs: int | None = None
) -> tuple[Cells, np.ndarray, np.ndarray]:
    """The cells, the cell of each voxel, and the matrix from a shape's centre to the world."""
    # In RAS order and from the first tested voxel, so that it does not matter how masks are stored.
    grid = lesions.grid
    ras = Grid.of((1, 1, 1), grid.affine @ inv_ornt_aff(io_orientation(grid.affine), grid.shape))
    indices = np.rint(apply_affine(grid.to(ras), grid.indices(voxels))).astype(int)
    sides = np.maximum(np.rint(CELL_MM / ras.zooms), 1).astype(int)
    coarse = (indices - indices.min(axis=0)) // sides
    to_world = ras.affine @ from_matvec(
        np.diag(1 / ras.zooms), indices.min(axis=0) + (sides - 1) / 2
    )
    box = coarse.max(axis=0) + np.array([2, 1, 1])
    places, index = np.unique(np.ravel_multi_index(coarse.T, box, order="F"), return_inverse=True)
    cell_at = np.full(grid.size, len(places), np.int32)
    cell_at[voxels] = index
    running = np.zeros((len(places) + 1, len(lesions)), np.uint16)

    def loads(mask: Mask) -> np.ndarray:
        where, values = mask.voxels()
        sums = np.bincount(cell_at[where], values, len(places) + 1)[:-1]
        return np.rint(sums * FULL / sides.prod())

    for patient, own in enumerate(in_threads(loads, lesions.masks, n_jobs, "Cells")):
        hit = np.flatnonzero(own)
        running[hit + 1, patient] = own[hit]
    _accumulate(running)
    sizes = np.append(0, np.cumsum(np.rint(np.bincount(index) * FULL / sides.prod())))
    ranks = np.searchsorted(places, np.arange(box.prod())).astype(np.int32).reshape(box[::-1])
    points = np.column_stack(np.unravel_index(places, box, order="F")) * sides * ras.zooms
    return Cells(running, sizes, ranks, points, sides * ras.zooms), index, to_world


@njit(cache=True, nogil=True)
def _accumulate(running: np.ndarray) -> None:
    for cell in range(1, len(running)):
        for patient in range(running.shape[1]):
            running[cell, patient] += running[cell - 1, patient]


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def find_spans(cells: Cells, shape: np.ndarray, most_rows: int, spans: np.ndarray) -> int:
    """Fill in the runs of cells inside a shape, and count them. None if its centre is untested."""
    ranks, steps = cells.ranks, cells.steps
    x, y, z = shape[0] / steps[0], shape[1] / steps[1], shape[2] / steps[2]
    i, j, k = round(x), round(y), round(z)
    if not (0 <= k < ranks.shape[0] and 0 <= j < ranks.shape[1] and 0 <= i < ranks.shape[2] - 1):
        return 0
    if ranks[k, j, i] == ranks[k, j, i + 1]:
        return 0
    xx, yy, zz, xy, xz, yz = _form(shape)
    # Without x, the outline is an ellipse in y and z.
    yy, zz, yz = yy - xy * xy / xx, zz - xz * xz / xx, yz - xy * xz / xx
    area = yy * zz - yz * yz
    stride = int(np.sqrt(np.pi / np.sqrt(area) / steps[1] / steps[2] / most_rows) / 1.5) + 1
    reach_y, reach_z = np.sqrt(zz / area) / steps[1], np.sqrt(yy / area) / steps[2]
    below_y, below_z = min(int(reach_y + 1), j), min(int(reach_z + 1), k)
    count = 0
    for layer in range(
        k - below_z + below_z % stride, min(int(z + reach_z) + 1, len(ranks)), stride
    ):
        dz, end = (layer - z) * steps[2], min(int(y + reach_y) + 1, ranks.shape[1])
        for row in range(j - below_y + below_y % stride, end, stride):
            dy = (row - y) * steps[1]
            room = 1 - yy * dy * dy - zz * dz * dz - 2 * yz * dy * dz
            if room > 0:
                middle, half = (
                    x - (xy * dy + xz * dz) / xx / steps[0],
                    np.sqrt(room / xx) / steps[0],
                )
                last = ranks.shape[2] - 1
                spans[count, 0] = ranks[layer, row, min(max(int(middle - half + 1), 0), last)]
                spans[count, 1] = ranks[layer, row, min(max(int(middle + half + 1), 0), last)]
                count += spans[count, 1] > spans[count, 0]
    if count == 0:
        spans[0, 0], spans[0, 1] = ranks[k, j, i], ranks[k, j, i + 1]
    spans[-1, 0] = stride
    return max(count, 1)


@njit(cache=True, nogil=True, fastmath=True)
def find_loads(cells: Cells, shape: np.ndarray, spans: np.ndarray, loads: np.ndarray) -> float:
    """Fill in the share of a shape that each patient has lost, and return its size."""
    count, size = find_spans(cells, shape, MOST_ROWS, spans), 0.0
    for patient in range(len(loads)):
        loads[patient] = 0
    for span in range(count):
        start, end = spans[span, 0], spans[span, 1]
        size += cells.sizes[end] - cells.sizes[start]
        before, after = cells.running[start], cells.running[end]
        for patient in range(len(loads)):
            loads[patient] += np.float32(np.uint16(after[patient] - before[patient]))
    scale = np.float32(1 / max(size, 1))
    for patient in range(len(loads)):
        loads[patient] *= scale
    return size * spans[-1, 0] ** 2


def span_buffer(cells: Cells) -> np.ndarray:
    return np.zeros((cells.ranks.shape[0] * cells.ranks.shape[1] + 2, 2), np.int32)


@njit(cache=True, nogil=True, fastmath=True)
def _form(shape: np.ndarray) -> tuple:
    """Q such that the shape is dᵀQd < 1: exp(−2·stretch) / radius², by repeated squaring."""
    a, b, c, d, e = shape[4] / -8, shape[5] / -8, shape[6] / -8, shape[7] / -8, shape[8] / -8
    xx, yy, zz, xy, xz, yz = 1 + a + b / 3**0.5, 1 - a + b / 3**0.5, 1 - 2 * b / 3**0.5, c, d, e
    for _ in range(4):
        xx, yy, zz, xy, xz, yz = (
            xx * xx + xy * xy + xz * xz,
            xy * xy + yy * yy + yz * yz,
            xz * xz + yz * yz + zz * zz,
            xx * xy + xy * yy + xz * yz,
            xx * xz + xy * yz + xz * zz,
            xy * xz + yy * yz + yz * zz,
        )
    scale = np.exp(-2 * shape[3])
    return xx * scale, yy * scale, zz * scale, xy * scale, xz * scale, yz * scale
