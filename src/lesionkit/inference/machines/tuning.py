"""Choosing C and γ by cross-validation."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from lesionkit.inference.machines.machine import Classifier, Regression
from lesionkit.inference.validation import FOLDS, correlations, gathered, training_sets
from lesionkit.parallel import in_threads

COSTS = (1, 10, 20, 30, 40, 50, 60, 70, 80)
GAMMAS = (0.1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30)
POWERS_OF_TWO = 2.0 ** np.arange(-20, 21)


def regression_grid(
    build: Callable[[float, float | None], Regression],
    gammas: Sequence[float | None],
    map_products: np.ndarray,
    training: np.ndarray,
    n_jobs: int | None,
) -> pd.DataFrame:
    """Accuracy and reproducibility for each C and γ.

    With `map_products` as P, two maps of dual weights a and b have the covariance aᵀPb.
    """

    def costs_at(gamma: float | None) -> list[tuple]:
        machine, rows = build(COSTS[len(COSTS) // 2], gamma), []
        scores = np.tile(machine.design.score[:, None], training.shape[1])
        targets, low, high = machine.problem(scores, training)
        for cost in COSTS:
            size = cost / machine.cost
            duals, predictions = machine.solver.predict(targets, low * size, high * size)
            folds = zip(targets.T, predictions.T, ~training.T, strict=True)
            accuracy = np.mean([correlations(y[held], own[held]) for y, own, held in folds])
            weights = machine.space.weights(duals)
            products = weights.T @ map_products @ weights
            alike = products / np.sqrt(np.outer(np.diag(products), np.diag(products)))
            rows.append((cost, gamma, accuracy, alike[np.triu_indices_from(alike, 1)].mean()))
        return rows

    rows = [*part for part in in_threads(costs_at, gammas, n_jobs, "Tuning")]
    grid = pd.DataFrame(rows, columns=["cost", "gamma", "accuracy", "reproducibility"])
    distance = np.hypot(1 - grid.accuracy, 1 - grid.reproducibility).round(4)
    return grid.assign(chosen=grid.index == distance.idxmin())


def classifier_search(
    build: Callable[[float], Classifier], costs: np.ndarray, seed: int, n_jobs: int | None
) -> tuple[pd.DataFrame, np.ndarray]:
    """Balanced accuracy for each C, and held-out decisions for which C was chosen without them."""
    impaired, rng = build(1).design.score, np.random.default_rng(seed)
    outer = training_sets(impaired, rng)
    inner = np.zeros((len(impaired), FOLDS, FOLDS), bool)
    for fold, own in enumerate(outer.T[:FOLDS]):
        inner[own, fold] = training_sets(impaired[own], rng, repeats=1)
    training = np.hstack([outer, inner.reshape(len(impaired), -1)])
    scores = np.tile(impaired[:, None], training.shape[1])

    def decide(cost: float) -> tuple[np.ndarray, bool]:
        machine = build(cost)
        duals, decisions = machine.held_out(scores, training)
        _, low, high = machine.problem(scores, training)
        return decisions, bool((np.abs(duals) < 0.999 * (high - low))[training].all())

    decisions = []
    for own, unbounded in in_threads(decide, costs.tolist(), n_jobs, "Searching C"):
        decisions.append(own)
        if unbounded:  # no weight is at its bound, so a larger C changes nothing
            break
    held = [gathered(own, training) for own in decisions]
    repeats = outer.shape[1] // FOLDS
    balanced = [balanced_accuracy(impaired, own[:, :repeats]) for own in held]
    nested = np.empty(len(impaired))
    for fold, own in enumerate(outer.T[:FOLDS]):
        inside = [balanced_accuracy(impaired[own], x[own][:, [repeats + fold]]) for x in held]
        nested[~own] = decisions[int(np.argmax(inside))][~own, fold]
    balanced += balanced[-1:] * (len(costs) - len(balanced))
    table = pd.DataFrame({"cost": costs, "balanced_accuracy": balanced})
    return table.assign(chosen=table.index == np.argmax(balanced)), nested


def hit_rates(impaired: np.ndarray, decisions: np.ndarray) -> tuple[float, float]:
    """Sensitivity and specificity."""
    return (decisions[impaired == 1] > 0).mean(), (decisions[impaired == 0] <= 0).mean()


def balanced_accuracy(impaired: np.ndarray, decisions: np.ndarray) -> float:
    return sum(hit_rates(impaired, decisions)) / 2
