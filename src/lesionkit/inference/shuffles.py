"""The scores that could as well have been seen, if lesion location did not matter."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from lesionkit.engine.features import LANES
from lesionkit.inference.design import Design, residuals

RUN = 5  # patients of like volume who swap scores; a few runs take one more


def volume_runs(volumes: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Number runs of patients who are neighbours by volume within their block."""
    runs = np.empty(len(volumes), int)
    taken = 0
    for block in np.unique(blocks):
        members = np.flatnonzero(blocks == block)
        ranked = members[np.argsort(volumes[members], kind="stable")]
        for run in np.array_split(ranked, max(len(ranked) // RUN, 1)):
            runs[run] = taken
            taken += 1
    return runs


class Shuffles:
    """`fit + loose[order]`, for orders that keep each patient within their group."""

    def __init__(
        self, score: np.ndarray, fit: np.ndarray, groups: np.ndarray, n_perm: int, seed: int
    ) -> None:
        self.fit, self.loose, self.groups, self.seed = fit, score - fit, groups, seed
        self.slots = np.argsort(groups, kind="stable")
        self.members = np.split(self.slots, np.flatnonzero(np.diff(groups[self.slots])) + 1)
        spread = np.ptp(self.loose) or 1
        self.kinds = np.unique((self.loose / spread).round(10), return_inverse=True)[1]
        n_orders = self._count_orders(n_perm + 1)
        self.exhaustive = n_orders <= n_perm + 1
        self.count = min(n_orders - 1, n_perm)

    @classmethod
    def of(
        cls,
        design: Design,
        blocks: np.ndarray,
        *,
        within_volume: bool,
        regress: bool,
        n_perm: int,
        seed: int,
    ) -> Shuffles:
        """Shuffle the residuals of a regression, or else the scores themselves."""
        volumes, score = design.volumes, design.score
        basis = design.curved_basis if within_volume else design.score_basis
        fit = score - residuals(score, basis) if regress else np.zeros(len(score))
        groups = volume_runs(volumes, blocks) if within_volume else blocks
        return cls(score, fit, groups, n_perm, seed)

    @property
    def blocks(self) -> list[Callable[[], np.ndarray]]:
        """Functions that each give some shuffled scores, as patients × lanes, at any time."""
        return [partial(self._block, start) for start in range(0, self.count, LANES)]

    def others(self, count: int) -> Shuffles:
        """Draws that are independent of these."""
        return Shuffles(self.fit + self.loose, self.fit, self.groups, count, self.seed + 2**63)

    def _block(self, start: int) -> np.ndarray:
        if self.exhaustive:
            drawn = self._all_orders[start : start + LANES]
        else:
            shape = min(LANES, self.count - start), len(self.slots)
            keys = np.random.default_rng([self.seed, start]).random(shape)
            drawn = np.argsort(self.groups + keys, axis=1)
        loose = np.empty(drawn.shape[::-1])
        loose[self.slots] = self.loose[drawn.T]
        return self.fit[:, None] + loose

    def _count_orders(self, enough: int) -> int:
        """How many orders give different scores; any number above `enough` if there are more."""
        total = 1
        for members in self.members:
            left = len(members)
            for tied in np.unique(self.kinds[members], return_counts=True)[1].tolist():
                total *= math.comb(left, tied)
                left -= tied
                if total > enough:
                    return total
        return total

    @cached_property
    def _all_orders(self) -> np.ndarray:
        """Every distinct order but the observed one."""
        choices = [list(_arrangements(members, self.kinds)) for members in self.members]
        orders = np.array([np.concatenate(parts) for parts in itertools.product(*choices)])
        return orders[(self.kinds[orders] != self.kinds[self.slots]).any(axis=1)]


def _arrangements(members: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
    """The orders of `members` that differ in more than swapping those of one kind."""
    alike = kinds[members] == kinds[members[0]]
    if alike.all():
        yield members
        return
    for rest in _arrangements(members[~alike], kinds):
        for places in itertools.combinations(range(len(members)), alike.sum()):
            yield np.insert(rest, np.array(places) - np.arange(len(places)), members[alike])
