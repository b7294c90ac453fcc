"""The smallest set of voxels that holds an effect's centre with 95% probability."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from lesionkit.data.grid import NUDGE, Grid

LEVEL = 0.95
# The blur allows for few draws, and for true regions that are no ellipsoids.
LEAST_BLUR_MM, BY_RADIUS, BY_SCATTER = 1.0, 0.1, 0.35


def credible_region(centres: np.ndarray, volume_mm3: float, grid: Grid) -> np.ndarray:
    """`centres` are draws, in mm."""
    scatter = np.median(np.linalg.norm(centres - np.median(centres, axis=0), axis=1)) / 1.54
    radius = np.cbrt(volume_mm3 * 3 / 4 / np.pi)
    blur = np.hypot(LEAST_BLUR_MM + BY_RADIUS * radius, min(BY_SCATTER * scatter, 4)) / grid.zooms
    indices = np.rint(apply_affine(np.linalg.inv(grid.affine), centres + NUDGE)).astype(int)
    indices = indices.clip(0, np.subtract(grid.shape, 1))
    margin = np.ceil(4 * blur).astype(int)
    low = np.maximum(indices.min(axis=0) - margin, 0)
    density = np.zeros(np.minimum(indices.max(axis=0) + margin + 1, grid.shape) - low)
    np.add.at(density, tuple((indices - low).T), 1)
    density = ndimage.gaussian_filter(density, blur, mode="constant")
    ranked = np.sort(density[density > 0])[::-1]
    cut = ranked[np.searchsorted(np.cumsum(ranked), LEVEL * ranked.sum())]
    return np.sort((np.argwhere(density >= cut * (1 - 1e-9)) + low) @ grid.strides)
