"""The largest cluster of each null map, from the few features that pass the threshold."""

import itertools
from collections.abc import Callable

import numpy as np
from numba import njit

from lesionkit.data.grid import Grid
from lesionkit.engine.features import LANES, Features
from lesionkit.engine.reducers import OnePerMap
from lesionkit.engine.tree import leader

Hits = list[tuple[np.ndarray, np.ndarray]]


class Clusters(OnePerMap):
    """Clusters of values beyond `bar`. With `two_sided`, each sign forms its own.

    `weigh` gives what a voxel of some size of value adds to its cluster.
    """

    def __init__(
        self,
        features: Features,
        grid: Grid,
        voxels: np.ndarray,
        *,
        connectivity: int,
        bar: float,
        two_sided: bool,
        weigh: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        super().__init__()
        self.bar, self.weigh, self.two_sided = np.float32(bar), weigh, two_sided
        self.index = features.index
        self.members = np.argsort(features.index, kind="stable")
        self.starts = np.append(0, np.cumsum(features.sizes))
        # A margin around the grid keeps neighbours from wrapping round its edge.
        padded = grid.padded(1)
        self.places = (grid.indices(voxels) + 1) @ padded.strides
        self.voxel_at = np.full(padded.size, len(voxels), np.int32)
        self.voxel_at[self.places] = np.arange(len(voxels))
        moves = np.array(list(itertools.product((-1, 0, 1), repeat=3)))
        reach = {6: 1, 18: 2, 26: 3}[connectivity]
        strides = moves[np.abs(moves).sum(axis=1) <= reach] @ padded.strides
        self.strides = strides[strides > 0]
        self.block_bytes = LANES * len(features)

    def begin(self, lanes: int) -> tuple[Hits, int]:
        return [], lanes

    def take(self, state: tuple[Hits, int], first: int, values: np.ndarray) -> None:
        cells = np.flatnonzero((np.abs(values) if self.two_sided else values) > self.bar)
        state[0].append((cells + first * state[1], values.ravel()[cells]))

    def end(self, state: tuple[Hits, int]) -> np.ndarray:
        cells, values = map(np.concatenate, zip(*state[0], strict=True))
        features, lanes = np.divmod(cells, state[1])
        order = np.argsort(lanes.astype(np.uint8), kind="stable")
        ends = np.cumsum(np.bincount(lanes, minlength=state[1]))
        scratch = self._scratch()
        maps = np.split(order, ends[:-1])
        totals = (self._totals(features[hits], values[hits], scratch)[1] for hits in maps)
        return np.array([total.max(initial=0) for total in totals])

    def of_voxels(self, observed: np.ndarray) -> np.ndarray:
        """The size or mass of the cluster that each voxel lies in, or 0."""
        features = np.flatnonzero((np.abs(observed) if self.two_sided else observed) > self.bar)
        voxels, totals = self._totals(features, observed[features], self._scratch())
        result = np.zeros(len(self.index))
        result[voxels] = totals
        return result

    def _scratch(self) -> np.ndarray:
        return np.full(len(self.index) + 1, -1, np.int32)

    def _totals(
        self, features: np.ndarray, values: np.ndarray, scratch: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        sizes = self.starts[features + 1] - self.starts[features]
        firsts = np.repeat(self.starts[features] - (np.cumsum(sizes) - sizes), sizes)
        voxels = self.members[firsts + np.arange(len(firsts))]
        labels = scratch[voxels] = np.arange(len(voxels), dtype=np.int32)
        positive = np.repeat(values > 0, sizes)
        _join(self.places[voxels], positive, self.strides, self.voxel_at, scratch, labels)
        scratch[voxels] = -1
        return voxels, np.bincount(labels, np.repeat(self.weigh(np.abs(values)), sizes))[labels]


@njit(cache=True, nogil=True)
def _join(
    places: np.ndarray,
    positive: np.ndarray,
    strides: np.ndarray,
    voxel_at: np.ndarray,
    hit_of: np.ndarray,
    labels: np.ndarray,
) -> None:
    for hit in range(len(places)):
        for stride in strides:
            other = hit_of[voxel_at[places[hit] + stride]]
            if other >= 0 and positive[other] == positive[hit]:
                one, two = leader(labels, hit), leader(labels, other)
                labels[max(one, two)] = min(one, two)
    for hit in range(len(places)):
        labels[hit] = leader(labels, hit)
