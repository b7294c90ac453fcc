"""How well maps, and their correlations with a score, agree."""

import numpy as np
import pandas as pd
from scipy import special

from lesionkit.inference.design import unit_columns


def dice(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Between each row of one yes/no matrix and each row of another."""
    shared = ones.astype(float) @ others.T
    return 2 * shared / np.maximum(ones.sum(axis=1)[:, None] + others.sum(axis=1), 1)


def pearson(ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The same for real values. A constant row gives 0."""
    one, other = (unit_columns(x.T - x.mean(axis=1, dtype=float)) for x in (ones, others))
    return one.T @ other


def correlation_gap(score: np.ndarray, one: np.ndarray, other: np.ndarray) -> tuple[float, float]:
    """r(score, one) − r(score, other), and its two-sided p by the jackknife.

    Williams's test would need normal values, which damage scores are not.
    """
    n, y = len(score), score - score.mean()

    def without_each(x: np.ndarray) -> np.ndarray:
        x = x - x.mean()
        xy, xx, yy = (a @ b - a * b * n / (n - 1) for a, b in ((x, y), (x, x), (y, y)))
        return xy / np.sqrt(np.maximum(xx * yy, 1e-300))

    gap = float(np.subtract(*pearson(score[None], np.array([one, other]))[0]))
    error = np.sqrt((n - 1) * (without_each(one) - without_each(other)).var())
    return gap, float(2 * special.stdtr(n - 3, -abs(gap) / max(error, 1e-12)))


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    ranks = pd.DataFrame({"one": one, "other": other}).rank()
    return float(ranks.corr().iloc[0, 1])
