"""How well do methods find a planted cause?"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.grid import Grid
from lesionkit.errors import Problems, counted
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import Outline
from lesionkit.methods.common.naming import CENTRE, peak_of
from lesionkit.options.simulations import Recovery
from lesionkit.page import Page, Sections, Sheet, Strips
from lesionkit.result import Result
from lesionkit.simulation import lab
from lesionkit.simulation.contenders import Contender, contenders
from lesionkit.simulation.truths import Rule, Truth, choose_truths, rules_of

MEASURES = ["found", "centre_mm", "peak_mm", "parts_mm", "dice", "sensitivity", "precision"]


@dataclass(frozen=True)
class Planted(lab.Experiment):
    cases: list[tuple[Truth, Rule]]
    patients: int | None

    def draw(self, index: int, rng: np.random.Generator) -> tuple[lab.Row, lab.Scores]:
        truth, rule = self.cases[index % len(self.cases)]
        scores = self.some(rule.scores(truth, rng), self.patients, rng)
        return {"truth": truth.name, "rule": str(rule)}, scores

    def measure(self, method: Contender, index: int, scores: lab.Scores, seed: int) -> lab.Row:
        truth = self.cases[index % len(self.cases)][0]
        return measures(method.map(scores, seed), truth, method.cohort.grid)


def measures(outline: Outline, truth: Truth, grid: Grid) -> lab.Row:
    """Distances are from the truth's centre; `parts_mm` is the mean from each part's own."""
    found, true = outline.voxels[outline.found], truth.voxels
    shared = np.count_nonzero(np.isin(found, true, kind="table"))
    row = dict.fromkeys(MEASURES, math.nan) | {"found": float(len(found) > 0)}
    row |= {"dice": 2 * shared / (len(found) + len(true)), "sensitivity": shared / len(true)}
    if len(found):
        points, centre = grid.world(found), grid.world(true).mean(axis=0)
        centres = np.array([grid.world(part).mean(axis=0) for part in truth.parts])
        nearest = np.linalg.norm(points[:, None] - centres, axis=2)
        # A part that no voxel is nearest to counts with its distance from the closest one.
        shares = (nearest.argmin(axis=1) == part for part in range(len(centres)))
        gaps = [
            math.dist(points[own].mean(axis=0), centres[part])
            if own.any()
            else nearest[:, part].min()
            for part, own in enumerate(shares)
        ]
        row |= {
            "centre_mm": math.dist(points.mean(axis=0), centre),
            "peak_mm": math.dist(points[peak_of(points, outline.stat[outline.found])], centre),
            "parts_mm": float(np.mean(gaps)),
            "precision": shared / len(found),
        }
    return row


@command(Recovery)
def simulate_recovery(cohort: Cohort, options: Recovery) -> Result:
    """The table `recovery`: for each method and rule, how close its maps come to the truth."""
    problems = Problems()
    methods, rules = contenders(cohort, options, "vlsm", problems), rules_of(options, problems)
    sample, grid = lab.lab_sample(cohort, options, methods, problems)[0], cohort.grid
    truths, untested = choose_truths(sample, options)
    # The most often damaged come first, as a method that refuses the first draws is given up.
    cases = sorted(
        ((t, r) for t in truths for r in rules), key=lambda x: -x[0].damage[:, -1].mean()
    )
    experiment = Planted(methods, np.array(sample.ids), options.seed, cases, options.patients)
    tables = experiment.run(len(cases) * options.replicates, sample, options)
    draws = lab.usable(tables["replicates"])
    groups = draws.groupby(["method", "rule"], sort=False)
    table = groups[MEASURES].mean().reset_index()
    table.insert(2, "n_draws", groups.size().to_numpy())
    sizes = [
        (x.name, len(x.voxels) * grid.voxel_mm3, *grid.world(x.voxels).mean(0)) for x in truths
    ]
    tables |= {
        "recovery": table,
        "truths": pd.DataFrame(sizes, columns=["truth", "volume_mm3", *CENTRE]),
    }

    pooled = draws.groupby("method", sort=False)
    finding = " ".join(
        f"“{name}” found something in {own.found:.0%} of the draws"
        + f", on average {own.centre_mm:.1f} mm from the truth, with Dice {own.dice:.2f}"
        * bool(own.found)
        + "."
        for name, own in pooled[MEASURES].mean().iterrows()
    )
    noises = "; ".join(f"{rule}, with noise of {rule.noise:g} SD" for rule in rules)
    sentences = [
        *sample.sentences(),
        f"We planted {counted(len(truths), 'truth')}"
        f"{', trimmed to the voxels tested' * options.trim}, and drew scores for "
        f"{options.patients or len(sample):,} patients {counted(options.replicates, 'time')} "
        f"by each rule ({noises}; after Mah et al., 2014).",
        *lab.method_sentences(methods, options),
        "Distances and precision were averaged over the draws in which something was found.",
    ]
    cautions = lab.refusals(tables["replicates"])
    cautions += [f"Too rarely lesioned to serve: {counted(len(untested), 'truth')}."] * bool(
        untested
    )
    caption = "Each dot is a draw; the line is the mean."
    sections: Sections = {
        "Recovery": [
            Sheet("Means (recovery.tsv). parts mm: from each region of a truth by itself.", table),
            Strips(caption, draws, "method", {"centre_mm": "displacement (mm)", "dice": "Dice"}),
        ]
    }
    page = Page("Recovery of simulated causes", finding, sections, cautions, sentences)
    figures = {
        "n_patients": len(sample),
        "recovery": table.to_dict("records"),
        "untested": untested,
    }
    return Result({}, tables, figures, page)
