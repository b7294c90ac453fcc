"""Lesion–symptom mapping by support vector regression."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.engine.gram import gram
from lesionkit.errors import Problems
from lesionkit.inference import validation
from lesionkit.inference.design import residuals
from lesionkit.inference.machines.machine import Regression, scaled
from lesionkit.inference.machines.space import Space
from lesionkit.inference.machines.tuning import GAMMAS, regression_grid
from lesionkit.methods.common import machines
from lesionkit.methods.common.account import Account
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import run_mapping
from lesionkit.methods.common.plan import Plan, plan_mapping
from lesionkit.methods.common.study import Study
from lesionkit.methods.common.wording import p_words
from lesionkit.options.analyses import Svr
from lesionkit.page import Heatmap, Item, Page, Plot, Sheet
from lesionkit.result import Result

# Chosen by the recovery of planted regions: see docs/multivariate.md.
RELATIVE_GAMMA = 6.0  # times the median squared distance between lesions
RELATIVE_COST = 1.5  # in standard deviations of the score
LINEAR_COST = 0.2  # the same, times that distance
BEST_SHARE = 0.05  # of the voxels tested
NOT_NEEDED = (
    "The model predicts as well without the voxels that its map ranks highest. Its accuracy is "
    "thus no evidence for them; only the map's own test is."
)


def prepare(cohort: Cohort, options: Svr) -> Plan:
    problems = Problems()
    if options.tune and (options.cost or options.gamma):
        problems.append("--tune chooses C and γ. Drop it, or drop --cost and --gamma.")
    if options.gamma and options.kernel == "linear":
        problems.append("--gamma has no effect with --kernel linear. Drop one.")
    return plan_mapping(cohort, options, problems, adapt=machines.check_size)


@command(Svr)
def svr(cohort: Cohort, options: Svr) -> Result:
    """Map a deficit by one model of all voxels, and validate that model."""
    plan = prepare(cohort, options)
    plan.study.sample.announce()
    plan = plan.testable()
    study, (machine, gamma, grid) = plan.study, _chosen(plan.study, options)
    space, cost, training = machine.space, machine.cost, _folds(study)
    tables, items, how = {}, [], ""
    if grid is not None:
        tables["tuning"], items = grid, _heatmaps(grid)
        how = (
            " From a grid, they were the pair whose accuracy and reproducibility in 5 × 5-fold "
            "cross-validation lay nearest to 1 and 1 (grid of Wiesen et al., 2019)."
        )
    account = run_mapping(plan, machine)

    validating = time.perf_counter()
    table, predicted = _validate(account, machine, gamma, training)
    p, sentence = machines.model_p(plan, machine, validation.correlations)
    spent, (r, r2) = time.perf_counter() - validating, table.loc[0, ["r", "r2"]]
    alike = machines.univariate_correlation(machine)
    cautions = machines.verdict(plan, r2 > 0, p, alike)
    cautions += [machines.NO_GAIN] * bool(r2 > 0 and table.r[1] > r - machines.SLIGHT)
    cautions += [NOT_NEEDED] * bool(r2 > 0 and table.r[3] > r - machines.SLIGHT)
    if options.tune:
        cautions.append("C and γ were tuned on these patients, so r, R² and p flatter the model.")
    kernel = "linear kernel" if gamma is None else f"radial kernel with γ = {gamma:.3g}"
    methods = [
        f"The model had a {kernel}, C = {cost:.3g} and ε = {options.epsilon:g}, with the score "
        f"scaled to a largest size of 100.{how}",
        "Its dual weights were projected back onto the voxels as beta, which correlated "
        f"{alike:.2f} with the univariate map Xᵀy.",
        machines.UNIT_LENGTH,
        "Predictions were assessed by 5 × 5-fold cross-validation.",
        sentence,
    ]
    truth = scaled(study.design.score, space)
    shown: list[Item] = [
        Sheet(
            "Cross-validated accuracy. Volume enters by its root and logarithm (validation.tsv).",
            table,
        ),
        Plot(
            "Held-out predictions.", truth, predicted, ("deficit, as scaled", "predicted"), "points"
        ),
    ]
    finding = (
        f"The model's cross-validated r is {r:.2f} (R² = {r2:.2f}; "
        f"{p_words(p, machines.MODEL_SHUFFLES)}), and that of lesion volume alone {table.r[1]:.2f}."
    )
    more = Page("SVR map", finding, {"The model": shown + items}, cautions, methods)
    figures = {"cost": cost, "gamma": gamma, "cv_r": r, "cv_r2": r2, "model_p": p}
    account = replace(account, tables=account.tables | tables | {"validation": table})
    return account.result(more, univariate_r=alike, seconds={"validation": spent}, **figures)


def build_test(study: Study, options: Svr) -> Regression:
    return _chosen(study, options)[0]


def _chosen(study: Study, options: Svr) -> tuple[Regression, float | None, pd.DataFrame | None]:
    """The machine, its γ, and the grid if it was tuned."""
    space, grid = machines.space_of(study), None
    cost, gamma = settings(space, options)
    if options.tune:
        grid = tune(study, space, options, _folds(study))
        cost, gamma = grid.cost[grid.chosen].item(), grid.gamma[grid.chosen].item()
    return regression(study, space, options.epsilon, cost, gamma), gamma, grid


def _folds(study: Study) -> np.ndarray:
    rng = np.random.default_rng(study.options.seed)
    return validation.training_sets(np.zeros(len(study.sample)), rng)


def settings(space: Space, options: Svr) -> tuple[float, float | None]:
    """C, and γ unless the kernel is linear."""
    spread = float(scaled(space.design.score, space).std())
    if options.kernel == "linear":
        return options.cost or LINEAR_COST * spread / space.typical_distance, None
    return (
        options.cost or RELATIVE_COST * spread,
        options.gamma or RELATIVE_GAMMA / space.typical_distance,
    )


def regression(
    study: Study, space: Space, epsilon: float, cost: float, gamma: float | None
) -> Regression:
    return Regression(study.features, space, space.kernel(gamma), cost, epsilon)


def tune(study: Study, space: Space, options: Svr, training: np.ndarray) -> pd.DataFrame:
    lesions, voxels = study.sample.lesions, study.voxels
    overlaps = study.sample.cohort.remember(
        "tested gram", (lesions, voxels.tobytes()), lambda: gram(lesions, voxels, options.n_jobs)
    )
    totals = np.array([mask.at(voxels).sum(dtype=float) for mask in lesions.masks])
    # The grid is meant for lesions of unit norm.
    norm = np.mean(np.diag(space.overlaps) * space.scale[:, 0] ** 2).round(9)
    gammas = [None] if options.kernel == "linear" else [gamma / norm for gamma in GAMMAS]
    build = partial(regression, study, space, options.epsilon)
    products = overlaps - np.outer(totals, totals) / len(voxels)
    return regression_grid(build, gammas, products, training, options.n_jobs)


def _heatmaps(grid: pd.DataFrame) -> list[Item]:
    if grid.gamma.isna().all():
        return [Sheet("Tuning (tuning.tsv).", grid.drop(columns="gamma"))]
    grid = grid.rename(columns={"cost": "C", "gamma": "γ"})
    chosen = grid.C[grid.chosen].item(), grid.γ[grid.chosen].item()
    captions = {
        "accuracy": "Accuracy: the mean held-out r. The cross marks the choice (tuning.tsv).",
        "reproducibility": "Reproducibility: the mean correlation of the folds' beta maps.",
    }
    return [
        Heatmap(caption, grid.pivot(index="C", columns="γ", values=name), chosen)
        for name, caption in captions.items()
    ]


def _validate(
    account: Account, machine: Regression, gamma: float | None, training: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray]:
    """Accuracy of the model and of its rivals, and the model's held-out predictions."""
    study, space, features = account.plan.study, machine.space, machine.features
    design, lesions, truth = study.design, study.sample.lesions, scaled(study.design.score, space)
    scores = np.tile(design.score[:, None], validation.REPEATS)

    stats = account.evidence.observed[features.index]
    best = study.voxels[stats >= np.quantile(stats, 1 - BEST_SHARE)]
    kernel = space.kernel(gamma, space.overlaps - gram(lesions, best, study.options.n_jobs))
    without = Regression(features, space, kernel, machine.cost, machine.epsilon)

    voxel_of = np.empty(len(features), int)
    voxel_of[features.index] = study.voxels
    chosen = voxel_of[validation.best_features(features, design, truth, training)]
    damage = space.scale * np.array([mask.at(chosen) for mask in lesions.masks])
    damage = residuals(damage, design.lesion_basis)[:, None]

    volumes = validation.volume_terms(design.volumes)[..., None]
    predict = partial(Regression.cross_predicted, n_jobs=study.options.n_jobs)
    predictions = {
        "all voxels": predict(machine, scores, training),
        "lesion volume alone": validation.by_lines(volumes, truth, training),
        "the best single voxel of each training set": validation.by_lines(damage, truth, training),
        f"without the best {BEST_SHARE:.0%} of the voxels tested": predict(
            without, scores, training
        ),
    }
    rows = [{"model": name} | validation.accuracy(truth, own) for name, own in predictions.items()]
    return pd.DataFrame(rows), predictions["all voxels"].mean(axis=1)
