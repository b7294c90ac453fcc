"""What tests and corrections keep of the null maps."""

import numpy as np
from numba import njit

from lesionkit.engine.features import LANES
from lesionkit.engine.passes import Reducer, lowered


class Fold(Reducer):
    """Drops the signs, in place, for the reducers that follow it."""

    def begin(self, lanes: int) -> None:
        return None

    def take(self, state: None, first: int, values: np.ndarray) -> None:
        np.abs(values, out=values)

    def merge(self, part: None) -> None:
        return None


class OnePerMap(Reducer):
    """Keeps one number of each null map."""

    def __init__(self) -> None:
        self.parts: list[np.ndarray] = []

    def merge(self, part: np.ndarray) -> None:
        self.parts.append(part)

    @property
    def null(self) -> np.ndarray:
        return np.concatenate(self.parts)


class Maxima(OnePerMap):
    def begin(self, lanes: int) -> np.ndarray:
        return np.full(lanes, -1e30, np.float32)

    def take(self, state: np.ndarray, first: int, values: np.ndarray) -> None:
        _raise_maxima(values, state)


class Largest(OnePerMap):
    """The v-th largest voxel of each null map."""

    def __init__(self, v: int, sizes: np.ndarray) -> None:
        super().__init__()
        self.v, self.sizes = v, sizes
        self.block_bytes = 4 * LANES * v

    def begin(self, lanes: int) -> tuple[np.ndarray, np.ndarray]:
        return np.full((lanes, self.v), -1e30, np.float32), np.full(lanes, -1e30, np.float32)

    def take(self, state: tuple[np.ndarray, np.ndarray], first: int, values: np.ndarray) -> None:
        _keep_largest(values, self.sizes[first:], *state)

    def end(self, state: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return state[1]


class Counts(Reducer):
    """How often each feature's null value reaches its observed one."""

    def __init__(self, observed: np.ndarray) -> None:
        self.bars = lowered(observed)
        self.counts = np.zeros(len(observed), np.int32)

    def begin(self, lanes: int) -> np.ndarray:
        return np.empty(len(self.bars), np.uint8)

    def take(self, state: np.ndarray, first: int, values: np.ndarray) -> None:
        _count(values, self.bars[first:], state[first:])

    def merge(self, part: np.ndarray) -> None:
        self.counts += part


class StepDown(Reducer):
    """How often each feature is reached by the largest null value among it and weaker ones."""

    def __init__(self, observed: np.ndarray) -> None:
        self.order = np.argsort(observed, kind="stable")
        self.ranks = np.argsort(self.order)
        self.bars = lowered(observed[self.order])
        self.counts = np.zeros(len(observed), np.int32)  # from the weakest feature up
        self.block_bytes = 4 * LANES * len(observed)

    def begin(self, lanes: int) -> np.ndarray:
        return np.empty((len(self.order), lanes), np.float32)

    def take(self, state: np.ndarray, first: int, values: np.ndarray) -> None:
        state[self.ranks[first : first + len(values)]] = values

    def end(self, state: np.ndarray) -> np.ndarray:
        counts = np.empty(len(state), np.uint8)
        _accumulate_maxima(state)
        _count(state, self.bars, counts)
        return counts

    def merge(self, part: np.ndarray) -> None:
        self.counts += part


class Moments(Reducer):
    """Each feature's mean and spread over the null maps, and over the observed one if asked."""

    def __init__(self, observed: np.ndarray, with_observed: bool) -> None:
        # Summing about the observed value keeps a feature that never varies at exactly 0.
        self.observed = observed
        self.sums = np.zeros((2, len(observed)))
        self.n_maps = int(with_observed)

    def begin(self, lanes: int) -> tuple[np.ndarray, int]:
        return np.empty(self.sums.shape, np.float32), lanes

    def take(self, state: tuple[np.ndarray, int], first: int, values: np.ndarray) -> None:
        _sum_powers(values, self.observed[first:], state[0][0, first:], state[0][1, first:])

    def merge(self, part: tuple[np.ndarray, int]) -> None:
        self.sums += part[0]
        self.n_maps += part[1]

    def mean_and_spread(self) -> tuple[np.ndarray, np.ndarray]:
        shift, square = self.sums / self.n_maps
        return self.observed + shift, np.sqrt(np.maximum(square - shift**2, 0))


@njit(cache=True, nogil=True, fastmath=True)
def _raise_maxima(values: np.ndarray, maxima: np.ndarray) -> None:
    last = len(values) - 1
    for row in range(0, len(values), 8):  # several rows at a time, as it is the stores that cost
        for lane in range(len(maxima)):
            top = maxima[lane]
            for step in range(8):  # an unsigned index lets this become vector instructions
                value = values[np.uint64(min(row + step, last)), np.uint64(lane)]
                top = value if value > top else top
            maxima[lane] = top


@njit(cache=True, nogil=True, fastmath=True)
def _accumulate_maxima(values: np.ndarray) -> None:
    for row in range(1, len(values)):
        above, here = values[row - 1], values[row]
        for lane in range(len(here)):
            here[lane] = max(here[lane], above[lane])


@njit(cache=True, nogil=True, fastmath=True)
def _count(values: np.ndarray, bars: np.ndarray, counts: np.ndarray) -> None:
    for row in range(len(values)):
        count, bar = np.int32(0), bars[row]
        for lane in range(values.shape[1]):
            count = np.int32(count + (values[row, lane] >= bar))
        counts[row] = count


@njit(cache=True, nogil=True, fastmath=True)
def _sum_powers(
    values: np.ndarray, centres: np.ndarray, sums: np.ndarray, squares: np.ndarray
) -> None:
    for row in range(len(values)):
        total = square = np.float32(0)
        for lane in range(values.shape[1]):
            value = values[row, lane] - centres[row]
            total += value
            square += value * value
        sums[row], squares[row] = total, square


@njit(cache=True, nogil=True, fastmath=True)
def _keep_largest(
    values: np.ndarray, sizes: np.ndarray, heaps: np.ndarray, least: np.ndarray
) -> None:
    """Each lane keeps its largest values in a heap, with the least of them on top."""
    v = heaps.shape[1]
    for row in range(len(values)):
        entering = False
        for lane in range(len(least)):
            entering |= values[row, lane] > least[lane]
        for lane in range(len(least) if entering else 0):
            value, copies = values[row, lane], sizes[row]
            while copies and value > least[lane]:
                place = 0
                while 2 * place + 1 < v:
                    child = 2 * place + 1
                    if child + 1 < v and heaps[lane, child + 1] < heaps[lane, child]:
                        child += 1
                    if heaps[lane, child] >= value:
                        break
                    heaps[lane, place], place = heaps[lane, child], child
                heaps[lane, place] = value
                least[lane] = heaps[lane, 0]
                copies -= 1
