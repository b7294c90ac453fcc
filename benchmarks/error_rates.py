"""How often each analysis finds something, on real lesions with simulated scores.

python benchmarks/error_rates.py [defaults] [toolbox] [power] [machines] [svr_defaults]
"""

from dataclasses import replace
from functools import partial

import numpy as np
from common import coarse, header, row, run_tables
from joblib import Parallel, delayed

import lesionkit as lk
from lesionkit.data.places import Place
from lesionkit.inference.design import residuals
from lesionkit.inference.machines.machine import Classifier, scaled
from lesionkit.inference.tests.table import TESTS
from lesionkit.methods import svm, svr, vlsm
from lesionkit.methods.common.machines import space_of
from lesionkit.methods.common.mapping import outline_mapping
from lesionkit.options.analyses import Svm, Svr, Vlsm
from lesionkit.simulation.scores import NULL_SCORES, counts, normal, skewed

METHODS = {"vlsm": (vlsm, Vlsm), "svr": (svr, Svr), "svm": (svm, Svm)}
BATCH = 25  # runs that share one sample of patients
PARAMETRIC = {"p_values": "parametric"}
UNCONTROLLED = PARAMETRIC | {"volume_control": "none"}
TOOLBOX = [
    *({"test": name} for name in TESTS),
    {"correction": "stepdown"},
    {"correction": "continuous", "v": 10},
    {"correction": "cluster"},
    {"correction": "cluster", "cluster_stat": "mass"},
    {"correction": "fdr", "n_perm": 1999},
    {"correction": "fdr-by", "n_perm": 9999},
    {"two_sided": True},
    {"volume_control": "score"},
    {"volume_control": "dtlvc"},
    {"shuffle": "free"},
    *(PARAMETRIC | {"correction": name} for name in ("bonferroni", "patterns", "rft", "fdr")),
    PARAMETRIC | {"test": "welch", "correction": "bonferroni"},
    *(
        UNCONTROLLED | {"test": name, "correction": "bonferroni"}
        for name in ("brunner-munzel", "liebermeister", "fisher", "chi2")
    ),
]


def planned(name, mm, size, settings, rng):
    """A sample of patients, ready for any score."""
    cohort, settings = coarse(name, mm), dict(settings)
    ids = rng.permutation(cohort.patients.id)[:size]
    cohort = cohort.with_columns(y=dict(zip(ids, np.arange(len(ids)) % 2, strict=True)))
    module, kind = METHODS[settings.pop("method", "vlsm")]
    options = kind(**{"score": "y", "deficit": "high", "n_perm": 199, "n_jobs": 1} | settings)
    return module.prepare(cohort, options)


def weighed(plan, score, seed, build=None):
    """What a command marks, without its checks. If it takes yes/no, a third are yes."""
    options = replace(plan.options, seed=seed)
    kind = Classifier if isinstance(options, Svm) else TESTS[getattr(options, "test", "t")]
    if kind.yes_no:
        score = (score > np.quantile(score, 2 / 3)).astype(float)
    study = replace(plan.study, options=options, design=replace(plan.study.design, score=score))
    shuffles = study.shuffles(regress=kind.regresses) if plan.shuffles else None
    build = build or METHODS[type(options).__name__.lower()][0].build_test
    plan = replace(plan, options=options, study=study, shuffles=shuffles)
    return outline_mapping(plan, build)


def significant(plan, score, seed):
    return weighed(plan, score, seed).found


def planted(study, rng):
    """A ball of 10 mm radius around an often lesioned voxel, and each patient's share of it."""
    points = study.grid.world(study.voxels)
    overlap = study.features.counts[study.features.index]
    centre = rng.choice(points[overlap >= np.quantile(overlap, 0.9)])
    inside = np.linalg.norm(points - centre, axis=1) <= 10
    return inside, Place("ball", study.voxels[inside]).damage(study.sample.lesions)


def batch(name, mm, size, settings, seed):
    """For each run: was anything found under each null, and was the planted ball?"""
    rng = np.random.default_rng(seed)
    plan = planned(name, mm, size, settings, rng)
    volumes, runs = plan.study.design.volumes, []
    for run in range(seed * BATCH, (seed + 1) * BATCH):
        found = [significant(plan, null(volumes, rng), run) for null in NULL_SCORES.values()]
        inside, lost = planted(plan.study, rng)
        base = counts(volumes, rng)
        hit = significant(plan, base + 3 * base.std() * lost, run)[inside].any()
        runs.append([*(one.sum() >= settings.get("v", 1) for one in found), hit])
    return runs


def rates(name, mm, size, settings, runs):
    jobs = (delayed(batch)(name, mm, size, settings, seed) for seed in range(runs // BATCH))
    return [f"{100 * rate:.1f}" for rate in np.vstack(Parallel(-1)(jobs)).mean(axis=0)]


def defaults():
    header("cohort", "patients", *NULL_SCORES, "planted")
    for name, whole in (("chronic131", 131), ("acute1449", 1449)):
        for size in (whole, 60):
            row(name, size, *rates(name, 4, size, {}, 1000))


def toolbox():
    for name, size in (("chronic131", 131), ("acute1449", 300)):
        header(f"{name}, {size} patients", *NULL_SCORES, "planted")
        for settings in TOOLBOX:
            shown = {key: value for key, value in settings.items() if key != "n_perm"}
            flags = (f"--{key.replace('_', '-')} {value}" for key, value in shown.items())
            row(f"`{' '.join(flags).removesuffix(' True')}`", *rates(name, 5, size, settings, 400))


def power_at_one_voxel(name, size, kind, aim, seed, runs=200):
    """For fresh null scores: the mean power that they predict, and how often vlsm detects."""
    rng = np.random.default_rng(seed)
    plan = planned(name, 5, size, {"n_perm": 499}, rng)
    study, design = plan.study, plan.study.design
    ids = study.sample.patients.id[study.sample.patients.included]
    place = rng.integers(len(study.voxels))
    scores = [kind(design.volumes, rng) for _ in range(runs)]
    scores = [score / residuals(score, design.score_basis).std(ddof=2) for score in scores]

    def predict(what, score, **options):
        cohort = study.sample.cohort.with_columns(y=dict(zip(ids, score, strict=True)))
        result = lk.power(cohort, score="y", deficit="high", n_perm=499, n_jobs=1, **options)
        return np.ravel(result.maps[what].dataobj, "F")[study.voxels[place]]

    effect = np.median([predict("detectable_effect", s, effect=1, power=aim) for s in scores[:5]])
    lost = Place("voxel", study.voxels[[place]]).damage(study.sample.lesions)
    found = [significant(plan, s + effect * lost, run)[place] for run, s in enumerate(scores)]
    return np.mean([predict("power", s, effect=effect) for s in scores[:20]]), np.mean(found)


def power():
    header("cohort", "patients", "scores", "predicted", "detected", "mean gap", "largest gap")
    for name, size in (("chronic131", 131), ("acute1449", 300)):
        for kind in (normal, skewed, counts):
            for aim in (0.3, 0.8):
                jobs = (delayed(power_at_one_voxel)(name, size, kind, aim, s) for s in range(6))
                predicted, detected = np.transpose(Parallel(-1)(jobs))
                gaps = np.abs(predicted - detected)
                figures = predicted.mean(), detected.mean(), gaps.mean(), gaps.max()
                row(name, size, kind.__name__, *(f"{x:.2f}" for x in figures))


def machines():
    header("method", "cohort", "patients", "runs", *NULL_SCORES, "planted")
    for label, settings, runs in (
        ("svr", {"method": "svr"}, 500),
        ("svr --tune", {"method": "svr", "tune": True}, 200),
        ("svm", {"method": "svm"}, 500),
    ):
        samples = [("chronic131", 131), ("chronic131", 60), ("acute1449", 300), ("acute1449", 60)]
        for name, size in samples if label == "svr" else samples[:1]:
            row(f"`{label}`", name, size, runs, *rates(name, 5, size, settings, runs))


def recovery(name, size, candidates, seed):
    """One or two planted balls: is any found, Dice, and how far off the strongest voxels lie."""
    rng, runs = np.random.default_rng(seed), []
    plan = planned(name, 5, size, {"method": "svr"}, rng)
    study = plan.study
    points, overlap = study.grid.world(study.voxels), study.features.counts[study.features.index]

    def build(gamma, cost, study, options):
        space = space_of(study)
        spread = scaled(study.design.score, space).std()
        return svr.regression(study, space, 0.1, cost * spread, gamma / space.typical_distance)

    for run in range(12):
        centres = rng.choice(points[overlap >= np.median(overlap)], 1 + run % 2)
        balls = [np.linalg.norm(points - centre, axis=1) <= 11 for centre in centres]
        lost = np.max([Place("", study.voxels[b]).damage(study.sample.lesions) for b in balls], 0)
        null, size = (counts, 2.5) if run % 4 < 2 else (normal, 1.8)
        base, inside = null(study.design.volumes, rng), np.any(balls, axis=0)
        runs.append([])
        for candidate in candidates:
            score = base + size * base.std() * lost
            outline = weighed(plan, score, run, partial(build, *candidate))
            found, stat = outline.found, outline.stat
            dice = 2 * (found & inside).sum() / (found.sum() + inside.sum())
            off = points[np.argsort(-stat)[: inside.sum()]].mean(axis=0) - points[inside].mean(
                axis=0
            )
            runs[-1].append([found[inside].any(), dice, np.linalg.norm(off)])
    return runs


def svr_defaults():
    candidates = [(gamma, cost) for gamma in (1, 2.5, 6, 10) for cost in (0.5, 1.5, 5)]
    means = [
        np.vstack(
            Parallel(-1)(delayed(recovery)(name, size, candidates, s) for s in range(10, 18))
        ).mean(0)
        for name, size in (("chronic131", 131), ("acute1449", 300))
    ]
    header("γ", "C", "chronic: found", "Dice", "mm off", "acute: found", "Dice", "mm off")
    for candidate, figures in zip(candidates, np.hstack(means), strict=True):
        row(*candidate, *(f"{x:.1f}" if x > 1 else f"{x:.2f}" for x in figures))


if __name__ == "__main__":
    run_tables(defaults, toolbox, power, machines, svr_defaults)
