"""Random field theory: smoothness by Kiebel et al. (1999), p-values by Worsley et al. (1996)."""

import itertools

import numpy as np
from scipy import special

from lesionkit.data.lesions import Lesions
from lesionkit.inference.design import basis_of
from lesionkit.inference.tests.base import Test
from lesionkit.parallel import in_threads

ROUGHNESS = 4 * np.log(2)  # the variance of the derivative of a field of unit FWHM


class RandomField:
    def __init__(
        self, test: Test, lesions: Lesions, voxels: np.ndarray, n_jobs: int | None = None
    ) -> None:
        self.df = min(test.df, 1e7)
        inside = np.zeros(lesions.grid.size, bool)
        inside[voxels] = True
        inside = inside.reshape(lesions.grid.shape, order="F")
        self.fwhm = _smoothness(test, lesions, voxels, inside, n_jobs)
        self.resels = _resels(inside, self.fwhm)

    def log_p(self, heights: np.ndarray) -> np.ndarray:
        """log of the chance that the field's maximum passes each height."""
        knots = np.sinh(np.linspace(0, np.arcsinh(max(heights.max(), 1)), 4000))
        return np.interp(heights, knots, self._falling(knots))

    def threshold(self, alpha: float) -> float:
        knots = np.geomspace(0.5, 1000, 8000)
        return float(np.interp(-np.log(alpha), -self._falling(knots), knots, right=np.inf))

    def _falling(self, t: np.ndarray) -> np.ndarray:
        """The expected Euler characteristic, which is a p-value only above its last peak."""
        df = self.df
        log_decay = -(df - 1) / 2 * np.log1p(t**2 / df)
        gammas = np.exp(special.gammaln((df + 1) / 2) - special.gammaln(df / 2)) / np.sqrt(df / 2)
        step = np.sqrt(ROUGHNESS / (2 * np.pi))
        shapes = step + 0 * t, step**2 * gammas * t, step**3 * ((df - 1) / df * t**2 - 1)
        euler = self.resels[1:] @ np.array(shapes) / np.sqrt(2 * np.pi)
        euler += self.resels[0] * special.stdtr(df, -t) * np.exp(np.minimum(-log_decay, 700))
        logs = np.log(np.maximum(euler, 1e-300)) + log_decay
        return np.minimum(np.maximum.accumulate(logs[::-1])[::-1], 0)


def _smoothness(
    test: Test, lesions: Lesions, voxels: np.ndarray, inside: np.ndarray, n_jobs: int | None
) -> np.ndarray:
    """FWHM in voxels along each axis, from the lesions' residuals, each voxel's at unit length."""
    design, features = test.design, test.features
    basis = basis_of(design.lesion_basis[:, 1:], design.score)
    fitted = features.sums(design.lesion_scale * basis)
    weights = design.lesion_scale**2
    total = features.squares(weights)[:, 0]
    left = np.maximum(total - np.einsum("ij,ij->i", fitted, fitted), 1e-9 * total)
    ranks, indices = lesions.ranks(voxels), lesions.grid.indices(voxels)
    df = len(basis) - basis.shape[1]

    def fwhm(axis: int) -> float:
        stride = lesions.grid.strides[axis]
        paired = inside.ravel(order="F").take(voxels + stride, mode="clip")
        paired &= indices[:, axis] < inside.shape[axis] - 1
        if not paired.any():
            return 1.0
        one, two = features.index[paired], features.index[ranks[voxels[paired] + stride]]
        apart = lesions.distances(ranks, stride, weights[:, 0])[paired]
        product = (total[one] + total[two] - apart) / 2
        product -= sum(column[one] * column[two] for column in fitted.T)
        variance = 2 * np.mean(1 - product / np.sqrt(left[one] * left[two]))
        return np.sqrt(ROUGHNESS / max(variance * (df - 2) / max(df - 1, 1), 1e-6))

    return np.array(list(in_threads(fwhm, range(3), n_jobs, "Smoothness")))


def _resels(inside: np.ndarray, fwhm: np.ndarray) -> np.ndarray:
    """The region's Euler characteristic, diameter, half-surface and volume, in units of FWHM."""
    subsets = [set(axes) for size in range(4) for axes in itertools.combinations(range(3), size)]
    resels = np.zeros(4)
    for spanned in subsets:
        cells = inside
        for axis in spanned:
            rows = np.moveaxis(cells, axis, 0)
            cells = np.moveaxis(rows[1:] & rows[:-1], 0, axis)
        count = np.count_nonzero(cells)
        for axes in filter(spanned.issuperset, subsets):
            sign = (-1) ** len(spanned - axes)
            resels[len(axes)] += sign * count / np.prod(fwhm[list(axes)])
    return resels
