"""Where a cohort can detect an effect, by the t test with the family-wise correction."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lesionkit.data.cohort import Cohort
from lesionkit.data.places import Place
from lesionkit.engine.features import LANES
from lesionkit.engine.passes import run_pass
from lesionkit.engine.reducers import Fold, Maxima
from lesionkit.errors import InputError, Problems
from lesionkit.inference.corrections import critical
from lesionkit.inference.design import residuals
from lesionkit.inference.noncentral import patients_for, power_at, shift_for
from lesionkit.inference.tests.linear import Linear
from lesionkit.methods.common import wording
from lesionkit.methods.common.command import command
from lesionkit.methods.common.figures import cohort_figures
from lesionkit.methods.common.study import Study, plan_study
from lesionkit.options.analyses import Model, Power
from lesionkit.page import Histogram, Item, Layer, Page, Sections, Slices, Viewer
from lesionkit.result import Result

PROBES = 12
BEST_CASE = (
    "Scores were assumed to be normal, which is the best case. Skewed scores, such as NIHSS, raise "
    "the threshold and can cut the power to a fraction. Give --score to use your own."
)


def prepare(cohort: Cohort, options: Power) -> Study:
    return plan_study(cohort, options, Problems())


@command(Power)
def power(cohort: Cohort, options: Power) -> Result:
    """The maps `power`, `detectable_effect` and `patients_needed`."""
    study = prepare(cohort, options)
    study.sample.announce()
    study = study.testable()
    test, n, size = (
        Linear(study.features, study.design),
        len(study.sample),
        options.effect / options.sd,
    )
    null, sentence = _null_maxima(study, test)
    cut = critical(null, options.alpha)
    shown, unshown = _signal(study, test)
    raised = _threshold_with_effect(study, test, cut, shown) if np.isfinite(cut) else cut
    if not np.isfinite(raised):
        raise InputError(
            f"There are too few permutations for a threshold at alpha {options.alpha:g}. Raise "
            "--n-perm, add patients, or loosen --blocks or --shuffle."
        )
    shifts = size * shown / np.sqrt(1 + size**2 * unshown)
    needed = float(shift_for(options.power, raised, test.df))
    room = shown**2 - needed**2 * unshown
    powers = power_at(shifts, raised, test.df)
    detectable = options.sd * needed / np.sqrt(np.where(room > 0, room, np.nan))
    maps = {
        "power": study.image(powers),
        "detectable_effect": study.image(detectable),
        "patients_needed": study.image(patients_for(options.power, shifts, n, raised, test.df)),
    } | study.coverage()

    powers = powers[study.features.index]
    share = float(np.mean(powers >= options.power))
    effect = f"{size:.3g} standard deviation{'' if size == 1 else 's'}"
    if options.score is not None:
        left = residuals(study.design.score, study.design.score_basis)
        effect += (
            f" ({size * left.std(ddof=study.design.score_basis.shape[1]):.3g} in {options.score})"
        )
    finding = (
        f"With {n:,} patients, the threshold is t = {cut:.2f}. For an effect of {effect}, the "
        f"median power is {np.median(powers):.0%}. It reaches {options.power:.0%} in {share:.0%} "
        "of the voxels tested."
    )
    cautions = [BEST_CASE] * (options.score is None) + wording.study_cautions(study)
    if study.within_volume and options.volume_control in ("dtlvc", "none"):
        cautions.append(
            "With this volume control, a shuffle within volume leaves much of an effect in the "
            "null. At often lesioned voxels the true power can be 0.3 lower than mapped."
        )
    methods = [
        *study.sample.sentences(),
        wording.voxel_sentence(study),
        *wording.model_sentences(study, None),
        sentence,
        f"For a {options.sides} t test at a family-wise alpha of "
        f"{options.alpha:g}, the power to detect an effect of {effect} at each voxel came from the "
        "noncentral t distribution (Kimberg et al., 2007). A true effect also enters the "
        f"permutations, so the threshold of {cut:.2f} was taken as {raised:.2f}: its mean "
        f"when an effect just at the threshold was added at each of {PROBES} voxels in turn.",
    ]

    def sections() -> Sections:
        aim = f"{options.power:.0%} power"
        layers = {
            "The power at each voxel.": Layer(maps["power"], "power", "share"),
            f"The least effect that has {aim}.": Layer(
                maps["detectable_effect"], "effect, in the units of --effect", "amount"
            ),
            f"The patients needed for {aim}, with lesions like these.": Layer(
                maps["patients_needed"], "patients needed", "amount"
            ),
        }
        shown: list[Item] = [Slices(caption, layer) for caption, layer in layers.items()]
        shown.append(Viewer([*layers.values()]))
        shown.append(Histogram("The null distribution.", null, "largest t", {"threshold": cut}))
        shown.append(Histogram("The power of the voxels tested.", powers, "power"))
        return {"Power": shown, "The cohort": cohort_figures(study, maps)}

    figures = {
        "n_patients": n,
        "n_voxels": len(study.voxels),
        "n_patterns": len(study.features),
        "threshold": cut,
        "threshold_with_effect": raised,
        "df": test.df,
        "share_powered": share,
        "median_power": np.median(powers),
    }
    page = Page("Power of the cohort", finding, sections, cautions, methods)
    return Result(maps, {"patients": study.sample.patients}, figures, page)


def _null_maxima(study: Study, test: Linear) -> tuple[np.ndarray, str]:
    options = study.options

    def normal(start: int) -> np.ndarray:
        shape = len(study.sample), min(LANES, options.n_perm - start)
        return np.random.default_rng([options.seed, start]).normal(size=shape)

    if options.score is None:
        blocks = [partial(normal, start) for start in range(0, options.n_perm, LANES)]
        sentence = f"The null distribution came from {options.n_perm:,} simulated normal scores."
    else:
        shuffles = study.shuffles()
        blocks, sentence = shuffles.blocks, wording.shuffle_sentence(study, shuffles)  # type: ignore[assignment]
    return _maxima(test, blocks, options), sentence


def _threshold_with_effect(study: Study, test: Linear, cut: float, shown: np.ndarray) -> float:
    """An effect skews the scores, and partly survives a shuffle within volume."""
    options, design = study.options, study.design
    rng = np.random.default_rng([options.seed, options.n_perm])
    per_voxel = shown[study.features.index]
    # World coordinates break ties alike, however the grid is stored.
    ranked = np.lexsort([*study.grid.world(study.voxels).T, per_voxel.round(6)])
    probes = ranked[((np.arange(PROBES) + 0.5) / PROBES * len(ranked)).astype(int)]
    count = max(options.n_perm // PROBES, round(10 / options.alpha))
    blocks, ends = [], []
    for number, probe in enumerate(probes):
        score = design.score if options.score else rng.normal(size=len(design.score))
        effect = cut / max(per_voxel[probe], 0.1) * residuals(score, design.score_basis).std()
        score = score + effect * Place("", study.voxels[[probe]]).damage(study.sample.lesions)
        drawn = replace(options, n_perm=count, seed=number)
        shuffles = replace(study, options=drawn, design=replace(design, score=score)).shuffles()
        blocks += shuffles.blocks
        ends.append(shuffles.count)
    nulls = np.split(_maxima(test, blocks, options), np.cumsum(ends)[:-1])
    return float(np.mean([critical(null, options.alpha) for null in nulls]))


def _maxima(test: Linear, blocks: Sequence[Callable[[], np.ndarray]], options: Model) -> np.ndarray:
    maxima = Maxima()
    run_pass(test.tiles, blocks, [*[Fold()] * options.two_sided, maxima], options.n_jobs)
    return test.to_stat(maxima.null)


def _signal(study: Study, test: Linear) -> tuple[np.ndarray, np.ndarray]:
    """For an effect of 1: the noncentrality that the test sees, and the variance that it misses.

    The second is 0 unless lesions and score are adjusted differently.
    """
    design, features = study.design, study.features
    basis, scale = design.score_basis, design.lesion_scale
    plain, scaled = features.sums(basis), features.sums(scale * basis)
    shown = features.squares(scale)[:, 0] - np.einsum("ij,ij->i", plain, scaled)
    shown *= test.scales / np.sqrt(test.df)
    spread = features.squares(np.ones_like(scale))[:, 0] - np.einsum("ij,ij->i", plain, plain)
    return shown, np.maximum(spread - shown**2, 0) / test.df
