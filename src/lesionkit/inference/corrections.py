"""Corrections for testing many voxels. To add one, write a function and list it below."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from lesionkit.engine.clusters import Clusters
from lesionkit.engine.passes import lowered
from lesionkit.engine.reducers import Largest, StepDown
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.random_field import RandomField
from lesionkit.inference.tails import permutation_log_p


@dataclass(frozen=True)
class Corrected:
    log_p: np.ndarray  # natural log, for each voxel
    sentence: str  # for the methods paragraph
    threshold: float | None = None  # on the statistic
    p_threshold: float | None = None
    null: np.ndarray | None = None  # one number from each null map
    null_label: str = ""
    null_cut: float | None = None  # where the threshold lies among them, if not `threshold`


@dataclass(frozen=True)
class Correction:
    apply: Callable[[Evidence], Corrected]
    permutes: bool = False  # does it need null maps, whatever the p-values?
    parametric: bool = False  # does it cut far below what permutations resolve?
    spatial: bool = False  # does it only make sense for voxels?
    penalty: Callable[[int], float] = lambda n_voxels: 1  # no p above alpha / this can pass


def fwe(evidence: Evidence) -> Corrected:
    sentence = (
        "The family-wise error rate was held at {alpha} by the maximum statistic "
        "(Nichols & Holmes, 2002)."
    )
    return _against(evidence, evidence.maxima, sentence, "largest")


def stepdown(evidence: Evidence) -> Corrected:
    reducer = StepDown(evidence.observed)
    evidence.permute(reducer)
    counts = np.maximum.accumulate(reducer.counts[::-1])[::-1][reducer.ranks]
    log_p = permutation_log_p(counts, evidence.n_perm)
    single = fwe(evidence)
    # All voxels above the strongest one that fails have passed.
    failed = evidence.observed[~passes(log_p, evidence.options.alpha)]
    threshold = min(single.threshold or 0, float(evidence.test.to_stat(failed.max(initial=0))))
    return replace(
        single,
        log_p=log_p[evidence.features.index],
        threshold=threshold if len(failed) < len(log_p) else single.threshold,
        sentence="The family-wise error rate was held at {alpha} by the step-down maximum "
        "statistic (Holmes et al., 1996).",
    )


def continuous(evidence: Evidence) -> Corrected:
    v = evidence.options.v
    reducer = Largest(v, evidence.features.sizes)
    evidence.permute(reducer)
    sentence = (
        f"The chance of {v:,} or more false voxels was held at {{alpha}} by the continuous "
        f"family-wise correction with v = {v:,} (Mirman et al., 2018)."
    )
    return _against(evidence, reducer.null, sentence, f"voxel number {v:,} from the top:")


def cluster(evidence: Evidence) -> Corrected:
    options, test = evidence.options, evidence.test
    bar = test.from_z(-special.ndtri(options.cluster_p / (1 + options.two_sided)))
    threshold = float(test.to_stat(np.array(bar)))
    by_mass = options.cluster_stat == "mass"
    reducer = Clusters(
        evidence.features,
        evidence.lesions.grid,
        evidence.voxels,
        connectivity=options.connectivity,
        bar=bar,
        two_sided=options.two_sided,
        weigh=(lambda sizes: test.to_stat(sizes) - threshold) if by_mass else np.ones_like,
    )
    evidence.permute(signed=reducer)
    totals = reducer.of_voxels(evidence.signed)
    return Corrected(
        _log_p(totals, reducer.null),
        f"Clusters were formed from voxels with a statistic beyond {threshold:.2f} (nominal p < "
        f"{options.cluster_p:g}; {options.connectivity}-connectivity), and the family-wise error "
        f"rate over clusters was held at {{alpha}} by the largest cluster {options.cluster_stat} "
        "(Nichols & Holmes, 2002).",
        threshold=threshold,
        null=reducer.null,
        null_label="largest cluster mass" if by_mass else "largest cluster, in voxels",
        null_cut=critical(reducer.null, options.alpha),
    )


def fdr(evidence: Evidence, *, any_dependence: bool = False) -> Corrected:
    log_p, sizes = np.where(evidence.right_sign, evidence.log_p, 0), evidence.features.sizes
    order = np.argsort(log_p)
    tests = sizes.sum() * (_harmonic(sizes.sum()) if any_dependence else 1)
    ranks = np.cumsum(sizes[order])
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum.accumulate((log_p[order] + np.log(tests / ranks))[::-1])[::-1]
    found = sizes[passes(adjusted, evidence.options.alpha)].sum()
    source = "Benjamini & Yekutieli, 2001" if any_dependence else "Benjamini & Hochberg, 1995"
    return Corrected(
        np.minimum(adjusted, 0)[evidence.features.index],
        f"The false discovery rate was held at {{alpha}} ({source}).",
        p_threshold=float(evidence.options.alpha * max(found, 1) / tests),
    )


def bonferroni(evidence: Evidence) -> Corrected:
    tests = len(evidence.features.index)
    sentence = f"P-values were Bonferroni-corrected for {tests:,} tests, at {{alpha}}."
    return _divided(evidence, tests, sentence)


def patterns(evidence: Evidence) -> Corrected:
    tests = len(evidence.features)
    sentence = (
        f"P-values were Bonferroni-corrected for {tests:,} distinct lesion patterns, at {{alpha}} "
        "(Kimberg et al., 2007)."
    )
    return _divided(evidence, tests, sentence)


def rft(evidence: Evidence) -> Corrected:
    test, sides = evidence.test, 1 + evidence.options.two_sided
    field = RandomField(test, evidence.lesions, evidence.voxels, evidence.options.n_jobs)
    heights = evidence.sided(test.raw if np.isfinite(test.df) else test.z)
    widths = " × ".join(f"{width:.1f}" for width in field.fwhm * evidence.lesions.grid.zooms)
    cut = field.threshold(evidence.options.alpha / sides)
    return Corrected(
        np.minimum(field.log_p(heights) + np.log(sides), 0)[evidence.features.index],
        "The family-wise error rate was set to {alpha} by random field theory (Worsley et al., "
        f"1996), for an estimated smoothness of {widths} mm FWHM (Kiebel et al., 1999).",
        threshold=cut if np.isfinite(test.df) and np.isfinite(cut) else None,
        p_threshold=float(sides * special.stdtr(field.df, -cut)),
    )


def uncorrected(evidence: Evidence) -> Corrected:
    return _divided(evidence, 1, "The map was cut at p ≤ {alpha}, without correction.")


def passes(log_p: np.ndarray, alpha: float) -> np.ndarray:
    return log_p <= np.log(alpha) + 1e-12


def critical(null: np.ndarray, alpha: float) -> float:
    """The value that an observed one must exceed."""
    allowed = int(alpha * (len(null) + 1) + 1e-9) - 1
    return float(np.sort(null)[::-1][allowed]) if allowed >= 0 else np.inf


def _log_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    counts = len(null) - np.searchsorted(np.sort(null), lowered(observed))
    return permutation_log_p(counts, len(null))


def _against(evidence: Evidence, null: np.ndarray, sentence: str, which: str) -> Corrected:
    stats = evidence.test.to_stat(null)
    symbol = "standard score" if evidence.standardised else evidence.test.symbol
    return Corrected(
        _log_p(evidence.observed, null)[evidence.features.index],
        sentence,
        threshold=max(critical(stats, evidence.options.alpha), 0),
        null=stats,
        null_label=f"{which} {symbol}",
    )


def _divided(evidence: Evidence, tests: int, sentence: str) -> Corrected:
    log_p = np.minimum(evidence.log_p + np.log(tests), 0)[evidence.features.index]
    return Corrected(log_p, sentence, p_threshold=evidence.options.alpha / tests)


def _harmonic(n: int) -> float:
    return float(special.digamma(n + 1) + np.euler_gamma)


CORRECTIONS = {
    "fwe": Correction(fwe, permutes=True),
    "stepdown": Correction(stepdown, permutes=True),
    "continuous": Correction(continuous, permutes=True, spatial=True),
    "cluster": Correction(cluster, permutes=True, spatial=True),
    "fdr": Correction(fdr),
    "fdr-by": Correction(partial(fdr, any_dependence=True), penalty=_harmonic),
    "bonferroni": Correction(bonferroni, parametric=True),
    "patterns": Correction(patterns, parametric=True, spatial=True),
    "rft": Correction(rft, parametric=True, spatial=True),
    "none": Correction(uncorrected),
}
