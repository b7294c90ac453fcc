"""Changes to one lesion's shape or grid."""

import itertools

import numpy as np
from nibabel.orientations import apply_orientation, inv_ornt_aff, io_orientation
from scipy import ndimage

from lesionkit.data.grid import Grid
from lesionkit.data.mask import Mask

FWHM_IN_SIGMAS = np.sqrt(8 * np.log(2))
FAINT = 1e-3  # smoothed load below this share of the peak is dropped, which keeps lesions compact
WIDEST_GAP_MM = 15  # drawn slices further apart belong to separate lesions


def isotropic(grid: Grid, mm: float) -> Grid:
    """A grid over the same space whose voxel centres are multiples of `mm`, as in MNI space."""
    affine = np.diag([0.0, 0, 0, 1])
    for axis, (world, sign) in enumerate(io_orientation(grid.affine)):
        affine[int(world), axis] = sign * mm
    return Grid.of((1, 1, 1), affine).around([grid])


def resample(mask: Mask, grid: Grid, *, binary: bool) -> Mask:
    """The share of each voxel of `grid`'s lattice that the lesion fills, on a box of its own.

    A binary lesion takes the voxels that it fills by more than half, then those filled by
    exactly half if that keeps its volume better. It never vanishes.
    """
    data, box = _along_axes_of(*mask.box(), grid)
    target = grid.around([box.padded(1)])
    target.check_size("A resampled mask")
    move = box.to(target)
    for axis in range(3):
        shares = shares_along(box.shape[axis], target.shape[axis], *move[axis, [axis, 3]])
        data = np.tensordot(data, shares, (0, 1))
    data = data.round(5)
    if binary:
        choices = [data >= min(0.5, data.max()), data > 0.5]
        data = min(filter(np.any, choices), key=lambda kept: abs(kept.sum() - data.sum()))
    return Mask.from_box(data, target, target)


def shares_along(n_from: int, n_onto: int, step: float, start: float) -> np.ndarray:
    """Along one axis, as new × old: the share of a new voxel that an old one fills."""
    edges, centres = (np.arange(n_from + 1) - 0.5) * step + start, np.arange(n_onto)[:, None]
    return np.abs(np.diff(np.clip(edges, centres - 0.5, centres + 0.5))).astype(np.float32)


def _along_axes_of(data: np.ndarray, box: Grid, grid: Grid) -> tuple[np.ndarray, Grid]:
    turn = io_orientation(box.to(grid))
    affine = box.affine @ inv_ornt_aff(turn, data.shape)
    data = apply_orientation(data, turn)
    box = Grid.of(data.shape, affine)
    slant = box.to(grid)[:3, :3]
    if np.allclose(slant, np.diag(np.diag(slant)), atol=1e-4):
        return data, box
    # Oblique voxels are first interpolated onto an upright lattice that is at least as fine.
    steps = np.minimum(box.zooms.min() / grid.zooms, 1)
    fine = Grid.of((1, 1, 1), grid.affine @ np.diag([*steps, 1]))
    fine = fine.around([box.padded(1)])
    fine.check_size("A resampled mask")
    upright = ndimage.affine_transform(
        data, fine.to(box), output_shape=fine.shape, order=1, mode="grid-constant"
    )
    return upright, fine


def smoothing_margins(grid: Grid, fwhm: float) -> np.ndarray:
    """How many voxels along each axis a smoothed lesion spreads: SciPy stops at 4 sigma."""
    return np.ceil(4 * fwhm / FWHM_IN_SIGMAS / grid.zooms).astype(int)


def smooth(mask: Mask, fwhm: float) -> Mask:
    data, box = mask.box()
    sigmas, margins = fwhm / FWHM_IN_SIGMAS / box.zooms, smoothing_margins(box, fwhm)
    padded = np.pad(data.astype(float), np.column_stack([margins, margins]))
    data = ndimage.gaussian_filter(padded, sigmas, mode="constant")
    data[data < FAINT * data.max()] = 0
    return Mask.from_box(data, box.padded(margins), mask.grid)


def side_loads(mask: Mask) -> tuple[float, float]:
    """The lesion's load left and right of x = 0 mm."""
    if mask.empty:
        return 0.0, 0.0
    data, box = mask.box()
    x = box.along(box.affine[0]).round(3)
    loads = data.sum(axis=tuple(np.flatnonzero(np.equal(x.shape, 1))), keepdims=True, dtype=float)
    return float(loads[x < 0].sum()), float(loads[x > 0].sum())


def flip(mask: Mask) -> Mask:
    """Mirror about x = 0 mm."""
    grid = Grid.of(mask.grid.shape, np.diag([-1, 1, 1, 1]) @ mask.grid.affine)
    return Mask(grid, mask.cuts, mask.levels)


def filled_slices(data: np.ndarray) -> list[np.ndarray]:
    """Along each axis, the slices that hold anything but 0."""
    filled = data != 0
    shadow = filled.any(axis=2)
    return [np.flatnonzero(x) for x in (shadow.any(1), shadow.any(0), filled.any(axis=(0, 1)))]


def drawn_slices(data: np.ndarray) -> tuple[int, np.ndarray] | None:
    """The axis along which no two lesioned slices touch, and those slices."""
    found = filled_slices(data)
    axes = [axis for axis in range(3) if len(found[axis]) > 1 and np.diff(found[axis]).min() > 1]
    return (axes[0], found[axes[0]]) if len(axes) == 1 else None


def fill_slices(mask: Mask) -> Mask:
    """Blend each drawn outline into the next, by their signed distances."""
    data, box = mask.box()
    if (found := drawn_slices(data)) is None:
        return mask
    axis, drawn = found
    widest = min(WIDEST_GAP_MM / box.zooms[axis], 1.75 * np.diff(drawn).min())
    spacing = np.delete(box.zooms, axis)
    slices = np.moveaxis(data, axis, 0)
    for low, high in itertools.pairwise(drawn):
        if high - low <= widest:
            below, above = (_depth(slices[end] > 0, spacing) for end in (low, high))
            for index in range(low + 1, high):
                slices[index] = below * (high - index) + above * (index - low) > 1e-6
    return Mask.from_box(data, box, mask.grid)


def _depth(outline: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    inside = np.pad(outline, 1)
    inward, outward = (ndimage.distance_transform_edt(part, spacing) for part in (inside, ~inside))
    edge = spacing.min() / 2  # the outline runs between the voxels' centres
    return np.where(inside, inward - edge, edge - outward)[1:-1, 1:-1]
