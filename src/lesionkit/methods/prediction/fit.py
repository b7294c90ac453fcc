"""Fits a predictor of a score, and measures it on patients whom it has not seen."""

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.sample import Sample, choose_sample
from lesionkit.errors import InputError, Problems, joined, listing
from lesionkit.inference import validation
from lesionkit.inference.prediction.pairs import CELL_MM, CELLS, Pairs
from lesionkit.inference.prediction.process import COVERAGE, KERNELS, Process
from lesionkit.methods.common.command import command
from lesionkit.methods.common.variables import YES, covariate_matrix
from lesionkit.methods.prediction.stored_model import (
    CHANGES,
    Coding,
    StoredModel,
    patient_rows,
    predictions,
)
from lesionkit.options.analyses import PredictFit
from lesionkit.page import Item, Page, Plot, Sheet
from lesionkit.parallel import in_threads
from lesionkit.result import Result

FOLDS = 10
FEWEST_PATIENTS, MOST_PATIENTS, FEWEST_IN_CLASS = 20, 5_000, 5
HOLDS_LESIONS = (
    f"The folder model/ holds each training patient's lesion in {CELL_MM} mm cells, and their "
    "covariates, without ids. Their scores can be worked out from it. Share it only where you may "
    "share such data."
)


def prepare(cohort: Cohort, options: PredictFit) -> tuple[Sample, np.ndarray, str | None]:
    """The patients, their scores, and for a yes/no score words for its 1."""
    problems = Problems(cohort.problems)
    if options.score is None:
        raise InputError(*problems, "Name the column to predict with --score.")
    with problems.collect():
        sample = choose_sample(cohort, [options.score, *options.covariates])
        column, n = sample.columns[options.score], len(sample)
        with problems.collect():
            sample.check_size(FEWEST_PATIENTS, MOST_PATIENTS, "A predictor")
        covariates = {name: sample.columns[name] for name in options.covariates}
        if any(other.name == column.name for other in covariates.values()):
            problems.append(f"{column.name!r} is both the score and a covariate. Drop it as one.")
        with problems.collect():
            covariate_matrix(covariates, None, n)
        score, outcome = _outcome(column, options.cutoff)
    problems.raise_any()
    return sample, score, outcome


def _outcome(column: pd.Series, cutoff: float | None) -> tuple[np.ndarray, str | None]:
    levels, numeric = sorted(column.unique()), pd.api.types.is_float_dtype(column)
    if len(levels) == 1 or (not numeric and (len(levels) > 2 or cutoff is not None)):
        raise InputError(
            f"Column {column.name!r} holds {listing(levels, 5)}. Give a score of numbers that "
            "vary, or of two words and without --cutoff."
        )
    if cutoff is None and len(levels) > 2:
        return column.to_numpy(), None
    top = levels[1] if numeric or levels[0] not in YES else levels[0]
    ones = (column == top if cutoff is None else column > cutoff).to_numpy(float)
    if min(ones.sum(), (1 - ones).sum()) < FEWEST_IN_CLASS:
        raise InputError(f"One class of {column.name!r} has fewer than {FEWEST_IN_CLASS} patients.")
    words = f"being {top:g}" if numeric else f"being “{top}”"
    return ones, f"{column.name} {words if cutoff is None else f'above {cutoff:g}'}"


@command(PredictFit)
def predict_fit(cohort: Cohort, options: PredictFit) -> Result:
    """Predict a score from lesion, volume and covariates. Saving writes the folder `model`."""
    sample, score, outcome = prepare(cohort, options)
    sample.announce()
    coding: Coding = {
        name: None if pd.api.types.is_float_dtype(own) else sorted(own.unique())
        for name, own in sample.columns.items()
        if name in options.covariates
    }
    rows = patient_rows(sample, coding, options.n_jobs)
    pairs, rng = Pairs.of(rows, rows), np.random.default_rng(options.seed)
    strata = score if outcome else np.argsort(np.argsort(score, kind="stable")) // FOLDS
    training = validation.training_sets(strata, rng, 1, FOLDS)

    def fit(own: np.ndarray) -> tuple[Process, pd.DataFrame]:
        process = Process.fit(pairs.take(own, own), score[own])
        table = predictions(process, pairs.take(~own, own), yes_no=bool(outcome))
        return process, table.set_axis(np.flatnonzero(~own))

    sets = [np.ones(len(score), bool), *training.T]
    (process, _), *folds = in_threads(fit, sets, options.n_jobs, "Fitting")
    held_out = pd.concat([table for _, table in folds]).sort_index()
    held_out.insert(0, "observed", score)
    held_out.insert(0, "id", sample.ids)
    rivals = _rivals(score, sample.lesions.loads, rows[:, CELLS.size :], training)
    predicted = {"lesion, volume and covariates": held_out.iloc[:, [2]].to_numpy()} | rivals
    table = _accuracy(score, predicted, bool(outcome))
    gain = validation.gain(score, np.hstack(list(predicted.values())), rng, yes_no=bool(outcome))

    figures = {f"cv_{name}": value for name, value in table.iloc[0, 1:].items()}
    if not outcome:
        figures["coverage"] = held_out.observed.between(held_out.low, held_out.high).mean()
    column = sample.columns[str(options.score)]
    name = column.name
    about = {"score": name, "outcome": outcome, "covariates": coding, "n_patients": len(sample)}
    about["cutoff"] = options.cutoff
    if outcome and options.cutoff is None:
        about["levels"] = [column[score == x].iloc[0] for x in (0, 1)]
    about["loading"] = {name: getattr(cohort.options, name) for name in CHANGES}
    model = StoredModel(about | figures, rows, process)
    figures |= dict(zip(("gain", "gain_low", "gain_high"), gain, strict=True))
    shares = pd.DataFrame({"part": KERNELS, "percent_of_variance": 100 * process.shares})
    page = _page(sample, outcome or str(name), table, held_out, shares, figures, list(coding))
    figures |= {
        "n_patients": len(sample),
        "baselines": table.iloc[1:].set_index("model").to_dict("index"),
    }
    tables = {"predictions": held_out, "validation": table, "patients": sample.patients}
    return Result({}, tables, figures, page, model.files())


def _rivals(
    score: np.ndarray, volumes: np.ndarray, covariates: np.ndarray, training: np.ndarray
) -> dict[str, np.ndarray]:
    """The held-out predictions of simpler models."""
    rivals = {"lesion volume alone": validation.volume_terms(volumes)}
    if covariates.size:
        rivals["covariates alone"] = covariates
        rivals["volume and covariates"] = np.hstack(list(rivals.values()))
    return {
        name: validation.by_lines(columns[..., None], score, training, FOLDS)
        for name, columns in rivals.items()
    }


def _accuracy(score: np.ndarray, predicted: dict[str, np.ndarray], yes_no: bool) -> pd.DataFrame:
    rows = []
    for name, own in predicted.items():
        figures = validation.accuracy(score, own) | {"mae": np.abs(own[:, 0] - score).mean()}
        rows.append(
            {"model": name}
            | ({"auc": validation.auc(score[:, None], own)[0]} if yes_no else figures)
        )
    return pd.DataFrame(rows)


def _page(
    sample: Sample,
    what: str,
    table: pd.DataFrame,
    held_out: pd.DataFrame,
    shares: pd.DataFrame,
    figures: dict[str, float],
    covariates: list[str],
) -> Page:
    n, measure = len(sample), table.iloc[:, 1]
    if "cv_auc" in figures:
        ones = held_out.observed.sum()
        useless = measure[0] < 0.5 + 2 * np.sqrt((n + 1) / (12 * ones * (n - ones)))
        finding = f"the AUC for {what} is {measure[0]:.2f} (volume alone: {measure[1]:.2f})."
        ending = "A logistic curve on leave-one-out predictions gave probabilities."
    else:
        useless = figures["cv_r2"] <= 0 or measure[0] < 2 / np.sqrt(n)
        finding = (
            f"{what} is predicted with r = {measure[0]:.2f} (volume alone: {measure[1]:.2f}), R² = "
            f"{figures['cv_r2']:.2f} and a mean absolute error of {figures['cv_mae']:.3g}. The "
            f"{COVERAGE:.0%} intervals held {figures['coverage']:.0%} of the scores, and "
            f"had a median width of {(held_out.high - held_out.low).median():.3g}."
        )
        ending = (
            "Intervals came from leave-one-out errors, scaled by their size at that prediction."
        )
    finding += (
        f" The gain in {'AUC' if 'cv_auc' in figures else 'R²'} over the best simpler model is "
        "{gain:.2f} (95% interval {gain_low:.2f} to {gain_high:.2f}).".format(**figures)
    )
    cautions = [
        *["The model predicts nothing: it does no better than a guess."] * bool(useless),
        *["The place of the lesion adds nothing to a simpler model."]
        * bool(not useless and figures["gain"] <= 0),
        *["The gain over a simpler model may be chance."]
        * bool(not useless and figures["gain_low"] <= 0 < figures["gain"]),
        "The accuracy holds for patients like these, scanned and tested alike. Check it on your "
        "own first: “predict apply” does so if their table has the score. This is a research "
        "tool, and no medical device.",
        HOLDS_LESIONS,
    ]
    sources = joined([f"the lesion in {CELL_MM} mm cells", "its volume", *covariates])
    methods = [
        *sample.sentences(),
        f"We predicted {what} from {sources} by a Gaussian process with {len(KERNELS)} "
        "kernels, weighted by marginal likelihood.",
        ending,
        f"Accuracy came from {FOLDS}-fold cross-validation, in which all of this was repeated "
        "within each training set. The simpler models were least-squares fits on the same folds.",
        f"The gain's interval came from {validation.RESAMPLES:,} bootstrap samples of the patients "
        "with their held-out predictions. A guess counted as a simpler model.",
    ]
    points = held_out.observed.to_numpy(), held_out.iloc[:, 2].to_numpy()
    items: list[Item] = [
        Sheet("Accuracy for held-out patients (validation.tsv).", table),
        Plot(
            "Held-out predictions (predictions.tsv).",
            *points,
            (what, held_out.columns[2]),
            "points",
        ),
        Sheet(
            "What the final model rests on. Parts overlap, so this is a rough guide.",
            shares.round(1),
        ),
    ]
    finding = f"In {FOLDS}-fold cross-validation on {n:,} patients, {finding}"
    return Page(f"Prediction of {what}", finding, {"Accuracy": items}, cautions, methods)
