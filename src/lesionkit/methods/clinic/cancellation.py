"""The Centre of Cancellation, a measure of spatial neglect."""

from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.table import folded
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.methods.clinic.form import Form
from lesionkit.methods.common.command import command
from lesionkit.options.clinic import Cancellation
from lesionkit.page import Histogram, Page, Sections
from lesionkit.result import Result

CUT_OFFS = {"bell": 0.081, "letter": 0.083}  # by a part of the test's name
MARKS = dict.fromkeys(("1", "yes", "y", "true"), 1.0) | dict.fromkeys(
    ("0", "no", "n", "false"), 0.0
)
METHOD = (
    "The Centre of Cancellation was the mean position of the marked targets, less that of all "
    "targets, over half the distance from the leftmost to the rightmost (Rorden & Karnath, 2010). "
    "We took its mean over tests, and counted as neglect a value above 0.081 for bells or 0.083 "
    "for letters in any test (Wiesen et al., 2019)."
)


@command(Cancellation)
def scores_cancellation(table: Any, options: Cancellation) -> Result:
    """The table `scores`, from one row for each patient and target: id, test, x and marked."""
    form = Form.read(table, options)
    targets = _targets(form, options)
    sheets = targets.groupby(["id", "test"], sort=False)
    centres = sheets[["x", "marked"]].apply(_centre).unstack(sort=False)
    limits = {x: cut for x in centres for name, cut in CUT_OFFS.items() if name in x}
    scores = centres.add_prefix("coc_").assign(coc=centres.mean(axis=1, skipna=False))
    if limits:
        known = centres[list(limits)]
        beyond = (known.round(9) > pd.Series(limits)).any(axis=1)
        scores["neglect"] = np.where(beyond, "yes", np.where(known.isna().any(axis=1), "", "no"))
    cautions = [f"No cut-off is known for the test “{x}”." for x in centres if x not in limits]
    if lacking := int(scores.coc.isna().sum()):
        cautions.append(
            f"For {counted(lacking, 'patient')}, a test is absent, has a missing cell or has no "
            "mark at all. That test and the mean are missing."
        )
    finding = (
        "scores.tsv has the mean Centre of Cancellation, coc, of "
        f"{counted(scores.coc.count(), 'patient')}. High is neglect of the left."
    )
    sections: Sections = {
        "Scores": [
            Histogram(x, own.dropna().to_numpy(), "coc")
            for x, own in centres.items()
            if own.count()
        ]
    }
    page = Page("Centre of Cancellation", finding, sections, cautions, [METHOD])
    tables = {"scores": scores.rename_axis(columns=None).reset_index()}
    return Result({}, tables, {"n_patients": len(scores)}, page)


def _centre(targets: pd.DataFrame) -> float:
    x, marked = targets.x, targets.marked
    if x.hasnans or marked.hasnans or not marked.any():
        return np.nan
    return float(np.clip((x[marked == 1].mean() - x.mean()) / (np.ptp(x) / 2), -1, 1).round(12))


def _targets(form: Form, options: Cancellation) -> pd.DataFrame:
    table, problems, columns = form.table, Problems(), {}
    with problems.collect():
        columns["id"] = form.ids(once=False)
    with problems.collect():
        columns["x"] = form.numbers("x")
    with problems.collect():
        marks = table.groups("marked")
        table.refuse(marks[marks.notna() & ~marks.isin(MARKS)], "holds", "Write 1 or 0.")
        columns["marked"] = marks.map(MARKS).astype(float)
    with problems.collect():
        if bool(form.titled("test")) == bool(options.test):
            raise InputError("Name the test either in a column “test”, or with --test.")
        columns["test"] = folded(options.test) if options.test else table.text("test")
        if not options.test:
            table.refuse(columns["test"][columns["test"].isna()], "lacks names", "Fill them in.")
    problems.raise_any()
    targets = pd.DataFrame(columns)
    for test, own in targets.groupby("test"):
        spans = own.groupby("id").x.agg(["size", "nunique", "count"])
        # A table of only the marked targets would give everyone a centre of 0.
        if len(odd := spans.index[spans["size"] != spans["size"].mode().iloc[-1]]):
            problems.append(
                f"In the test “{test}”, {listing(odd)} have another number of targets than most "
                "patients. List every target once, marked or not."
            )
        elif len(flat := spans.index[(spans["nunique"] == 1) & (spans["count"] == spans["size"])]):
            problems.append(
                f"In the test “{test}”, all targets of {listing(flat)} have the same x."
            )
    problems.raise_any()
    return targets
