"""`svr` and `svm`, against scikit-learn on the explicit voxels."""

import numpy as np
import pytest
from conftest import at_tested, flat
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC, SVR
from test_engine import random_lesions
from test_permutations import left_over

import lesionkit as lk
from lesionkit.data.sample import choose_sample
from lesionkit.engine.gram import gram
from lesionkit.inference import validation
from lesionkit.simulation.scores import counts

BASE = {"score": "errors", "deficit": "high", "n_perm": 199}


def explicit(synthetic, control, covariates=()):
    """The lesions and the score, as the model should see them."""
    x, y = synthetic.dense, synthetic.table.errors.to_numpy()
    others = [synthetic.table[name] for name in covariates]
    if control == "dtlvc":
        x = x / np.linalg.norm(x, axis=1, keepdims=True)
    x = left_over(x, *others, *[synthetic.volumes] * (control == "both"))
    if covariates or control in ("both", "score"):
        y = left_over(y, *others, *[synthetic.volumes] * (control in ("both", "score")))
    return x, 100 * y / np.abs(y).max()


def assert_same_map(result, model, x):
    expected = (model.dual_coef_[0] @ x[model.support_])[flat(result.maps["mask"]) > 0]
    assert np.corrcoef(at_tested(result, "beta"), expected)[0, 1] > 0.9999
    assert np.abs(at_tested(result, "beta") - expected).max() < 0.01 * np.abs(expected).max()


@pytest.mark.parametrize("seed", range(6))
def test_gram_equals_the_matrix_product(seed):
    lesions, dense, voxels = random_lesions(seed, graded=seed % 2)
    assert np.allclose(gram(lesions), dense @ dense.T)
    assert np.allclose(gram(lesions, voxels), dense[:, voxels] @ dense[:, voxels].T)


@pytest.mark.parametrize("control", ["dtlvc", "both", "score", "none"])
@pytest.mark.parametrize(
    "options",
    [{}, {"cost": 30, "gamma": 4}, {"kernel": "linear"}, {"covariates": ["age"], "epsilon": 5}],
    ids=str,
)
def test_svr_beta_equals_scikit_learn(synthetic, cohort, control, options):
    result = lk.svr(cohort, volume_control=control, **BASE, **options)
    x, y = explicit(synthetic, control, options.get("covariates", ()))
    used = result.summary
    settings = {key: used["settings"][key] for key in ("kernel", "epsilon")}
    model = SVR(C=used["cost"], gamma=used["gamma"] or 1, tol=1e-5, **settings).fit(x, y)
    assert_same_map(result, model, x)


def test_svr_on_real_lesions_equals_scikit_learn(chronic):
    result = lk.svr(chronic, score="score", deficit="low", cost=30, gamma=4, n_perm=19)
    sample = choose_sample(chronic, ["score"])
    lesioned = sample.lesions.overlap[0]
    x = np.array([mask.at(lesioned) / np.float32(mask.load**0.5) for mask in sample.lesions.masks])
    y = -100 * sample.columns["score"] / sample.columns["score"].abs().max()
    model = SVR(C=30, kernel="precomputed").fit(np.exp(-8 * (1 - x @ x.T)), y)
    expected = np.float32(model.dual_coef_[0]) @ x[model.support_]
    tested = flat(result.maps["mask"])[lesioned] > 0
    assert np.corrcoef(at_tested(result, "beta"), expected[tested])[0, 1] > 0.9999
    assert result.summary["univariate_r"] > 0.97


@pytest.mark.parametrize("control", ["none", "both", "dtlvc"])
@pytest.mark.parametrize("cost", [None, 1e-3, 10])
def test_svm_beta_equals_scikit_learn(synthetic, cohort, control, cost):
    result = lk.svm(cohort, cutoff=11, cost=cost, volume_control=control, **BASE)
    x, impaired = explicit(synthetic, control)[0], synthetic.table.errors > 11
    model = SVC(C=result.summary["cost"], kernel="linear", class_weight="balanced", tol=1e-6)
    assert_same_map(result, model.fit(x, impaired), x)


def test_validation_equals_refitting_on_each_fold(synthetic, cohort):
    result, (x, y) = lk.svr(cohort, cost=40, gamma=2, **BASE), explicit(synthetic, "dtlvc")
    tested, stat = flat(result.maps["mask"]) > 0, flat(result.maps["stat"])
    rest = ~tested | (stat < np.quantile(stat[tested], 0.95))
    predicted = np.zeros((3, 70, 5))
    for lane, own in enumerate(validation.training_sets(np.zeros(70), np.random.default_rng(0)).T):
        for row, voxels in enumerate((x.any(axis=0), rest & x.any(axis=0))):
            model = SVR(C=40, gamma=2).fit(x[own][:, voxels], y[own])
            predicted[row, ~own, lane // 5] = model.predict(x[~own][:, voxels])
        some = x[:, tested][:, np.ptp(x[own][:, tested], axis=0) > 1e-9]
        fits = np.abs(validation.correlations(some[own], y[own, None]))
        best = max(
            some.T[fits > fits.max() - 1e-9], key=lambda v: (v > 0) @ np.sqrt(np.arange(2, 72))
        )
        predicted[2, ~own, lane // 5] = np.polyval(np.polyfit(best[own], y[own], 1), best[~own])
    for row, own in zip((0, 3, 2), predicted, strict=True):
        figures = result.tables["validation"].iloc[row]
        assert figures.r == pytest.approx(np.corrcoef(y, own.T)[0, 1:].mean(), abs=5e-3)
        assert figures.r2 == pytest.approx(1 - np.mean((own.T - y) ** 2) / y.var(), abs=5e-3)
    assert result.summary["seconds"]["validation"] > 0


def test_tuning_equals_refitting_and_follows_its_rule(run, files, synthetic, tmp_path):
    flags = ["--score", "errors", "--deficit", "high", "--n-perm", 99, "--tune"]
    assert run("svr", *files, *flags, "--out", tmp_path)[0] == 0
    result, (x, y) = lk.load_result(tmp_path), explicit(synthetic, "dtlvc")
    grid, tested = result.tables["tuning"], flat(result.maps["mask"])[x.any(axis=0)] > 0
    x, betas, accuracies = x[:, x.any(axis=0)], [], []
    for own in validation.training_sets(np.zeros(70), np.random.default_rng(0)).T:
        model = SVR(C=20, gamma=3).fit(x[own], y[own])
        betas.append((model.dual_coef_[0] @ model.support_vectors_)[tested])
        accuracies.append(np.corrcoef(model.predict(x[~own]), y[~own])[0, 1])
    row = grid.query("cost == 20 and gamma == 3").iloc[0]
    assert len(grid) == 135
    assert row.accuracy == pytest.approx(np.mean(accuracies), abs=2e-3)
    assert row.reproducibility == pytest.approx(
        np.corrcoef(betas)[np.triu_indices(25, 1)].mean(), abs=2e-3
    )
    distances = np.hypot(1 - grid.accuracy, 1 - grid.reproducibility)
    assert distances[grid.chosen].item() < distances.min() + 1e-4
    assert result.summary["cost"] == grid.cost[grid.chosen].item()


@pytest.mark.parametrize("correction", ["fwe", "stepdown", "cluster", "fdr"])
def test_svr_finds_a_planted_region(synthetic, cohort, correction):
    result = lk.svr(cohort, correction=correction, **BASE | {"n_perm": 1999})
    assert flat(result.maps["thresholded"])[synthetic.planted].any()
    assert result.summary["model_p"] < 0.01


def test_svm_finds_a_planted_region_in_unequal_classes(synthetic, tmp_path):
    impaired = synthetic.dense[:, synthetic.planted].mean(axis=1) > 0.9
    cohort = synthetic.cohort({"errors": np.where(impaired, "yes", "no")})
    result = lk.svm(cohort, top=20, volume_control="none", **BASE)
    assert impaired.mean() < 0.3
    assert min(result.summary[key] for key in ("sensitivity", "specificity", "auc")) > 0.75
    assert flat(result.maps["thresholded"])[synthetic.planted].any()
    top = at_tested(result, "top")
    assert np.array_equal(np.sort(top[top != 0]), np.sort(at_tested(result, "beta"))[-20:])
    assert "The search for C" in (result.save(tmp_path) / "report.html").read_text("utf-8")


@pytest.mark.parametrize("method", [lk.svr, lk.svm])
def test_under_the_null_little_is_found(synthetic, cohort, method):
    rng, found, good = np.random.default_rng(0), [], []
    for seed in range(30):
        y = counts(synthetic.volumes, rng)
        drawn = cohort.with_columns(y=dict(zip(synthetic.table.id, y, strict=True)))
        cutoff = np.median(y) if method is lk.svm else None
        summary = method(
            drawn, score="y", deficit="high", cutoff=cutoff, n_perm=99, seed=seed
        ).summary
        found.append(summary["n_significant"] > 0)
        good.append(summary["model_p"] <= 0.05)
    assert sum(found) <= 4
    assert sum(good) <= 4


def test_a_model_that_predicts_nothing_says_so(cohort):
    assert "predicts nothing" in lk.svr(cohort, **BASE | {"score": "noise"}).summary["cautions"][0]


def test_svr_does_not_depend_on_the_cores(cohort):
    one, two = (lk.svr(cohort, n_jobs=jobs, tune=True, **BASE) for jobs in (1, 2))
    assert np.array_equal(flat(one.maps["stat"]), flat(two.maps["stat"]))
    assert one.tables["validation"].equals(two.tables["validation"])


def test_auc_equals_scikit_learn():
    rng = np.random.default_rng(0)
    impaired, tied = rng.random(50) < 0.3, rng.integers(5, size=50)
    assert validation.auc(impaired[:, None], tied[:, None]) == pytest.approx(
        roc_auc_score(impaired, tied)
    )


@pytest.mark.parametrize(
    ("method", "options", "said"),
    [
        (lk.svr, {"tune": True, "cost": 3}, "--tune chooses"),
        (lk.svr, {"kernel": "linear", "gamma": 3}, "no effect"),
        (lk.svr, {"correction": "bonferroni"}, "--correction fwe"),
        (lk.svm, {}, "--cutoff"),
        (lk.svm, {"cutoff": 22}, "Cross-validation takes 5"),
        (lk.svm, {"cutoff": 9, "volume_control": "score"}, "no regression"),
    ],
)
def test_refused(cohort, method, options, said):
    with pytest.raises(lk.InputError, match=said):
        method(cohort, **BASE, **options)
