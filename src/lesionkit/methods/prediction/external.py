"""How well a stored model predicts new patients whose scores are known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.sample import Sample
from lesionkit.data.table import folded
from lesionkit.errors import InputError
from lesionkit.inference import validation
from lesionkit.inference.prediction.pairs import LOADS, Pairs

FEWEST_PATIENTS = 10
SAME_LESION = 1e-6  # squared distance, as a share of the lesion's own


@dataclass(frozen=True)
class Check:
    observed: np.ndarray
    new: np.ndarray  # who counts
    finding: str
    figures: dict[str, float]


def external_check(
    about: dict[str, Any], sample: Sample, predictions: pd.DataFrame, pairs: Pairs
) -> Check | None:
    """None if the table lacks the score, or too few new patients have one."""
    table = sample.cohort.table
    if table is None or folded(about["score"]) not in map(folded, table.columns):
        return None
    observed = _observed(table.values(about["score"], sample.rows), about)
    trained = pairs.distances(LOADS).min(axis=1) <= SAME_LESION * pairs.squares[0][LOADS]
    new = np.isfinite(observed) & ~trained
    if new.sum() < FEWEST_PATIENTS or np.ptp(observed[new]) == 0:
        return None
    truth, own = observed[new], predictions[new]
    if about["outcome"]:
        figures = {"auc": validation.auc(truth[:, None], own[["probability"]].to_numpy())[0]}
        words = f"the AUC is {figures['auc']:.2f}"
    else:
        figures = validation.accuracy(truth, own[["predicted"]].to_numpy())
        figures["mae"] = np.abs(own.predicted - truth).mean()
        figures["coverage"] = np.mean((own.low <= truth) & (truth <= own.high))
        words = (
            "r is {r:.2f}, the mean absolute error {mae:.3g}, and the intervals hold {coverage:.0%}"
        )
        words = words.format(**figures)
    finding = f"In the {new.sum():,} who have a score and were not in training, {words}."
    return Check(observed, new, finding, figures | {"n_checked": new.sum()})


def _observed(column: pd.Series, about: dict[str, Any]) -> np.ndarray:
    """As the model knows them: numbers, or 0 and 1. NaN where missing."""
    numeric, known = pd.api.types.is_float_dtype(column), column.dropna()
    if numeric and not about["outcome"]:
        return column.to_numpy()
    if numeric and about.get("cutoff") is not None:
        return np.where(column.isna(), np.nan, column > about["cutoff"])
    if set(known) <= set(levels := about.get("levels") or []):
        return column.map({level: place for place, level in enumerate(levels)}).to_numpy(float)
    raise InputError(f"Column {column.name!r} is not coded as the model's score was.")
