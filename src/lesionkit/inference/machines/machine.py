"""Support vector regression and classification, as tests whose map is Xᵀw."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from lesionkit.engine.features import LANES, Features, Tiles
from lesionkit.inference.design import residuals, unit_columns
from lesionkit.inference.machines.solver import Solver
from lesionkit.inference.machines.space import Space
from lesionkit.inference.tests.base import Test
from lesionkit.inference.validation import FOLDS, gathered
from lesionkit.parallel import in_threads

Problem = tuple[np.ndarray, np.ndarray, np.ndarray]  # targets, and the bounds on their weights


class Machine(Test):
    symbol = raw_name = "beta"
    intent = "estimate"
    takes_loads = True
    has_formula = False
    least_spread = 1e-3

    def __init__(
        self, features: Features, space: Space, kernel: np.ndarray, cost: float, epsilon: float = 0
    ) -> None:
        super().__init__(features, space.design)
        self.space, self.kernel, self.cost, self.epsilon = space, kernel, cost, epsilon

    @abstractmethod
    def problem(self, scores: np.ndarray, training: np.ndarray | bool = True) -> Problem:
        """For scores of patients × lanes. Those not in `training` are held out."""

    @cached_property
    def solver(self) -> Solver:
        # Paced on the sorted scores' shuffles, so that it does not favour the observed order.
        pilot = np.tile(np.sort(self.design.score)[:, None], 8)
        solver = Solver(self.kernel, self.epsilon)
        solver.pace(*self.problem(np.random.default_rng(0).permuted(pilot, axis=0)))
        return solver

    def weights(self, scores: np.ndarray) -> np.ndarray:
        return self.space.weights(self.solver.solve(*self.problem(scores)))

    def tiles(self, scores: np.ndarray) -> Tiles:
        """Dual weights count at unit length: a real effect is easy to fit, so its are small."""
        duals = unit_columns(self.solver.solve(*self.problem(scores)))
        return self.features.tiles(self.space.weights(duals))

    @cached_property
    def raw(self) -> np.ndarray:
        return self.features.sums(self.weights(self.design.score[:, None]))[:, 0]

    def held_out(self, scores: np.ndarray, training: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The dual weights of each lane's fit, and its predictions for everyone."""
        return self.solver.predict(*self.problem(scores, training))

    def cross_predicted(
        self, scores: np.ndarray, training: np.ndarray, n_jobs: int | None
    ) -> np.ndarray:
        """Held-out predictions for each column of `scores`, each on its own folds of `training`."""
        lanes, width = np.repeat(scores, FOLDS, axis=1), LANES // FOLDS * FOLDS

        def predict(start: int) -> np.ndarray:
            own = np.s_[:, start : start + width]
            return gathered(self.held_out(lanes[own], training[own])[1], training[own])

        starts = range(0, lanes.shape[1], width)
        return np.hstack(list(in_threads(predict, starts, n_jobs, "Cross-validation")))


class Regression(Machine):
    title = "support vector regression on all lesioned voxels (Zhang et al., 2014)"
    regresses = True

    def problem(self, scores: np.ndarray, training: np.ndarray | bool = True) -> Problem:
        targets = scaled(scores, self.space)
        bounds = np.broadcast_to(self.cost * training, targets.shape)
        return targets, -bounds, bounds


class Classifier(Machine):
    """Each class has the same total cost, however unequal they are."""

    title = "a linear support vector classifier on all lesioned voxels (Mah et al., 2014)"
    yes_no = True

    def problem(self, scores: np.ndarray, training: np.ndarray | bool = True) -> Problem:
        impaired, spared = scores * training, (1 - scores) * training
        half = self.cost * (impaired + spared).sum(axis=0) / 2
        return (
            2 * scores - 1,
            -half * spared / spared.sum(axis=0),
            half * impaired / impaired.sum(axis=0),
        )


def scaled(scores: np.ndarray, space: Space) -> np.ndarray:
    """Scores as the regression sees them: adjusted, and with 100 as their largest size."""
    basis = space.design.score_basis
    scores = residuals(scores, basis) if basis.shape[1] > 1 else scores
    return 100 * scores / np.abs(scores).max(axis=0)
