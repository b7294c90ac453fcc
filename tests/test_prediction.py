import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.stats import bootstrap
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, DotProduct, WhiteKernel
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline

import lesionkit as lk
from lesionkit.inference import validation
from lesionkit.inference.prediction import process

OPTIONS = {"score": "errors", "covariates": ["age", "site"]}


@pytest.fixture(scope="module")
def fitted(cohort):
    return lk.predict_fit(cohort, **OPTIONS)


def test_kernel_weights_equal_scikit_learns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, 30))
    y = x @ rng.normal(size=30) / 8 + rng.normal(size=80) * 0.7
    kernel = ConstantKernel() * DotProduct(0, "fixed") + ConstantKernel(1, "fixed") + WhiteKernel()
    theirs = GaussianProcessRegressor(kernel).fit(x / 30**0.5, y)
    assert process._likeliest((x @ x.T / 30)[None], y) == pytest.approx(
        np.exp(theirs.kernel_.theta), rel=0.05
    )


def test_a_planted_region_predicts_better_than_volume(fitted):
    summary, table = fitted.summary, fitted.tables["predictions"]
    assert summary["cv_r"] == pytest.approx(table.observed.corr(table.predicted))
    assert summary["cv_r2"] == pytest.approx(r2_score(table.observed, table.predicted))
    assert summary["cv_r2"] > summary["baselines"]["lesion volume alone"]["r2"] + 0.1
    assert 0.8 < summary["coverage"] <= 1
    best = max(own["r2"] for own in summary["baselines"].values())
    assert summary["gain"] == pytest.approx(summary["cv_r2"] - best)
    assert 0 < summary["gain_low"] < summary["gain"] < summary["gain_high"]


@pytest.mark.parametrize("yes_no", [False, True])
def test_the_gain_equals_scipys_bootstrap(yes_no):
    rng, measure = np.random.default_rng(0), roc_auc_score if yes_no else r2_score
    truth = rng.normal(size=150)
    predicted = 0.5 * (truth[:, None] + rng.normal(size=(150, 3)) * [0.7, 1.2, 1.3])
    truth = 1.0 * (truth > 0) if yes_no else truth

    def gain(truth, ours, *others):
        return measure(truth, ours) - max(measure(truth, own) for own in others)

    columns = truth, *predicted.T
    theirs = bootstrap(columns, gain, paired=True, n_resamples=600, method="percentile", rng=1)
    ours = validation.gain(truth, predicted, rng, yes_no=yes_no)
    assert ours[0] == pytest.approx(gain(*columns))
    assert ours[1:] == pytest.approx(theirs.confidence_interval, abs=0.1 * np.ptp(ours[1:]))


@pytest.mark.parametrize("yes_no", [False, True])
def test_a_rival_that_is_worse_than_a_guess_adds_no_gain(yes_no):
    rng, measure = np.random.default_rng(0), roc_auc_score if yes_no else r2_score
    truth = 1.0 * (rng.random(50) > 0.5)
    predicted = np.column_stack([truth + rng.normal(0, 0.4, 50), 1 - truth])
    gain = validation.gain(truth, predicted, rng, yes_no=yes_no)[0]
    assert gain == pytest.approx(measure(truth, predicted[:, 0]) - 0.5 * yes_no)


def test_models_that_are_equally_good_seldom_show_a_gain():
    rng, found = np.random.default_rng(0), 0
    for _ in range(200):
        truth = rng.normal(size=80)
        predicted = 0.5 * (truth[:, None] + rng.normal(size=(80, 2)))
        found += validation.gain(truth, predicted, rng, yes_no=False)[1] > 0
    assert 0 < found <= 10


def test_a_held_out_prediction_does_not_see_its_own_score(synthetic, fitted):
    errors = synthetic.table.errors.copy()
    errors[errors.idxmax()] += 50  # the ranks, and so the folds, stay as they were
    changed = lk.predict_fit(synthetic.cohort({"errors": errors}), **OPTIONS).tables["predictions"]
    same = np.isclose(changed.predicted, fitted.tables["predictions"].predicted)
    assert same[errors.idxmax()]
    assert same.sum() < 15


def test_noise_is_not_predicted(cohort):
    summary = lk.predict_fit(cohort, score="noise").summary
    assert summary["cv_r"] < 0.2
    assert "predicts nothing" in summary["cautions"][0]


def test_a_stored_model_predicts_new_patients_on_any_grid(run, files, synthetic, tmp_path):
    flags = ["--score", "errors", "--covariate", "age", "--where", "noise > -0.5"]
    status, text = run("predict", "fit", *files, *flags, "--out", tmp_path / "fit")
    assert status == 0
    assert "holds each training patient's lesion" in text
    model = shutil.copytree(tmp_path / "fit/model", tmp_path / "shared")
    assert {path.name for path in model.iterdir()} == {"model.json", "arrays.npz"}
    assert "P0" not in (model / "model.json").read_text()
    assert all(array.dtype.kind == "f" for array in np.load(model / "arrays.npz").values())

    flags = ["--where", "noise <= -0.5", "--resample", 2, "--out", tmp_path / "new"]
    assert run("predict", "apply", model, *files, *flags)[0] == 0
    new, table = lk.load_result(tmp_path / "new").tables["predictions"], synthetic.table
    x, known = lk.lesion_matrix(synthetic.cohort(), ["age"]), (table.noise > -0.5).to_numpy()
    expected = lk.LesionRegressor().fit(x[known], table.errors[known]).predict_interval(x[~known])
    assert list(new.id) == list(table.id[~known])
    assert np.allclose(new[["predicted", "low", "high"]], expected, atol=0.01)
    assert np.corrcoef(new.predicted, table.errors[~known])[0, 1] > 0.6

    # Patients who were in training do not count towards the accuracy.
    summary = lk.predict_apply(model, synthetic.cohort()).summary
    errors = table.errors[~known]
    assert summary["n_checked"] == len(errors)
    assert summary["r"] == pytest.approx(np.corrcoef(expected[:, 0], errors)[0, 1], abs=1e-3)
    assert summary["mae"] == pytest.approx(np.abs(expected[:, 0] - errors).mean(), abs=0.01)
    spoilt = lk.predict_apply(model, synthetic.cohort({"errors": "many"})).summary
    assert ("r" in spoilt, "unfit to check" in spoilt["cautions"][-1]) == (False, True)


@pytest.mark.parametrize("options", [{"score": "errors", "cutoff": 11}, {"score": "aphasia"}])
def test_a_yes_no_model_is_checked_on_new_patients(synthetic, options):
    impaired = synthetic.table.errors > 11
    columns = {"aphasia": np.where(impaired, "yes", "no")}
    model = lk.predict_fit(synthetic.cohort(columns, slice(45)), **options)
    result = lk.predict_apply(model, synthetic.cohort(columns, slice(45, None)))
    chances = result.tables["predictions"].probability
    assert result.summary["auc"] == pytest.approx(roc_auc_score(impaired[45:], chances))


def test_a_lesion_unlike_the_training_ones_is_marked(synthetic, fitted):
    usual = synthetic.dense[np.argsort(synthetic.volumes)[50]]
    mirrored = usual.reshape(synthetic.grid.shape, order="F")[::-1].ravel(order="F")
    images = {"usual": synthetic.image(usual), "right": synthetic.image(mirrored)}
    table = pd.DataFrame({"id": ["usual", "right"], "age": 60, "site": "West"})
    result = lk.predict_apply(fitted, lk.load_cohort(images, table))
    marks = result.tables["predictions"].set_index("id").unusual
    assert marks.to_dict() == {"right": "lesion unlike any in training", "usual": ""}


@pytest.mark.parametrize(
    ("columns", "loading", "said"),
    [
        ({"site": "east"}, {}, "knows only"),
        ({"age": "old"}, {}, "needs numbers"),
        ({}, {"smooth": 8}, "--smooth"),
    ],
)
def test_patients_that_the_model_cannot_take(synthetic, fitted, columns, loading, said):
    with pytest.raises(lk.InputError, match=said):
        lk.predict_apply(fitted, synthetic.cohort(columns, **loading))


def test_a_damaged_or_later_model_is_refused(cohort, fitted, tmp_path):
    about = fitted.save(tmp_path, report=False) / "model/model.json"
    about.write_text(json.dumps(json.loads(about.read_text()) | {"format_version": 99}))
    with pytest.raises(lk.InputError, match="later lesionkit"):
        lk.predict_apply(tmp_path, cohort)
    about.write_bytes(fitted.extras["model/model.json"])
    (tmp_path / "model/arrays.npz").write_bytes(b"PK")
    with pytest.raises(lk.InputError, match="no whole model"):
        lk.predict_apply(tmp_path, cohort)


def test_yes_no_outcomes(synthetic, tmp_path):
    cohort = synthetic.cohort({"aphasia": np.where(synthetic.table.errors > 11, "yes", "no")})
    result = lk.predict_fit(cohort, score="aphasia")
    table = result.tables["predictions"]
    assert result.summary["cv_auc"] == pytest.approx(
        roc_auc_score(table.observed, table.probability)
    )
    assert result.summary["cv_auc"] > 0.85
    assert table.probability.mean() == pytest.approx(table.observed.mean(), abs=0.05)
    applied = lk.predict_apply(result.save(tmp_path), cohort)
    assert "probability of aphasia being “yes”" in applied.summary["finding"]


def test_estimators_work_in_scikit_learn(synthetic, cohort):
    x, y, folds = lk.lesion_matrix(cohort), synthetic.table.errors, KFold(3)
    assert cross_val_score(make_pipeline(lk.LesionRegressor()), x, y, cv=folds).mean() > 0.4
    labels = np.where(y > 11, "impaired", "spared")
    assert (
        cross_val_score(lk.LesionClassifier(), x, labels, cv=folds, scoring="roc_auc").mean() > 0.8
    )


def test_nihss_from_real_lesions_and_age(real_data):
    paths = real_data / "acute1449/lesions", real_data / "acute1449/participants.tsv"
    summary = lk.predict_fit(
        lk.load_cohort(*paths, missing="89+"), score="nihss", covariates="age"
    ).summary
    assert summary["cv_r"] >= 0.59
    assert summary["coverage"] == pytest.approx(0.9, abs=0.02)
