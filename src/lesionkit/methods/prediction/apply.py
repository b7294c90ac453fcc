"""Predictions for new patients, from a stored model."""

import os
import time
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.sample import choose_sample
from lesionkit.errors import InputError, Problems, counted
from lesionkit.inference.prediction.pairs import Pairs
from lesionkit.inference.prediction.process import COVERAGE
from lesionkit.methods.common.command import recorded
from lesionkit.methods.prediction.external import external_check
from lesionkit.methods.prediction.stored_model import (
    CHANGES,
    StoredModel,
    patient_rows,
    predictions,
)
from lesionkit.options.base import Options
from lesionkit.page import Histogram, Item, Page, Plot
from lesionkit.progress import heartbeat, log
from lesionkit.result import Result


@heartbeat("Working")
def predict_apply(
    model: str | os.PathLike | Result, cohort: Cohort, *, n_jobs: int | None = None
) -> Result:
    """The table `predictions`. `model` is the result of `predict_fit`, or its folder."""
    started, options = time.perf_counter(), Options(n_jobs=n_jobs)
    problems = Problems(cohort.problems)
    with problems.collect():
        stored = StoredModel.open(model)
        about, coding = stored.about, stored.about["covariates"]
        numbers, groups = (
            [x for x in coding if (coding[x] is None) == kind] for kind in (True, False)
        )
        sample = choose_sample(cohort, numbers, groups)
        for name in CHANGES:
            if (own := getattr(cohort.options, name)) != about["loading"][name]:
                problems.append(
                    f"The model's masks were read with --{name} {about['loading'][name]}, but "
                    f"these with {own}. Give the same."
                )
    problems.raise_any()
    sample.announce()
    pairs = Pairs.of(patient_rows(sample, coding, n_jobs), stored.training)
    table = predictions(stored.process, pairs, yes_no=bool(about["outcome"]))
    table.insert(0, "id", sample.ids)

    if about["outcome"]:
        what = f"the probability of {about['outcome']}"
        known = f"the model's AUC was {about['cv_auc']:.2f}"
    else:
        what = str(about["score"])
        known = f"r was {about['cv_r']:.2f}, and the {COVERAGE:.0%} intervals held "
        known += f"{about['coverage']:.0%}"
    finding = (
        f"predictions.tsv gives {what} for {counted(len(table), 'patient')}. In cross-validation "
        f"on {about['n_patients']:,} training patients, {known}."
    )
    cautions = [
        f"{reason.capitalize()}: {counted(count, 'patient')}, marked in predictions.tsv. Do not "
        "rely on those predictions."
        for reason, count in table.unusual[table.unusual != ""].value_counts().items()
    ]
    shown: list[Item] = [Histogram("The predictions.", table.iloc[:, 1].to_numpy(), what)]
    methods = [
        *sample.sentences(),
        f"We predicted {what} by a model that was fitted to {about['n_patients']:,} patients.",
    ]
    figures = {"n_patients": len(table), "model": about}
    with (faults := Problems()).collect():
        if checked := external_check(about, sample, table, pairs):
            finding, figures = f"{finding} {checked.finding}", figures | checked.figures
            table = table.assign(observed=checked.observed)
            points = checked.observed[checked.new], table.iloc[checked.new, 1].to_numpy()
            shown.append(
                Plot(
                    "Patients who were not in training.",
                    *points,
                    ("observed", table.columns[1]),
                    "points",
                )
            )
    if faults:
        log.warning("%s", InputError(*faults))
        cautions.append(f"The column {about['score']} is unfit to check the predictions by.")
    page = Page(f"Predictions of {what}", finding, {"Predictions": shown}, cautions, methods)
    tables = {"predictions": table, "patients": sample.patients}
    result = Result({}, tables, figures, page)
    return recorded(result, "predict apply", options, started, model, cohort)


def lesion_matrix(cohort: Cohort, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """X for the scikit-learn estimators, indexed by id: coarse lesions, then numeric covariates."""
    if cohort.problems:
        raise InputError(*cohort.problems)
    sample = choose_sample(cohort, covariates)
    sample.announce()
    rows = patient_rows(sample, dict.fromkeys(covariates), cohort.options.n_jobs)
    cells = np.char.add("cell_", np.arange(rows.shape[1] - len(covariates)).astype(str))
    return pd.DataFrame(rows, pd.Index(sample.ids, name="id"), [*cells.tolist(), *covariates])
