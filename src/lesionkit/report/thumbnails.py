"""One lesion on the template, small enough to show a thousand on a page."""

import io
from functools import cache

import numpy as np
from PIL import Image

from lesionkit.data.grid import Grid
from lesionkit.data.mask import Mask
from lesionkit.data.template import template

STEP = 2  # mm a pixel
MOST_POINTS = 30_000


def thumbnail(mask: Mask) -> bytes:
    """Three slices through the lesion in red, over the shadow of all of it in orange."""
    anatomy, grid = _coarse()
    voxels = mask.voxels()[0]
    points = mask.grid.world(voxels[:: len(voxels) // MOST_POINTS + 1])
    # What lies beyond the template shows at its edge.
    cells = np.rint((points - grid.affine[:3, 3]) / STEP).astype(int)
    cells = cells.clip(0, np.subtract(grid.shape, 1))
    centre = cells[np.abs(cells - np.median(cells, axis=0)).sum(axis=1).argmin()]
    views = []
    for axis in (2, 1, 0):
        view = np.moveaxis(anatomy, axis, 0)[centre[axis], ..., None].repeat(3, axis=2)
        shadow = np.zeros(view.shape[:2], bool)
        shadow[tuple(np.delete(cells.T, axis, axis=0))] = True
        view[shadow] = view[shadow] // 2 + (127, 80, 0)
        plane = np.insert(np.argwhere(shadow), axis, centre[axis], axis=1)
        hit = mask.at(mask.grid.nearest(plane * STEP + grid.affine[:3, 3])) > 0
        view[tuple(np.delete(np.vstack([plane[hit], centre]), axis, axis=1).T)] = 255, 30, 30
        spare = grid.shape[1] - view.shape[1]
        views.append(np.pad(view, ((0, 0), (spare // 2, spare - spare // 2), (0, 0))))
    file = io.BytesIO()
    Image.fromarray(np.rot90(np.vstack(views))).save(file, "jpeg", quality=70)
    return file.getvalue()


@cache
def _coarse() -> tuple[np.ndarray, Grid]:
    anatomy, grid = template()
    small = anatomy[::STEP, ::STEP, ::STEP]
    return small, Grid.of(small.shape, grid.affine @ np.diag([STEP, STEP, STEP, 1]))
