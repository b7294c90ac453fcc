"""From a run on disk to clean series, as volumes × voxels, on the store's grid."""

from dataclasses import dataclass
from functools import cache, reduce

import numpy as np
import pandas as pd
from nibabel.orientations import io_orientation
from scipy import ndimage, sparse
lazy from nilearn.signal import clean

from lesionkit.data.grid import Grid
from lesionkit.data.images import read_frames
from lesionkit.data.places import inside_of
from lesionkit.data.rest.scans import TISSUES, Run
from lesionkit.data.template import template
from lesionkit.data.transforms import shares_along
from lesionkit.errors import InputError

BAND_HZ = 0.01, 0.08
SPARED_VARIANCE = 3e-5  # far too little to change a Fisher z by 0.001


@dataclass(frozen=True)
class Cleaning:
    repetition_time: float
    confounds: pd.DataFrame


def read_series(run: Run, grid: Grid, cleaning: Cleaning | None) -> tuple[np.ndarray, np.ndarray]:
    """The voxels of `grid` that vary, and their centred series."""
    voxels, series = _varying(run)
    if run.grid != grid:
        shares = moving(run.grid, grid)[:, voxels].tocsr()
        filled = shares.sum(axis=1)
        voxels = np.flatnonzero(filled > 0.499)
        series = (shares[voxels] @ series.T).T / filled[voxels]
    if len(voxels) == 0:
        raise InputError(f"No voxel of {run.path} varies over time. Move it away.")
    if cleaning:
        series = _cleaned(series, grid.world(voxels), cleaning)
    series -= series.mean(axis=0)
    return voxels, series


def shortened(series: np.ndarray) -> np.ndarray:
    """Voxels × coordinates with the same inner products. Filtered series need far fewer."""
    unit = series / np.maximum(np.linalg.norm(series, axis=0), 1e-30)
    strengths, axes = np.linalg.eigh((unit @ unit.T).astype(float))
    needed = np.cumsum(strengths) > SPARED_VARIANCE * strengths.sum()
    return series.T @ axes[:, needed].astype(np.float32)


@cache
def moving(source: Grid, target: Grid) -> sparse.csc_array:
    """Target × source voxels: the share of the one that the other fills."""
    move = source.to(target)
    axes = io_orientation(move)[:, 0].astype(int)
    if np.count_nonzero(np.abs(move[:3, :3]) > 1e-4) > 3:
        raise InputError("The scans' grids are oblique to each other. Give scans in MNI space.")
    parts = [
        sparse.coo_array(
            shares_along(source.shape[own], target.shape[axis], *move[axis, [own, 3]]).round(3)
        )
        for own, axis in enumerate(axes)
    ]
    shares = reduce(lambda slow, fast: sparse.kron(slow, fast, "coo"), parts[::-1])
    places = np.arange(target.size).reshape(target.shape, order="F").transpose(axes).ravel("F")
    return sparse.csc_array((shares.data, (places[shares.row], shares.col)), shares.shape)


def _varying(run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Only voxels that have changed are held, so the empty space around the head costs nothing."""
    allowed, varies = np.zeros((2, run.grid.size), bool)
    allowed[inside_of(run.brain_mask, run.grid) if run.brain_mask else ...] = True
    frames = read_frames(run.path)
    first = next(frames)
    first = first.astype(np.result_type(first, np.float32))
    voxels, rows = np.flatnonzero(varies), []
    for frame in frames:
        with np.errstate(invalid="ignore"):
            change = frame - first
        allowed &= np.isfinite(change)
        if (fresh := (change != 0) & allowed & ~varies).any():
            varies |= fresh
            voxels = np.flatnonzero(varies)
        rows.append((voxels, change[voxels].astype(np.float32)))
    series = np.zeros((run.n_volumes, len(voxels)), np.float32)
    for row in series[:0:-1]:
        own, values = rows.pop()
        row[... if own is voxels else np.searchsorted(voxels, own)] = values
    kept = allowed[voxels]
    return (voxels, series) if kept.all() else (voxels[kept], series[:, kept])


def _cleaned(series: np.ndarray, points: np.ndarray, cleaning: Cleaning) -> np.ndarray:
    confounds = cleaning.confounds
    if len(confounds) < len(series):
        series = series[confounds.index]
    if TISSUES[0] not in confounds:
        tissue = np.append(_tissues(), 0)[template()[1].nearest(points)]
        parts = [series, *(series[:, tissue == kind] for kind in (1, 2))]
        confounds = np.column_stack([confounds, *(x.mean(axis=1) for x in parts if x.size)])
    # Cleaning is linear in time, so what it does to the identity matrix, it does to every voxel.
    operator = clean(
        np.eye(len(series)),
        standardize=None,
        confounds=np.asarray(confounds),
        high_pass=BAND_HZ[0],
        low_pass=BAND_HZ[1],
        t_r=cleaning.repetition_time,
    )
    return operator.astype(np.float32) @ series


@cache
def _tissues() -> np.ndarray:
    """On the template's grid: 1 well inside the lateral ventricles, 2 in deep white matter."""
    intensities = template()[0]
    deep = ndimage.minimum_filter(intensities, 41) > 0
    ventricles = deep & (ndimage.maximum_filter(intensities, 3) < 100)
    return (ventricles + 2 * (ndimage.minimum_filter(intensities, 7) > 205)).astype("u1").ravel("F")
