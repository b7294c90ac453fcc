"""Synthetic clinical scans: the template with a lesion, a skull and a known deformation."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from lesionkit.data.grid import Grid
from lesionkit.data.template import template
from lesionkit.methods.clinic.volumes import Volume

TISSUES = (60, 165, 222)  # fluid, grey and white matter in the template
CONTRASTS = {  # the same three, then lesion, skull, scalp, air and noise
    "t1": (60, 165, 222, 75, 20, 230, 0, 6),
    "t2": (240, 120, 80, 220, 15, 130, 0, 6),
    "flair": (30, 150, 115, 235, 15, 140, 0, 6),
    "b0": (240, 110, 80, 150, 5, 15, 0, 8),
    "ct": (6, 38, 28, 14, 1200, 30, -1000, 2),
}
WARP_MM = 4  # the mean length of the smooth deformation


def synthetic_scan(
    lesion: np.ndarray, contrast: str, zooms: tuple[float, ...], rng: np.random.Generator
) -> tuple[Volume, Volume]:
    """A scan and the lesion in it. `lesion` is yes or no on the template's grid."""
    anatomy, grid = template()
    *tissues, damaged, skull, scalp, air, noise = CONTRASTS[contrast]
    depth = ndimage.distance_transform_edt(anatomy == 0)
    layers = [lesion, depth == 0, depth < 2, depth < 8, depth < 14]
    inside = np.interp(anatomy, TISSUES, tissues)
    head = np.select(layers, [damaged, inside, tissues[0], skull, scalp], air).astype(np.float32)
    head = ndimage.gaussian_filter(head, 0.3 * np.array(zooms))

    extent, origin = np.array([190, 230, 190]), rng.normal(0, 30, 3)
    own = Grid.of(extent // zooms, from_matvec(np.diag(zooms), origin - extent / 2))
    turn = Rotation.from_euler("xyz", rng.normal(0, (10, 3, 3)), degrees=True).as_matrix()
    points = (own.world(np.arange(own.size)) - origin) @ (turn * rng.uniform(0.97, 1.15, 3)).T
    points += rng.normal((0, -18, 8), 4)
    knots = ndimage.gaussian_filter(rng.normal(size=(3, 56, 64, 56)), (0, 3, 3, 3), mode="wrap")
    knots *= WARP_MM / np.linalg.norm(knots, axis=0).mean()
    places = (points.T - grid.affine[:3, 3:]) / 5 + 6
    points += np.transpose(
        [ndimage.map_coordinates(x, places, order=1, mode="nearest") for x in knots]
    )
    places = apply_affine(np.linalg.inv(grid.affine), points).T
    scan = ndimage.map_coordinates(head, places, order=1, cval=air) + rng.normal(0, noise, own.size)
    drawn = ndimage.map_coordinates(np.float32(lesion), places, order=1) >= 0.5
    scan = scan if contrast == "ct" else np.abs(scan)
    return Volume(scan.astype("f4").reshape(own.shape, order="F"), own), Volume(
        drawn.reshape(own.shape, order="F"), own
    )
