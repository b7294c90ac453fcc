"""From the chains' states to a map of probabilities, and to separate effects."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize
from scipy.sparse.csgraph import connected_components

from lesionkit.inference.design import Design, residuals
from lesionkit.inference.fine import model
from lesionkit.inference.fine.cells import FULL, Cells, find_loads, find_spans, span_buffer
from lesionkit.inference.fine.chain import run_chain
from lesionkit.inference.fine.model import BASE, COUNT, MOST, RULE, Scores
from lesionkit.parallel import in_threads

CHAINS = 16
SIZE_IN_MM = 8  # in matching effects, a factor e of volume counts as this far apart


@dataclass(frozen=True)
class Effect:
    """Over the states that have it."""

    presence: float
    centres: np.ndarray  # in mm along the grid's axes
    cells: np.ndarray  # how many
    sizes: np.ndarray  # the deficit when all of it is lost


@dataclass(frozen=True)
class Posterior:
    cells: Cells
    design: Design
    scores: Scores
    states: np.ndarray

    @classmethod
    def of(
        cls, cells: Cells, design: Design, steps: int, seed: int, n_jobs: int | None
    ) -> Posterior:
        def sampled(precision: np.ndarray, chains: range) -> Posterior:
            scores, stop = model.scores_of(design, precision), np.zeros(1, bool)

            def chain(number: int) -> np.ndarray:
                return run_chain(cells, scores, steps, [seed, number], stop)

            runs = in_threads(chain, chains, n_jobs, "Chains", lambda: stop.fill(True))
            return cls(cells, design, scores, np.vstack(list(runs)))

        precision = np.ones(len(design.score))
        if len(np.unique(design.score)) > 2:
            precision = sampled(precision, range(CHAINS, CHAINS + 2)).precision()
        return sampled(precision, range(CHAINS))

    def precision(self) -> np.ndarray:
        """Each patient's weight, where what is left unexplained grows with lesion volume."""
        left = np.mean([np.abs(self._fit(state)[1]) for state in self.states[::8]], axis=0)
        terms = np.column_stack([np.ones(len(left)), np.sqrt(self.design.volumes)])
        spreads = terms @ optimize.nnls(terms, left)[0] + 0.2 * left.mean() + 1e-300
        return (spreads.mean() / spreads) ** 2

    def probabilities(self) -> np.ndarray:
        """For each cell, from one half of the chains and from the other."""
        counts = np.zeros((2, len(self.cells.points)))
        for place, state in enumerate(self.states):
            counts[2 * place // len(self.states), np.concatenate(self._regions(state))] += 1
        return counts / (len(self.states) / 2)

    def effects(self, seed: int) -> tuple[list[Effect], np.ndarray]:
        """The likeliest number of effects, largest first; and the chance of each number."""
        rng = np.random.default_rng(seed)
        drawn = [self._effects_in(state, rng) for state in self.states]
        chances = np.bincount(list(map(len, drawn)), minlength=MOST + 1) / len(drawn)
        places = [np.column_stack([x[:, :3], SIZE_IN_MM * np.log(x[:, 3])]) for x in drawn]
        # The pivot is the most central state with that many; the others are matched to it.
        alike = np.array([own for own in places if len(own) == chances.argmax()])
        gaps = [np.linalg.norm(alike[:, :, None] - x, axis=3).min(axis=1).sum() for x in alike]
        pivot = alike[np.argmin(gaps)]
        matched: list[list[np.ndarray]] = [[] for _ in pivot]
        for own, place in zip(drawn, places, strict=True):
            distances = np.linalg.norm(pivot[:, None] - place, axis=2)
            for effect, row in zip(*optimize.linear_sum_assignment(distances), strict=True):
                matched[effect].append(own[row])
        effects = [
            Effect(len(x) / len(drawn), x[:, :3], *x[:, 3:].T) for x in map(np.array, matched)
        ]
        return sorted(effects, key=lambda x: -x.presence * np.median(x.sizes)), chances

    def _regions(self, state: np.ndarray) -> list[np.ndarray]:
        """The cells of each."""
        spans, regions = span_buffer(self.cells), []
        for shape in state[: int(state[RULE, COUNT])]:
            starts, ends = spans[: find_spans(self.cells, shape, 2**30, spans)].T
            lengths = ends - starts
            regions.append(np.repeat(ends - np.cumsum(lengths), lengths) + np.arange(lengths.sum()))
        return regions

    def _effects_in(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rows of centre, cells and size. Regions that overlap are one effect."""
        regions, weights = self._regions(state), np.diff(self.cells.sizes) / FULL
        touching = [[np.isin(a, b, kind="table").any() for a in regions] for b in regions]
        count, labels = connected_components(np.array(touching))
        lost, sizes = np.zeros((MOST, count), np.float32), np.empty(count, np.float32)
        lost[np.arange(len(labels)), labels] = 1
        model.predict(state, lost, sizes)
        if self.scores.yes_no:
            spared = np.empty_like(self.scores.score)
            model.find_spared(state, self.scores, spared)
            sizes = sizes.clip(max=1) * state[BASE, model.TOP] * spared.mean()
        else:
            sizes = sizes * rng.normal(*self._fit(state)[0])
        rows = []
        for label, size in enumerate(sizes):
            own = np.unique(np.concatenate([regions[x] for x in np.flatnonzero(labels == label)]))
            centre = np.average(self.cells.points[own], 0, weights[own])
            rows.append((*centre, weights[own].sum(), size))
        return np.array(rows)

    def _fit(self, state: np.ndarray) -> tuple[tuple[float, float], np.ndarray]:
        """The slope of the score on a state's deficits, with its error; and the residuals."""
        spans, root = span_buffer(self.cells), np.sqrt(self.scores.precision.astype(float))
        loads, deficits = np.zeros((MOST, len(root)), np.float32), np.empty(len(root), np.float32)
        for region in range(int(state[RULE, COUNT])):
            find_loads(self.cells, state[region], spans, loads[region])
        model.predict(state, loads, deficits)
        basis = (self.scores.terms / root).T
        x, y = (residuals(root * own, basis) for own in (deficits, self.design.score))
        slope = x @ y / (spread := x @ x + 1e-12)
        left = y - slope * x
        return (slope, left.std(ddof=basis.shape[1] + 1) / np.sqrt(spread)), left / root
