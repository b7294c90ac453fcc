"""Each lesion's Fisher z with every voxel, one person at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit
from scipy import sparse

from lesionkit.data.rest.store import UNIT, Person, Store, read_person
from lesionkit.engine.features import LANES, TILE
from lesionkit.parallel import in_threads

LARGEST_R = 0.9999  # a lesion of one voxel correlates perfectly with that voxel
TILES_A_TASK = 4


@dataclass(frozen=True)
class Connectivity:
    """Patients × brain voxels."""

    mean: np.ndarray
    t: np.ndarray


def connectivity(store: Store, shares: sparse.csr_array, n_jobs: int | None) -> Connectivity:
    """`shares` is how much of each brain voxel each lesion fills."""
    means, squares = np.zeros((2, *shares.shape), np.float32)

    def read(path: Path) -> tuple[Person, np.ndarray]:
        person = read_person(path, store.brain)
        seeds = np.zeros((len(means), person.series.shape[1]), np.float32)
        weights = shares.data * person.sizes[shares.indices]
        _sum_series(person.series, shares.indptr, shares.indices, weights, seeds)
        return person, seeds / (np.linalg.norm(seeds, axis=1, keepdims=True) * UNIT + 1e-30)

    def add(person: Person, seeds: np.ndarray, count: int, start: int) -> None:
        for first in range(start, min(start + TILES_A_TASK * TILE, len(store.brain)), TILE):
            series = person.series[first : first + TILE].astype(np.float32).T
            for top in range(0, len(seeds), LANES):  # few enough to stay in the processor's cache
                values = seeds[top : top + LANES] @ series
                _odds(values.ravel())
                _update(np.log(values, out=values), count, first, means[top:], squares[top:])

    starts = range(0, len(store.brain), TILES_A_TASK * TILE)
    for count, (person, seeds) in enumerate(in_threads(read, store.people, 1, "People"), 1):
        list(in_threads(partial(add, person, seeds, count), starts, n_jobs, "Voxels"))
    squares /= np.float32(count * (count - 1))
    errors = np.sqrt(np.maximum(squares, 1e-12, out=squares), out=squares)
    return Connectivity(means, np.divide(means, errors, out=errors))


def degree(people: Sequence[Path], brain: np.ndarray, n_jobs: int | None) -> np.ndarray:
    """Each voxel's mean correlation with all the others, over people."""

    def sums(path: Path) -> np.ndarray:
        series = read_person(path, brain).series
        total = series.sum(axis=0) / UNIT**2
        return np.concatenate([series[at : at + TILE] @ total for at in range(0, len(brain), TILE)])

    total = sum(in_threads(sums, people, n_jobs, "Degree"), np.zeros(len(brain)))
    return (total / len(people) - 1) / max(len(brain) - 1, 1)


@njit(cache=True, nogil=True, fastmath=True)
def _sum_series(
    series: np.ndarray, ends: np.ndarray, voxels: np.ndarray, weights: np.ndarray, seeds: np.ndarray
) -> None:
    for patient in range(len(seeds)):
        seed = seeds[patient]
        for place in range(ends[patient], ends[patient + 1]):
            own, weight = series[voxels[place]], weights[place]
            for time in range(len(seed)):
                seed[time] += weight * np.float32(own[time])


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _odds(values: np.ndarray) -> None:
    """z is half the logarithm of this. NumPy has a vectorised log, but not always an arctanh."""
    one, largest = np.float32(1), np.float32(LARGEST_R)
    for place in range(len(values)):
        r = min(max(values[place], -largest), largest)
        values[place] = (one + r) / (one - r)


@njit(cache=True, nogil=True, fastmath=True)
def _update(
    logs: np.ndarray, count: int, first: int, means: np.ndarray, squares: np.ndarray
) -> None:
    """Welford's running mean and sum of squares."""
    share, half = np.float32(1 / count), np.float32(0.5)
    for patient in range(len(logs)):
        own, mean, square = logs[patient], means[patient, first:], squares[patient, first:]
        for voxel in range(len(own)):
            step = half * own[voxel] - mean[voxel]
            mean[voxel] += step * share
            square[voxel] += step * (step - step * share)
