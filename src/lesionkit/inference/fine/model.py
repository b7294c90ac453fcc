"""How a few critical regions give a deficit, and how well that explains the scores.

A state is one array. Its first rows are the regions: a shape, the log of a weight, and a size.
Then come the rule that turns their damage into a deficit, and the terms of a yes/no model.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from lesionkit.inference.design import Design, basis_of, residuals

MOST = 5  # regions
RULE, BASE = MOST, MOST + 1  # rows
RADIUS, WEIGHT, SIZE = 3, 9, 10  # columns of a region
COUNT, JOINING, CURVED, MIDDLE, WIDTH = range(5)  # columns of the rule
POOLED, ADDED = 0, 1  # ways of joining; in the third, the worst region counts
TOP = 0  # of BASE: the chance of a deficit when all is lost. The others are log odds.

EXPLAINABLE = 0.98  # of the variance; g / (1 + g) in Zellner's prior
VOLUME_ODDS = 0.03  # prior odds of an effect of volume, times the price of its three terms


class Scores(NamedTuple):
    """Rows have one value for each patient."""

    yes_no: bool
    score: np.ndarray  # 0 or 1; or the residual on the certain terms, at unit length
    precision: np.ndarray
    terms: np.ndarray  # orthonormal: a constant and the covariates, then those of volume
    n_certain: int
    along: np.ndarray  # the score's coordinate on each term


def scores_of(design: Design, precision: np.ndarray) -> Scores:
    """`score` and `terms` carry the precision, so that a plain product with them is weighted."""
    root = np.sqrt(precision)[:, None]
    certain = basis_of(design.covariates)
    volume = residuals(certain if design.volume_control == "none" else design.curved_basis, certain)
    vectors, strengths, _ = np.linalg.svd(volume, full_matrices=False)
    terms = np.linalg.qr(root * np.hstack([certain, vectors[:, strengths > 1e-6]]))[0]
    score = residuals(root[:, 0] * design.score, terms[:, : certain.shape[1]])
    score /= np.linalg.norm(score)
    yes_no = len(np.unique(design.score)) == 2
    rows = design.score == design.score.max() if yes_no else score * root[:, 0]
    single = (np.ascontiguousarray(x, np.float32) for x in (rows, precision, (root * terms).T))
    return Scores(yes_no, next(single), next(single), next(single), certain.shape[1], score @ terms)


@njit(cache=True, nogil=True, fastmath=True)
def predict(state: np.ndarray, loads: np.ndarray, deficits: np.ndarray) -> None:
    """Each patient's deficit, up to a factor, from the share of each region that they lost."""
    rule, zero, one = state[RULE], np.float32(0), np.float32(1)
    low, gain, total = zero, one, 0.0
    if rule[CURVED]:
        half = np.exp(rule[WIDTH]) / 2
        low = np.float32(max(rule[MIDDLE] - half, 0))
        gain = np.float32(1 / (rule[MIDDLE] + half - low))
    for patient in range(len(deficits)):
        deficits[patient] = 0
    for region in range(int(rule[COUNT])):
        total += state[region, SIZE]
    for region in range(int(rule[COUNT])):
        lost, weight = loads[region], np.float32(np.exp(state[region, WEIGHT]))
        if rule[JOINING] == POOLED:
            weight = np.float32(state[region, SIZE] / total)
            for patient in range(len(deficits)):
                deficits[patient] += weight * lost[patient]
        else:
            keep = np.float32(rule[JOINING] == ADDED)
            for patient in range(len(deficits)):
                own = weight * min(max((lost[patient] - low) * gain, zero), one)
                deficits[patient] = max(deficits[patient], keep * deficits[patient] + own)
    if rule[JOINING] == POOLED:
        for patient in range(len(deficits)):
            deficits[patient] = min(max((deficits[patient] - low) * gain, zero), one)


@njit(cache=True, nogil=True, fastmath=True)
def graded_likelihood(deficits: np.ndarray, scores: Scores) -> float:
    """The log Bayes factor of a linear model, averaged over whether volume has an effect."""
    total = shared = np.float32(0)
    for patient in range(len(deficits)):
        total += deficits[patient] * deficits[patient] * scores.precision[patient]
        shared += deficits[patient] * scores.score[patient]
    spread, beside, overlap, by_volume = 1.0001 * float(total) + 1e-9, 0.0, 0.0, 0.0
    for term in range(len(scores.terms)):
        row, along = scores.terms[term], np.float32(0)
        for patient in range(len(deficits)):
            along += deficits[patient] * row[patient]
        if term < scores.n_certain:
            spread -= float(along) ** 2
        else:
            beside += float(along) ** 2
            overlap += along * scores.along[term]
            by_volume += scores.along[term] ** 2
    # Keeping the sign counts against a region whose damage goes with better scores.
    whole, rest = float(shared), float(shared) - overlap
    alone, both = whole * abs(whole) / spread, by_volume + rest * abs(rest) / (spread - beside)
    power = (scores.n_certain - len(deficits)) / 2
    alone, both = (
        power * np.log(1 - EXPLAINABLE * min(alone, 1)),
        power * np.log(1 - EXPLAINABLE * min(both, 1)) + np.log(VOLUME_ODDS),
    )
    return max(alone, both) + np.log1p(np.exp(-abs(alone - both)))


@njit(cache=True, nogil=True, fastmath=True)
def find_spared(state: np.ndarray, scores: Scores, spared: np.ndarray) -> None:
    """Each patient's chance of no deficit, were all regions intact."""
    scale = np.sqrt(len(spared))
    for patient in range(len(spared)):
        odds = state[BASE, 1]
        for term in range(1, len(scores.terms)):
            odds += state[BASE, 1 + term] * scores.terms[term, patient] * scale
        spared[patient] = 1 / (1 + np.exp(odds))


@njit(cache=True, nogil=True, fastmath=True)
def yes_no_likelihood(
    deficits: np.ndarray, scores: Scores, spared: np.ndarray, top: float
) -> float:
    one, total = np.float32(1), 0.0
    for start in range(0, len(deficits), 64):
        product = 1.0  # logarithms are slow, so few are taken
        for patient in range(start, min(start + 64, len(deficits))):
            well = spared[patient] * (one - np.float32(top) * min(deficits[patient], one))
            ill = scores.score[patient]
            product *= max(float(ill + (one - 2 * ill) * well), 1e-4)
        total += np.log(product)
    return total
