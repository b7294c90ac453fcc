"""The Brunner–Munzel rank test.

Its variance needs each patient's placement P: how many of the other group score lower, with
ties as halves. With A the same count among all patients, a group of k has

    ΣP² = ΣA² − ΣΣ max(Aᵢ, Aⱼ) + k³/3 − Σ (sizes of its ties)³/12.

That is no weighted sum, but it changes simply when one patient changes group, so it can follow
the tree of patterns. The walk keeps 2A and 12·ΣP², which are whole numbers.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import cast

import numpy as np
from numba import njit
from scipy import special
lazy from scipy.stats import rankdata

from lesionkit.engine.features import TILE, Tiles, aligned
from lesionkit.engine.patterns import Patterns
from lesionkit.inference.tails import t_log_tail
from lesionkit.inference.tests.base import Test
from lesionkit.inference.tests.welch import tempered

LEAST_VARIANCE = 0.25  # what one tie between the groups gives


class BrunnerMunzel(Test):
    title = "the Brunner–Munzel rank test (Brunner & Munzel, 2000)"
    symbol = "Brunner–Munzel W"

    def tiles(self, scores: np.ndarray) -> Tiles:
        for first, values, _ in self._walk(scores):
            yield first, values

    @cached_property
    def _parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The statistic, its degrees of freedom, and whether the groups do not overlap."""
        walk = self._walk(self.design.score[:, None])
        shift, one, other = np.vstack([parts.copy() for _, _, parts in walk]).T
        k = self.features.counts
        m = self.features.n_patients - k
        apart = one + other < LEAST_VARIANCE / 2
        one, other = np.where(apart, LEAST_VARIANCE / 2, [one, other])
        df = (one + other) ** 2 / (one**2 / (k - 1) + other**2 / (m - 1))
        return shift / np.sqrt(one + other), df, apart

    @property
    def raw(self) -> np.ndarray:
        return self._parts[0]

    @cached_property
    def z(self) -> np.ndarray:
        statistic, df, apart = self._parts
        n, k = self.features.n_patients, self.features.counts
        # Where the formula is infinite, take the exact chance of so clean a split.
        split = np.log(n + 1) + special.betaln(k + 1, n - k + 1)
        tail = np.where(apart, split, t_log_tail(statistic, df))
        return -np.sign(statistic) * special.ndtri_exp(tail)

    def _walk(self, scores: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        patterns = cast(Patterns, self.features)
        tree, (n, lanes) = patterns.tree, scores.shape
        ranks, constants = _rank_constants(scores)
        stack = np.zeros((patterns.depth, 3, lanes))
        members = np.zeros((patterns.depth, n + 5), np.int32)  # their count, then who they are
        tile, parts = aligned((TILE, lanes), np.float32), np.empty((TILE, 3))
        path = tree.sources, tree.slots, tree.offsets, tree.steps
        work = np.empty((2, lanes), np.int32)
        for first in range(0, len(patterns), TILE):
            rows = tile[: len(patterns) - first]
            _walk(*path, ranks, constants, stack, members, work, first, rows, parts)
            yield first, rows, parts[: len(rows)]


def _rank_constants(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each patient 2A; then how many others tie with them, and Σ max(2A, 2Aⱼ) over others."""
    below, upto = rankdata(scores, "min", axis=0) - 1, rankdata(scores, "max", axis=0)
    ranks = below + upto
    pairs = ranks * (upto - 1) + len(scores) ** 2 - upto**2
    constants = np.stack([upto - below - 1, pairs], axis=1)
    ranks = np.vstack([ranks, np.full_like(ranks[:1], -1)])  # nobody, to fill groups of four
    return np.ascontiguousarray(ranks, np.int32), np.ascontiguousarray(constants, float)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _walk(
    sources: np.ndarray,
    slots: np.ndarray,
    offsets: np.ndarray,
    steps: np.ndarray,
    ranks: np.ndarray,
    constants: np.ndarray,
    stack: np.ndarray,
    members: np.ndarray,
    work: np.ndarray,
    first: int,
    tile: np.ndarray,
    parts: np.ndarray,
) -> None:
    n, lanes = len(constants), tile.shape[1]
    for row in range(len(tile)):
        source, slot = sources[first + row], slots[first + row]
        if source != slot:
            for place in range(members[source, 0] + 1):
                members[slot, place] = members[source, place]
            for kind in range(3):
                for lane in range(lanes):
                    stack[slot, kind, lane] = stack[source, kind, lane]
        for step in range(offsets[first + row], offsets[first + row + 1]):
            patient, leaves = np.int64(steps[step] >> 1), np.int64(steps[step] & 1)
            if leaves:
                place = 1
                while members[slot, place] != patient:
                    place += 1
                members[slot, place] = members[slot, members[slot, 0]]
                members[slot, 0] -= 1
            _compare(patient, ranks, members, slot, work)
            _move(patient, 1 - 2 * leaves, members[slot, 0], ranks, constants, work, stack, slot)
            if not leaves:
                members[slot, 0] += 1
                members[slot, members[slot, 0]] = patient
        k, m = float(members[slot, 0]), float(n - members[slot, 0])
        softness = np.float32(1 / (min(k, m) - 1))
        for lane in range(lanes):
            sums = stack[slot, 0, lane], stack[slot, 1, lane], stack[slot, 2, lane]
            shift, one, other = _shift_and_variances(sums, k, m)
            variance = max(np.float32(one + other), np.float32(LEAST_VARIANCE))
            tile[row, lane] = tempered(np.float32(shift), variance, softness)
        sums = stack[slot, 0, 0], stack[slot, 1, 0], stack[slot, 2, 0]
        parts[row, 0], parts[row, 1], parts[row, 2] = _shift_and_variances(sums, k, m)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _shift_and_variances(sums: tuple[float, ...], k: float, m: float) -> tuple[float, float, float]:
    placed = (sums[0] - k * k) / 2
    one = (sums[1] + 4 * k**3) / 12 - placed**2 / k
    other = (sums[2] + 4 * (m**3 - (k + m) ** 3)) / 12 - (k * m - placed) ** 2 / m
    return placed - k * m / 2, one * (k / (k - 1)), other * (m / (m - 1))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compare(
    patient: int, ranks: np.ndarray, members: np.ndarray, slot: int, work: np.ndarray
) -> None:
    """Over the lesioned group: how far its ranks lie above the patient's, and how many tie."""
    count, nobody = members[slot, 0], len(ranks) - 1
    for lane in range(ranks.shape[1]):
        work[0, lane] = work[1, lane] = 0
    for place in range(4):
        members[slot, count + 1 + place] = nobody
    for place in range(1, count + 1, 4):
        # Four patients at a time, as it is the stores that cost.
        a, b = np.uint32(members[slot, place]), np.uint32(members[slot, place + 1])
        c, d = np.uint32(members[slot, place + 2]), np.uint32(members[slot, place + 3])
        for lane in range(ranks.shape[1]):
            own = ranks[patient, lane]
            w, x, y, z = ranks[a, lane], ranks[b, lane], ranks[c, lane], ranks[d, lane]
            work[0, lane] += max(w, own) + max(x, own) + max(y, own) + max(z, own) - 4 * own
            work[1, lane] += (w == own) + (x == own) + (y == own) + (z == own)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _move(
    patient: int,
    sign: int,
    count: int,
    ranks: np.ndarray,
    constants: np.ndarray,
    work: np.ndarray,
    stack: np.ndarray,
    slot: int,
) -> None:
    """Move a patient into a lesioned group of `count` others (+1), or out of it (−1)."""
    for lane in range(ranks.shape[1]):
        a, tied = float(ranks[patient, lane]), float(work[1, lane])
        paired = work[0, lane] + a * count
        tied_spared = constants[patient, 0, lane] - tied
        paired_spared = constants[patient, 1, lane] - paired
        alone = 3 * a * a - 6 * a - 1
        stack[slot, 0, lane] += sign * a
        stack[slot, 1, lane] += sign * (alone - 12 * paired - 3 * tied * (tied + 1))
        spared = alone - 12 * paired_spared - 3 * tied_spared * (tied_spared + 1)
        stack[slot, 2, lane] -= sign * spared
