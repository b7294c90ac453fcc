"""Whether a cohort can tell two places apart, and which of two the scores favour."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lesionkit.data.atlas import load_atlases
from lesionkit.data.cohort import Cohort
from lesionkit.data.places import Place, find_place
from lesionkit.engine.features import Features
from lesionkit.engine.loads import Loads
from lesionkit.errors import InputError, Problems
from lesionkit.inference.design import Design, basis_of, residuals
from lesionkit.inference.effects import mean_difference
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.noncentral import power_at
from lesionkit.inference.tails import t_threshold
from lesionkit.inference.tests.linear import Linear
from lesionkit.methods.common import wording
from lesionkit.methods.common.command import command
from lesionkit.methods.common.figures import cohort_figures
from lesionkit.methods.common.study import Study, plan_study
from lesionkit.methods.common.variables import explained
from lesionkit.options.analyses import Discriminate, Mapping
from lesionkit.page import Item, Layer, Page, Sections, Sheet, Slices, Viewer
from lesionkit.result import Result


def prepare(cohort: Cohort, options: Discriminate) -> tuple[Study, list[Place], list[np.ndarray]]:
    problems, places = Problems(), []
    with problems.collect():
        atlases = load_atlases(options.atlas, options, cohort.grid)
        for given in (options.at, *[options.versus] * bool(options.versus)):
            with problems.collect():
                places.append(find_place(given, atlases, cohort.grid))
    if options.volume_control in ("score", "dtlvc"):
        problems.append("Places are compared in one model: give --volume-control both or none.")
    study = plan_study(cohort, options, problems)
    loads = [place.damage(study.sample.lesions) for place in places]
    for place, load in zip(places, loads, strict=True):
        damaged = np.count_nonzero(load)
        if min(damaged, np.count_nonzero(load < 1)) < study.min_overlap:
            problems.append(
                f"The place {place.name} is damaged in {damaged:,} of {len(load):,} patients. "
                f"It takes {study.min_overlap} damaged and as many spared (--min-overlap)."
            )
        elif explained(load, study.design.lesion_basis):
            problems.append(f"Damage to {place.name} follows from the covariates. Drop them.")
    problems.raise_any()
    if len(loads) == 2 and explained(loads[0], basis_of(study.design.lesion_basis, loads[1])):
        raise InputError(
            "The two places are damaged alike in every patient: nothing tells them apart."
        )
    return study, places, loads


@command(Discriminate)
def discriminate(cohort: Cohort, options: Discriminate) -> Result:
    """The maps `correlation` and `power`; with a score and `versus`, the table `model`."""
    study, places, loads = prepare(cohort, options)
    study.sample.announce()
    study, first = study.testable(), places[0]
    correlations, powers = _against(study.features, study.design, loads[0], options)
    maps = {
        "correlation": study.image(correlations, "correlation", (len(study.sample) - 2,)),
        "power": study.image(powers),
        "seed": study.grid.image(first.voxels, 1),
    } | study.coverage()
    tables = {"patients": study.sample.patients}
    weak = np.count_nonzero(powers[study.features.index] < 0.8) * study.grid.voxel_mm3
    effect = f"an effect of {options.effect / options.sd:.3g} SD at {first.name}"
    finding = (
        f"For {effect}, {weak:,.0f} mm³ ({weak / study.grid.voxel_mm3 / len(study.voxels):.0%} of "
        "the voxels tested) cannot be told from that place with 80% power."
    )
    figures: dict = {
        "n_patients": len(study.sample),
        "n_voxels": len(study.voxels),
        "confusable_mm3": weak,
    }
    methods = [
        *study.sample.sentences(),
        wording.voxel_sentence(study),
        f"We correlated damage at each with damage to {first.name} (Kimberg et al., 2007).",
        f"For {effect} alone, we took the power to show, in one linear model, that its effect "
        f"exceeds the voxel's ({options.sides}, alpha "
        f"{options.alpha:g} for a single comparison, normal scores).",
        *wording.model_sentences(study, None),
    ]
    if len(places) == 2:
        pair = _against(Loads.of_matrix(loads[1][:, None]), study.design, loads[0], options)
        figures |= {"correlation": pair[0][0], "power": pair[1][0]}
        finding = (
            f"Damage to {first.name} and to {places[1].name} correlates {pair[0][0]:.2f}. For "
            f"{effect}, the power to tell them apart is {pair[1][0]:.0%}."
        )
    if len(places) == 2 and options.score is not None:
        model = tables["model"] = _one_model(study, [place.name for place in places], *loads)
        contrast = model.iloc[2]
        verdict = "The scores do not tell them apart"
        if contrast.p <= options.alpha:
            verdict = f"Damage to {places[int(contrast.t < 0)].name} goes more with {study.worse}"
        finding += f" {verdict} (t = {contrast.t:.2f}, p = {contrast.p:.2g})."
        methods.append(
            f"We related {study.worse} to damage at both places and their product, in one linear "
            "model. Each term, and the difference of the two places, was tested two-sided by "
            "permutation, with the other terms as covariates."
        )
        methods.append(wording.shuffle_sentence(study, study.shuffles()))
    cautions = wording.study_cautions(study)

    def sections() -> Sections:
        both = Layer(maps["correlation"], "correlation"), Layer(maps["power"], "power", "share")
        shown: list[Item] = [
            Slices(f"How damage correlates with damage to {first.name}.", both[0], maps["seed"]),
            Slices(f"The power to tell each voxel from {first.name}.", both[1], maps["seed"]),
            Viewer(both),
        ]
        caption = "Effects on the deficit in the score's units, with 95% intervals (model.tsv)."
        return {
            "The two places": [Sheet(caption, tables["model"])] if "model" in tables else [],
            "What is damaged together": shown,
            "The cohort": cohort_figures(study, maps),
        }

    page = Page(f"Telling {first.name} from other places", finding, sections, cautions, methods)
    return Result(maps, tables, figures, page)


def _against(
    features: Features, design: Design, seed: np.ndarray, options: Discriminate
) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's correlation with the seed, and the power of the contrast seed − feature."""
    centred, own = seed - seed.mean(), residuals(seed, design.lesion_basis)
    plain, product = features.sums(np.column_stack([centred, own])).T
    unadjusted = replace(design, covariates=design.covariates[:, :0], volume_control="none")
    correlations = plain / np.sqrt(unadjusted.lesion_spread(features) * (centred @ centred))
    spread, df = design.lesion_spread(features), design.df - 1
    determinant = np.maximum(spread * (own @ own) - product**2, 0)
    precision = determinant / np.maximum(spread + own @ own + 2 * product, 1e-12)
    cut = t_threshold(options.alpha / (1 + options.two_sided), df)
    shifts = options.effect / options.sd * np.sqrt(precision)
    return correlations.clip(-1, 1), power_at(shifts, cut, df)


def _one_model(study: Study, names: list[str], a: np.ndarray, b: np.ndarray) -> pd.DataFrame:
    """score ~ a + b + a·b. The difference is a's coefficient beside a + b."""
    has_product = not explained(a * b, basis_of(study.design.lesion_basis, a, b))
    product = [a * b] * has_product
    terms = {
        f"{names[0]}, if the other is spared": (a, [b, *product]),
        f"{names[1]}, if the other is spared": (b, [a, *product]),
        "difference": (a, [a + b, *product]),
    } | ({"interaction": (a * b, [a, b])} if has_product else {})
    rows, sides = [], Mapping(two_sided=True, n_jobs=study.options.n_jobs)
    for term, (tested, others) in terms.items():
        design = replace(
            study.design, covariates=np.column_stack([study.design.covariates, *others])
        )
        test = Linear(Loads.of_matrix(tested[:, None]), design)
        shuffles = replace(study, design=design).shuffles()
        evidence = Evidence(test, shuffles, False, study.sample.lesions, study.voxels, sides)
        effects = np.ravel(mean_difference(test.features, design, 1))
        rows.append((term, *effects, test.raw[0], np.exp(evidence.log_p[0])))
    return pd.DataFrame(rows, columns=["term", "effect", "effect_low", "effect_high", "t", "p"])
