"""Tests of the 2 × 2 table of lesion against deficit.

A voxel's table follows from k, its lesioned patients, and a, those of them with the deficit.
Each statistic is worked out once for every (k, a), and the lanes look it up.
"""

from abc import abstractmethod
from functools import cached_property

import numpy as np
from numba import njit
from scipy import special

from lesionkit.engine.features import Features, Tiles
from lesionkit.inference.design import Design
from lesionkit.inference.tests.base import Test


class CountTest(Test):
    yes_no = True
    intent = "z score"

    def __init__(self, features: Features, design: Design) -> None:
        super().__init__(features, design)
        self.n, self.impaired = len(design.score), int(design.score.sum())
        counts = features.counts.astype(int)
        seen = np.bincount(counts) > 0
        self.rows = (np.cumsum(seen) - 1)[counts]
        self.hits = features.sums(design.score[:, None])[:, 0].astype(int)
        self.k = np.flatnonzero(seen)[:, None]
        self.a = np.arange(min(int(self.k.max()), self.impaired) + 1)
        self.table = self.statistic()
        self._lookup = self.table.astype(np.float32)

    @abstractmethod
    def statistic(self) -> np.ndarray:
        """The statistic for each `k` (rows) and `a` (columns)."""

    def tiles(self, scores: np.ndarray) -> Tiles:
        for first, sums in self.features.tiles(scores):
            _look_up(sums, self.rows[first:], self._lookup)
            yield first, sums

    @cached_property
    def raw(self) -> np.ndarray:
        return self.table[self.rows, self.hits]


class Fisher(CountTest):
    title = "Fisher's exact test"
    symbol = "z"

    def statistic(self) -> np.ndarray:
        """The z of the smaller tail; 0 where both, which share the observed table, pass ½."""
        upper, lower = tails(self._log_pmf)
        return _z(upper, lower)

    def log_p(self, two_sided: bool) -> np.ndarray:
        if not two_sided:
            return tails(self._log_pmf)[0][self.rows, self.hits]
        # Two-sided: the sum over all tables that are no likelier than the observed one.
        table = np.empty_like(self._log_pmf)
        for row, chances in enumerate(self._log_pmf):
            rising = np.sort(chances)
            as_rare = np.searchsorted(rising, chances + 1e-7, "right") - 1
            table[row] = np.logaddexp.accumulate(rising)[as_rare]
        return np.minimum(table[self.rows, self.hits], 0)

    @cached_property
    def _log_pmf(self) -> np.ndarray:
        return log_hypergeometric(self.a, self.n, self.impaired, self.k)


class Liebermeister(CountTest):
    """Fisher's one-sided test, after adding one patient to both cells of the diagonal."""

    title = "the Liebermeister test (Rorden et al., 2007)"
    symbol = "z"

    def statistic(self) -> np.ndarray:
        a = np.arange(len(self.a) + 1)
        upper, lower = tails(log_hypergeometric(a, self.n + 2, self.impaired + 1, self.k + 1))
        return _z(upper[:, 1:], lower[:, :-1])


class ChiSquare(CountTest):
    title = "Pearson's χ² test without continuity correction, shown as its signed root"
    symbol = "signed √χ²"

    def statistic(self) -> np.ndarray:
        n, k, d = float(self.n), self.k, self.impaired
        return (self.a * n - k * d) * np.sqrt(n / ((n - k) * k * d * (n - d)))


class Subtraction(CountTest):
    title = (
        "the difference in percent lesioned between patients with and without the deficit "
        "(Rorden & Karnath, 2004)"
    )
    symbol = "difference in % lesioned"
    intent = "estimate"
    has_formula = False
    shows_raw = True

    def statistic(self) -> np.ndarray:
        return 100 * (self.a / self.impaired - (self.k - self.a) / (self.n - self.impaired))


def log_hypergeometric(a: np.ndarray, n: int, impaired: int, k: np.ndarray) -> np.ndarray:
    def log_choose(total: int, chosen: np.ndarray) -> np.ndarray:
        # gammaln is infinite at 0 and below, which gives impossible tables no chance.
        return (
            special.gammaln(total + 1)
            - special.gammaln(np.maximum(chosen + 1, 0))
            - special.gammaln(np.maximum(total - chosen + 1, 0))
        )

    return log_choose(impaired, a) + log_choose(n - impaired, k - a) - log_choose(n, k)


def tails(log_pmf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log P(A ≥ a) and log P(A ≤ a)."""
    upper = np.logaddexp.accumulate(log_pmf[:, ::-1], axis=1)[:, ::-1]
    return np.minimum(upper, 0), np.minimum(np.logaddexp.accumulate(log_pmf, axis=1), 0)


def _z(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
    size = -special.ndtri_exp(np.minimum(upper, lower).clip(-1e9, np.log(0.5)))
    return np.where(upper < lower, size, -size)


@njit(cache=True, nogil=True)
def _look_up(sums: np.ndarray, rows: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(sums)):
        values = table[rows[row]]
        for lane in range(sums.shape[1]):
            sums[row, lane] = values[np.uint32(sums[row, lane])]
