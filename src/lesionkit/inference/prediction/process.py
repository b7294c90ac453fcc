"""The model: a weighted sum of kernels, with the weights that make the scores likeliest."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, optimize, special

from lesionkit.inference.machines.solver import centred
from lesionkit.inference.prediction.pairs import FOLDED, FOLDED_ROOTS, LOADS, ROOTS, Pairs

KERNELS = (
    "lesion volume",
    "covariates",
    "volume and covariates, curved",
    "lesion, linear",
    "lesion, curved",
    "lesion shape",
    "lesion in either hemisphere, curved",
    "lesion shape in either hemisphere",
)
COVERAGE = 0.9
UNUSUAL = 0.02  # the share of ordinary patients whose lesion is marked as unlike the others


@dataclass(frozen=True)
class Process:
    """All fields are arrays, so that a model is stored as plain data."""

    centres: np.ndarray  # of volume and covariates
    spreads: np.ndarray
    widths: np.ndarray  # of the curved lesion kernels
    weights: np.ndarray  # of the kernels
    shares: np.ndarray  # of the score's variance, for each kernel
    duals: np.ndarray
    mean: np.ndarray
    limits: np.ndarray  # a floor and a ceiling of the score, or infinite
    error_line: np.ndarray  # the usual size of error: slope and intercept on the prediction, floor
    error_ends: np.ndarray  # of the interval, in that size
    logistic: np.ndarray  # slope and intercept from a prediction to a probability
    least_likeness: np.ndarray

    @classmethod
    def fit(cls, pairs: Pairs, score: np.ndarray) -> Process:
        numbers, n = pairs.numbers[1], len(score)
        centres, spreads = (
            numbers.mean(axis=0),
            np.where(np.ptp(numbers, axis=0) > 0, numbers.std(axis=0), 1),
        )
        widths = np.array(
            [pairs.distances(view).mean() * 3 + 1e-12 for view in (ROOTS, FOLDED_ROOTS)]
        )
        kernels = _kernels(pairs, centres, spreads, widths)
        sizes = np.array([np.trace(centred(kernel)) / n for kernel in kernels])
        scales = 1 / np.where(sizes > 1e-9, sizes, np.inf)
        kernels *= scales[:, None, None]
        offsets = score - score.mean()
        shares = _likeliest(kernels, offsets / (offsets.std() or 1))
        inverse = _inverse(kernels, shares)[0]
        duals = inverse @ offsets
        errors = duals / np.diag(inverse)  # of each patient, were they left out
        held_out = score - errors

        line = np.polyfit(held_out, np.abs(errors), 1) if np.ptp(held_out) else np.zeros(2)
        line = np.append(line, np.abs(errors).mean() / 3 + 1e-12)
        ranked = np.sort(errors / _error_size(line, held_out))
        outside = max(int((n + 1) * (1 - COVERAGE) / 2 + 1e-9) - 1, 0)
        ends = np.array([score.min(), score.max()])
        likeness = (pairs.cosines(ROOTS) - 2 * np.eye(n)).max(axis=1)
        return cls(
            centres=centres,
            spreads=spreads,
            widths=widths,
            weights=shares[:-1] * scales,
            shares=shares[:-1] * (scales > 0) / (shares[:-1] @ (scales > 0) + shares[-1]),
            duals=duals,
            mean=np.array(score.mean() + duals.sum()),
            limits=np.where((score == ends[:, None]).sum(axis=1) > 2, ends, [-np.inf, np.inf]),
            error_line=line,
            error_ends=ranked[[outside, -1 - outside]],
            logistic=_logistic(held_out, score) if set(score) == {0, 1} else np.zeros(2),
            least_likeness=np.quantile(likeness, UNUSUAL),
        )

    def reordered(self, order: np.ndarray) -> Process:
        return replace(self, duals=self.duals[order])

    def interval(self, pairs: Pairs) -> np.ndarray:
        """Rows × (prediction, low end, high end)."""
        plain = self._plain(pairs)
        offsets = np.outer(_error_size(self.error_line, plain), [0, *self.error_ends])
        return (plain[:, None] + offsets).clip(*self.limits)

    def probability(self, pairs: Pairs) -> np.ndarray:
        return special.expit(np.polyval(self.logistic, self._plain(pairs)))

    def unusual(self, pairs: Pairs) -> np.ndarray:
        """For each row, what is unlike the training patients; else an empty text."""
        own, known = pairs.numbers
        beyond = (own < known.min(axis=0) - 1e-6) | (own > known.max(axis=0) + 1e-6)
        reasons = {
            "lesion unlike any in training": pairs.cosines(ROOTS).max(axis=1) < self.least_likeness,
            "volume outside the training range": beyond[:, 0],
            "covariate outside the training range": beyond[:, 2:].any(axis=1),
        }
        return np.select(list(reasons.values()), list(reasons), "")

    def _plain(self, pairs: Pairs) -> np.ndarray:
        kernels = _kernels(pairs, self.centres, self.spreads, self.widths)
        return self.mean + self.weights @ (kernels @ self.duals)


def _kernels(
    pairs: Pairs, centres: np.ndarray, spreads: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """In the order of KERNELS."""
    one, other = ((numbers - centres) / spreads for numbers in pairs.numbers)
    apart = (one**2).sum(axis=1)[:, None] + (other**2).sum(axis=1) - 2 * one @ other.T
    return np.array(
        [
            one[:, :2] @ other[:, :2].T,
            one[:, 2:] @ other[:, 2:].T,
            np.exp(-apart / (2 * one.shape[1])),
            pairs.products[LOADS],
            np.exp(-pairs.distances(ROOTS) / widths[0]),
            pairs.cosines(ROOTS),
            np.exp(-pairs.distances(FOLDED_ROOTS) / widths[1]),
            pairs.cosines(FOLDED),
        ]
    )


def _inverse(kernels: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, float]:
    """Of the scores' covariance, whose last share is noise; and its log determinant."""
    covariance = np.tensordot(shares[:-1], kernels, 1) + 1  # the 1 leaves the mean free
    covariance[np.diag_indices_from(covariance)] += shares[-1]
    factor = np.linalg.cholesky(covariance)
    half = linalg.lapack.dtrtri(factor.T)[0]
    return half @ half.T, 2 * np.log(np.diag(factor)).sum()


def _likeliest(kernels: np.ndarray, score: np.ndarray) -> np.ndarray:
    def surprise(logs: np.ndarray) -> tuple[float, np.ndarray]:
        inverse, log_determinant = _inverse(kernels, np.exp(logs))
        duals = inverse @ score
        inverse -= np.outer(duals, duals)
        slopes = np.append(np.tensordot(kernels, inverse, 2), np.trace(inverse))
        return score @ duals + log_determinant + len(score), np.exp(logs) * slopes

    start = np.log([0.5 / len(kernels)] * len(kernels) + [0.5])
    bounds = [(-9, 3)] * len(kernels) + [(-5, 1)]
    best = optimize.minimize(surprise, start, jac=True, bounds=bounds, options={"ftol": 1e-4})
    return np.exp(best.x)


def _error_size(line: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    return np.maximum(np.polyval(line[:2], predictions), line[2])


def _logistic(predictions: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    def surprise(line: np.ndarray) -> float:
        odds = np.polyval(line, predictions)
        # The small penalty keeps the slope finite when the classes separate.
        return np.sum(np.logaddexp(0, odds) - outcomes * odds) + line[0] ** 2 / 200

    return optimize.minimize(surprise, [4, -2], bounds=[(0, None), (None, None)]).x
