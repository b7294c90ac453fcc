"""The linear model around a test: what is regressed out of the score, and out of the lesions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lesionkit.engine.features import Features

COLLINEAR = 1e-9  # share of a column's variance below which nothing of its own is left


def basis_of(*columns: np.ndarray) -> np.ndarray:
    """Orthonormal columns that span a constant and the given ones."""
    matrix = np.column_stack(columns)
    matrix = matrix[:, np.ptp(matrix, axis=0) > 0]
    matrix = np.column_stack([np.ones(len(matrix)), (matrix - matrix.mean(0)) / matrix.std(0)])
    vectors, strengths, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, strengths**2 > COLLINEAR * len(matrix)]


def residuals(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return values - basis @ (basis.T @ values)


def unit_columns(values: np.ndarray) -> np.ndarray:
    return values / np.maximum(np.linalg.norm(values, axis=0), 1e-300)


@dataclass(frozen=True)
class Design:
    """Scores are turned so that higher is worse. Volumes are in voxels."""

    score: np.ndarray
    covariates: np.ndarray  # patients × columns
    volumes: np.ndarray
    volume_control: str  # as the option, or "lesions" where the score cannot be regressed

    @cached_property
    def score_basis(self) -> np.ndarray:
        return self._basis(self.volume_control in ("both", "score"))

    @cached_property
    def lesion_basis(self) -> np.ndarray:
        return self._basis(self.volume_control in ("both", "lesions"))

    @cached_property
    def curved_basis(self) -> np.ndarray:
        """Scores saturate with volume, which a straight line would not follow."""
        return basis_of(self.covariates, self.volumes, np.sqrt(self.volumes), np.log(self.volumes))

    @cached_property
    def lesion_scale(self) -> np.ndarray:
        """What each patient's lesion is multiplied by, as a column."""
        return self.volumes[:, None] ** (-0.5 if self.volume_control == "dtlvc" else 0)

    @property
    def df(self) -> int:
        return len(self.score) - self.lesion_basis.shape[1] - 1

    def lesion_spread(self, features: Features) -> np.ndarray:
        """Each feature's sum of squares after the regression; 0 if that explains it wholly."""
        total = features.squares(self.lesion_scale**2)[:, 0]
        left = total.copy()
        # A few columns at a time, so that many sites do not multiply the memory.
        for start in range(0, self.lesion_basis.shape[1], 8):
            sums = features.sums(self.lesion_scale * self.lesion_basis[:, start : start + 8])
            left -= np.einsum("ij,ij->i", sums, sums)
        return np.where(left > 1e-7 * total, left, 0)

    def _basis(self, with_volume: bool) -> np.ndarray:
        return basis_of(self.covariates, *[self.volumes] * with_volume)
