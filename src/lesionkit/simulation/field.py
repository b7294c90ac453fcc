"""Mah's experiment in full: every pattern in turn is the cause, and all patterns are tested."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from lesionkit.data.grid import Grid
from lesionkit.data.lesions import Lesions
from lesionkit.engine.features import LANES, Features
from lesionkit.inference.tests.counts import log_hypergeometric, tails

CAUSES = 16 * LANES  # in one replicate


@dataclass(frozen=True)
class Field:
    """Called with an index, it gives the size and summed position of some causes' maps."""

    features: Features
    causes: np.ndarray  # patterns
    members: np.ndarray  # causes × patients, as bits
    kinds: np.ndarray  # of each pattern, by how many patients it has
    least: np.ndarray  # kinds × kinds: the fewest shared patients that are significant
    moments: np.ndarray  # patterns × (voxels, and the sums of their three indices)

    @classmethod
    def of(
        cls, features: Features, grid: Grid, voxels: np.ndarray, causes: np.ndarray, alpha: float
    ) -> Field:
        n, (counts, kinds) = features.n_patients, np.unique(features.counts, return_inverse=True)
        counts, least = counts.astype(int), np.empty((len(counts), len(counts)), np.float32)
        for kind, count in enumerate(counts):
            upper = tails(log_hypergeometric(np.arange(count + 1), n, count, counts[kind:, None]))[
                0
            ]
            least[kind, kind:] = least[kind:, kind] = (upper >= np.log(alpha / len(voxels))).sum(1)
        members = np.hstack([_bits(features, start)[causes] for start in range(0, n, LANES)])
        sums = [np.bincount(features.index, axis) for axis in grid.indices(voxels).T]
        moments = np.column_stack([features.sizes, *sums]).astype(np.int64)
        return cls(features, causes, members, kinds, least, moments)

    def __len__(self) -> int:
        return -(-len(self.causes) // CAUSES)

    def __call__(self, index: int) -> np.ndarray:
        starts = range(index * CAUSES, min((index + 1) * CAUSES, len(self.causes)), LANES)
        return np.hstack([self._block(np.s_[start : start + LANES]) for start in starts])

    def _block(self, lanes: slice) -> np.ndarray:
        scores = np.unpackbits(self.members[lanes], 1, self.features.n_patients).T.astype(float)
        bars = np.ascontiguousarray(self.least[:, self.kinds[self.causes[lanes]]])
        totals = np.zeros((4, scores.shape[1]), np.int64)
        for first, shared in self.features.tiles(scores):
            _add_significant(shared, self.kinds[first:], bars, self.moments[first:], totals)
        return totals


def anatomical_centres(features: Features, lesions: Lesions, voxels: np.ndarray) -> np.ndarray:
    """For each pattern: the centre of all voxels, each weighted by the share of its lesions that
    also hit the pattern (Sperber & Karnath, 2017). That is one weighted sum over patients.
    """
    weights = np.column_stack([np.ones(len(voxels)), lesions.grid.world(voxels)])
    running = np.cumsum(weights / features.counts[features.index, None], axis=0)
    running, ranks = np.vstack([np.zeros(4), running]), lesions.ranks(voxels)
    own = [mask.levels[:-1] @ np.diff(running[ranks[mask.cuts]], axis=0) for mask in lesions.masks]
    sums = features.sums(np.array(own))
    return sums[:, 1:] / sums[:, :1]


def _bits(features: Features, start: int) -> np.ndarray:
    chosen = np.eye(features.n_patients, min(LANES, features.n_patients - start), -start)
    return np.vstack([np.packbits(tile > 0.5, axis=1) for _, tile in features.tiles(chosen)])


@njit(cache=True, nogil=True)
def _add_significant(
    shared: np.ndarray, kinds: np.ndarray, bars: np.ndarray, moments: np.ndarray, totals: np.ndarray
) -> None:
    width = shared.shape[1]
    for row in range(len(shared)):
        kind, hits = kinds[row], np.int32(0)
        for lane in range(width):
            hits = np.int32(hits + (shared[row, lane] >= bars[kind, lane]))
        # The lanes are neighbours, so most rows pass in none of them.
        if hits:
            size, x, y, z = moments[row, 0], moments[row, 1], moments[row, 2], moments[row, 3]
            for lane in range(width):
                passed = -np.int64(shared[row, lane] >= bars[kind, lane])
                totals[0, lane] += size & passed
                totals[1, lane] += x & passed
                totals[2, lane] += y & passed
                totals[3, lane] += z & passed
