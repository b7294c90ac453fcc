"""X·Xᵀ: how much each lesion overlaps with each other one."""

import numpy as np
from numba import njit

from lesionkit.data.lesions import Lesions
from lesionkit.parallel import count_workers, in_threads


def gram(
    lesions: Lesions, voxels: np.ndarray | None = None, n_jobs: int | None = None
) -> np.ndarray:
    """Patients × patients, over all voxels or only the sorted `voxels`."""
    masks = lesions.masks
    cuts = np.concatenate([mask.cuts for mask in masks])
    if voxels is not None:
        cuts = lesions.ranks(voxels)[cuts]
    levels = np.concatenate([mask.levels for mask in masks])
    owners = np.repeat(np.arange(len(masks), dtype=np.int32), [len(mask.cuts) for mask in masks])
    runs = np.flatnonzero((levels[:-1] != 0) & (cuts[:-1] < cuts[1:]))
    runs = runs[np.argsort(cuts[runs], kind="stable")]
    ordered = cuts[runs], cuts[runs + 1], levels[runs], owners[runs]
    half, parts = np.zeros((len(masks), len(masks))), count_workers(n_jobs)
    list(in_threads(lambda x: _sweep(*ordered, x, parts, half), range(parts), n_jobs, "Overlaps"))
    return half + half.T - np.diag(np.diag(half))


@njit(cache=True, nogil=True)
def _sweep(
    starts: np.ndarray,
    ends: np.ndarray,
    levels: np.ndarray,
    owners: np.ndarray,
    part: int,
    parts: int,
    half: np.ndarray,
) -> None:
    """Each run meets itself and the earlier ones that have not ended. A part has its own rows."""
    until, loads = np.empty(len(half), np.int32), np.empty(len(half), np.float32)
    whose, count = np.empty(len(half), np.uint32), 0
    for run in range(len(starts)):
        start, end = starts[run], ends[run]
        if run and start > starts[run - 1]:
            kept = np.uint32(0)
            for place in range(count):
                until[kept], loads[kept], whose[kept] = until[place], loads[place], whose[place]
                kept = np.uint32(kept + (until[place] > start))
            count = int(kept)
        until[count], loads[count], whose[count] = end, levels[run], owners[run]
        count += 1
        if owners[run] % parts == part:
            row, level = half[owners[run]], np.float64(levels[run])
            for place in range(count):
                row[whose[place]] += level * loads[place] * (min(end, until[place]) - start)
