"""The Aphasia Quotient of the Western Aphasia Battery."""

from typing import Any

import pandas as pd

from lesionkit.errors import InputError, Problems, counted
from lesionkit.methods.clinic.form import Form
from lesionkit.methods.common.command import command
from lesionkit.options.clinic import Wab
from lesionkit.page import Histogram, Page, Sections
from lesionkit.result import Result

SUBTESTS = {  # the highest score, its weight, and the titles that its column may have
    "spontaneous": (20, 2, ("spontaneous_speech", "spontaneous", "fluency")),
    "comprehension": (200, 0.1, ("comprehension", "auditory_comprehension")),
    "repetition": (100, 0.2, ("repetition",)),
    "naming": (100, 0.2, ("naming",)),
}
METHOD = (
    "The Aphasia Quotient was 2 × (spontaneous speech + comprehension / 20 + repetition / 10 + "
    "naming / 10), as in Ren et al., 2022. It was missing if a subtest was."
)


@command(Wab)
def scores_wab(table: Any, options: Wab) -> Result:
    """The table `scores`: the one given, as a path or DataFrame, with the column `aq` added."""
    form, problems, parts, cautions = Form.read(table, options), Problems(), {}, []
    with problems.collect():
        ids = form.ids(once=True)
    for subtest, (top, weight, titles) in SUBTESTS.items():
        with problems.collect():
            if not (name := getattr(options, subtest) or form.titled(*titles)):
                raise InputError(f"No column is named {titles[0]}. Name it with --{subtest}.")
            values = form.numbers(name)
            remedy = "Correct the cells, or declare a code with --missing VALUE."
            form.table.refuse(
                values[(values < 0) | (values > top)], f"runs from 0 to {top}, but holds", remedy
            )
            parts[values.name] = weight * values
            if values.max() <= 10 and values.count() >= 10:
                cautions.append(
                    f"No {name} is above 10, though it runs to {top}. Is it the raw score?"
                )
    if form.titled("aq"):
        problems.append("The table already has a column aq. Rename it, so that it is not lost.")
    problems.raise_any()
    if len({*parts, ids.name}) <= len(SUBTESTS):
        raise InputError("The ids and each subtest need a column of their own. Check the table.")
    if len(cautions) >= 3:
        raise InputError(
            "Comprehension, repetition and naming are all 10 or less, as if already divided. Give "
            "the raw scores, out of 200, 100 and 100."
        )
    aq = pd.DataFrame(parts).sum(axis=1, skipna=False).round(8)
    scores = pd.concat([ids, aq.rename("aq"), form.others(ids.name)], axis=1)
    finding = (
        f"scores.tsv has the Aphasia Quotient of {counted(aq.count(), 'patient')}; low is impaired."
    )
    cautions += [f"A subtest is missing for {counted(aq.isna().sum(), 'patient')}."] * aq.hasnans
    shown = [Histogram("The quotients.", aq.dropna().to_numpy(), "aq")] if aq.count() else []
    sections: Sections = {"Scores": [*shown]}
    page = Page("Aphasia Quotient", finding, sections, cautions, [METHOD])
    return Result({}, {"scores": scores.reset_index(drop=True)}, {"n_patients": len(scores)}, page)
