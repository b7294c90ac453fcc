"""Cross-validation. Folds are lanes: each is a column that marks its training patients."""

import numpy as np
import pandas as pd

from lesionkit.engine.features import Features
from lesionkit.inference.design import Design, basis_of, residuals

FOLDS = REPEATS = 5
RESAMPLES = 1000


def training_sets(
    strata: np.ndarray, rng: np.random.Generator, repeats: int = REPEATS, folds: int = FOLDS
) -> np.ndarray:
    """Patients × (repeats · folds). Each fold gets its share of every stratum."""
    sets = []
    for _ in range(repeats):
        dealt = np.empty(len(strata), int)
        dealt[np.lexsort([rng.random(len(strata)), strata])] = np.arange(len(strata)) % folds
        sets.append(dealt[:, None] != np.arange(folds))
    return np.hstack(sets)


def gathered(predictions: np.ndarray, training: np.ndarray, folds: int = FOLDS) -> np.ndarray:
    """Each patient's held-out prediction, as patients × repeats."""
    return np.where(training, 0, predictions).reshape(len(training), -1, folds).sum(axis=2)


def correlations(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Of each column with its partner; 0 for a constant one."""
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    lengths = np.linalg.norm(one, axis=0) * np.linalg.norm(other, axis=0)
    return (one * other).sum(axis=0) / np.maximum(lengths, 1e-300)


def accuracy(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
    """r and R², averaged over repeats."""
    errors = np.square(predicted - truth[:, None]).mean()
    return {"r": correlations(truth[:, None], predicted).mean(), "r2": 1 - errors / truth.var()}


def auc(impaired: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The chance that an impaired patient is ranked above a spared one, for each column."""
    ranks, count = pd.DataFrame(predicted).rank().to_numpy(), impaired.sum(axis=0)
    return ((impaired * ranks).sum(axis=0) / count - (count + 1) / 2) / (len(ranks) - count)


def gain(
    truth: np.ndarray, predicted: np.ndarray, rng: np.random.Generator, *, yes_no: bool
) -> np.ndarray:
    """The first column's AUC or R², less the best of the others and a guess; and its 95% interval.

    Patients are resampled with their predictions, so the luck of the training sets is left out.
    """
    drawn = np.column_stack(
        [np.arange(len(truth)), rng.integers(len(truth), size=(len(truth), RESAMPLES))]
    )
    drawn = drawn[:, np.ptp(truth[drawn], axis=0) > 0]
    truths = truth[drawn]
    ours, *others = (
        auc(truths, own[drawn])
        if yes_no
        else 1 - np.square(own[drawn] - truths).mean(axis=0) / truths.var(axis=0)
        for own in predicted.T
    )
    gains = ours - np.max(others, axis=0).clip(0.5 if yes_no else 0)
    return np.array([gains[0], *np.quantile(gains[1:], [0.025, 0.975])])


def by_lines(
    columns: np.ndarray, truth: np.ndarray, training: np.ndarray, folds: int = FOLDS
) -> np.ndarray:
    """Held-out predictions of least squares on patients × predictors × (each fold, or 1)."""
    predictions = np.empty(training.shape)
    for fold, own in enumerate(training.T):
        matrix = np.column_stack([np.ones(len(truth)), columns[..., fold % columns.shape[2]]])
        predictions[:, fold] = matrix @ np.linalg.lstsq(matrix[own], truth[own], rcond=None)[0]
    return gathered(predictions, training, folds)


def volume_terms(volumes: np.ndarray) -> np.ndarray:
    shares = volumes / volumes.mean()
    return np.column_stack([np.sqrt(shares), np.log(shares)])


def best_features(
    features: Features, design: Design, truth: np.ndarray, training: np.ndarray
) -> np.ndarray:
    """In each training set, the feature that correlates most with the score."""
    best, scale = [], design.lesion_scale
    # Features that are equal in a training set are ranked by their patients, not by their order.
    rank = features.sums(np.sqrt(2.0 + np.arange(len(truth)))[:, None])[:, 0]
    for own in training.T:
        basis = basis_of(design.lesion_basis[own].round(12))
        weights = np.zeros((len(own), 1 + basis.shape[1]))
        weights[own] = np.column_stack([residuals(truth[own], basis), basis])
        sums, total = (
            features.sums(scale * weights),
            features.squares(scale**2 * own[:, None])[:, 0],
        )
        spread = total - np.einsum("ij,ij->i", sums[:, 1:], sums[:, 1:])
        fit = sums[:, 0] ** 2 / np.where(spread > 1e-7 * total, spread, np.inf)
        best.append(np.argmax(rank * (fit >= fit.max() * (1 - 1e-9))))
    return np.array(best)
