"""Spatial ICA of patients' maps: PCA, then Infomax from many starts."""

import warnings
from dataclasses import dataclass

import numpy as np
from picard import picard

from lesionkit.progress import progress

STARTS = 30
MOST_COMPONENTS = 30  # for the knee, which lies ever further out in larger cohorts
ROUGH_VOXELS = 2000  # each start finds its optimum on this many, which is then refined on all
HEAD_START = 10  # cheap steps of FastICA, which halve those of Infomax
LEAST_CURVATURE = 0.1  # with picard's 0.01, most steps overshoot and are tried again
SAME_OPTIMUM = 0.01  # cross-ISI


@dataclass(frozen=True)
class Components:
    maps: np.ndarray  # components × voxels, as z scores, the one of most variance first
    shares: np.ndarray  # of the variance, for each
    explained: np.ndarray  # cumulative, for each order of the PCA
    cross_isi: float  # of the chosen run with the others; 0 if all agree


class Logistic:
    """The sources' density in Infomax, as picard takes it. Single precision is much faster."""

    def log_lik(self, sources: np.ndarray) -> np.ndarray:
        sizes = np.abs(sources)
        return sizes + 2 * np.log(1 + np.exp(-sizes.astype(np.float32)))

    def score_and_der(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = np.tanh(sources.astype(np.float32) / 2)
        return scores, (1 - scores * scores) / 2


def decompose(rows: np.ndarray, order: int | None, seed: int, *, quiet: bool = True) -> Components:
    """`rows` is patients × voxels, each with mean 0 and variance 1."""
    strengths, axes = np.linalg.eigh((rows @ rows.T).astype(float) / rows.shape[1])
    strengths, axes = strengths[::-1].clip(0), axes[:, ::-1]
    explained = np.cumsum(strengths) / strengths.sum()
    rank = np.count_nonzero(strengths > 1e-5 * strengths[0])
    order = min(order or knee(explained), int(rank))
    axes = axes[:, :order] * np.sign(np.sum(axes[:, :order] ** 3, axis=0))
    white = (axes / np.sqrt(strengths[:order])).T.astype(np.float32) @ rows
    unmixing, disagreement = _most_consistent(white, np.random.default_rng(seed), quiet)
    unmixing /= np.linalg.norm(unmixing, axis=1, keepdims=True)
    maps = unmixing.astype(np.float32) @ white
    maps *= np.where((maps * maps * maps).sum(axis=1, keepdims=True) < 0, -1, 1)
    shares = strengths[:order] @ np.linalg.inv(unmixing) ** 2
    ranked = np.argsort(-shares)
    return Components(
        maps[ranked], shares[ranked] / shares.sum() * explained[order - 1], explained, disagreement
    )


def knee(explained: np.ndarray) -> int:
    """The order at which the curve lies farthest above its chord."""
    above = explained - np.linspace(explained[0], explained[-1], len(explained))
    return int(np.clip(np.argmax(above) + 1, 2, MOST_COMPONENTS))


def isi(mixed: np.ndarray) -> np.ndarray:
    """Inter-symbol interference of stacked matrices: 0 for a scaled permutation, and at most 1."""
    sizes, order = np.abs(mixed), mixed.shape[-1]
    excess = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum(-1) for axis in (-1, -2))
    return np.asarray(excess) / max(2 * order * (order - 1), 1)


def _most_consistent(
    white: np.ndarray, rng: np.random.Generator, quiet: bool
) -> tuple[np.ndarray, float]:
    order, n_voxels = white.shape
    count = min(max(ROUGH_VOXELS, 10 * order**2), n_voxels)
    some = white[:, rng.choice(n_voxels, count, replace=False)]
    optima: list[tuple[np.ndarray, np.ndarray]] = []  # the rough one's inverse, and the refined one
    runs = []
    starts = np.linalg.qr(rng.normal(size=(STARTS, order, order)))[0]
    for start in starts if quiet else progress(starts, STARTS, "ICA"):
        rough = _infomax(some, start, tol=1e-3, fastica_it=HEAD_START)
        known = [fine for inverse, fine in optima if isi(rough @ inverse) < SAME_OPTIMUM]
        if not known:
            optima.append((np.linalg.inv(rough), _infomax(white, rough, tol=1e-4)))
        runs.append(known[0] if known else optima[-1][1])
    cross = isi(np.array(runs)[:, None] @ np.linalg.inv(runs)).sum(axis=1) / (STARTS - 1)
    return runs[int(cross.argmin())].copy(), float(cross.min())


def _infomax(white: np.ndarray, start: np.ndarray, **settings: float) -> np.ndarray:
    # A run that stalls is simply less consistent with the others.
    warnings.filterwarnings("ignore", "Picard did not converge")
    plain = dict.fromkeys(("ortho", "extended", "whiten", "centering", "check_fun"), False)
    return picard(white, Logistic(), w_init=start, lambda_min=LEAST_CURVATURE, **plain, **settings)[
        1
    ]
