"""How well do two separate samples of one size agree?"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.lesions import Lesions
from lesionkit.data.sample import choose_sample
from lesionkit.errors import InputError, Problems, counted
from lesionkit.inference.agreement import dice, pearson
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import Outline
from lesionkit.methods.common.study import least_overlap, often_lesioned
from lesionkit.options.simulations import SampleSize
from lesionkit.page import Curves, Page, Sections, Sheet
from lesionkit.result import Result
from lesionkit.simulation import lab
from lesionkit.simulation.contenders import SCORE, Contender, contenders
from lesionkit.simulation.truths import Rule, Truth, choose_truths, rules_of

SIZES = range(20, 141, 20)
MEASURES = {
    "beta_r": "r of the beta maps",
    "p_r": "r of the p maps",
    "dice": "Dice",
    "prediction_r": "r of prediction",
}
FOR_TRUTHS = ("truths", "atlas", "balls", "radius", "side", "trim", "rules", "noise")


@dataclass(frozen=True)
class Pairs(lab.Experiment):
    sizes: list[int]
    cases: list[tuple[Truth, Rule]]
    own: np.ndarray | None
    min_overlap: str | int | None

    def draw(self, index: int, rng: np.random.Generator) -> tuple[lab.Row, lab.Scores]:
        """The first half of the patients drawn is one sample."""
        turn, place = divmod(index, len(self.sizes))
        about, scores = {"size": self.sizes[place], "truth": ""}, self.own
        if scores is None:
            truth, rule = self.cases[turn % len(self.cases)]
            about["truth"], scores = truth.name, rule.scores(truth, rng)
        return about, self.some(scores, 2 * self.sizes[place], rng)

    def measure(self, method: Contender, index: int, scores: lab.Scores, seed: int) -> lab.Row:
        cohort, items, size = method.scored(scores), list(scores.items()), len(scores) // 2
        both = choose_sample(cohort, [SCORE])
        voxels = often_lesioned(both, least_overlap(self.min_overlap, len(both)), None)
        same = {"mask": cohort.grid.image(voxels, 1), "min_overlap": 2}
        maps = [method.map(dict(own), seed, **same) for own in (items[:size], items[size:])]
        beta, p, found = (
            np.array([_at(own, values(own), voxels) for own in maps])
            for values in (lambda x: x.beta, lambda x: 1 - 10**-x.logp, lambda x: x.found)
        )
        first = np.isin(both.ids, list(scores)[:size])
        training, truth = np.column_stack([first, ~first]), both.columns[SCORE].to_numpy()
        if method.method in ("svr", "svm"):
            study = method.module.prepare(cohort, method.options).study
            machine = method.module.build_test(study, method.options)
            predicted = machine.held_out(np.tile(machine.design.score[:, None], 2), training)[1]
        else:
            predicted = _weighted_damage(both.lesions, voxels, beta)
        lanes = zip(predicted.T, ~training.T, strict=True)
        return {
            "beta_r": pearson(beta, beta)[0, 1],
            "p_r": pearson(p, p)[0, 1],
            "dice": dice(found, found)[0, 1],
            "prediction_r": np.mean(
                [pearson(x[None, held], truth[None, held]) for x, held in lanes]
            ),
        }


def _at(outline: Outline, values: np.ndarray, voxels: np.ndarray) -> np.ndarray:
    """0 where this sample has too few lesions."""
    spread = np.zeros(len(voxels))
    _, own, theirs = np.intersect1d(outline.voxels, voxels, True, True)
    spread[theirs] = values[own]
    return spread


def _weighted_damage(lesions: Lesions, voxels: np.ndarray, maps: np.ndarray) -> np.ndarray:
    return np.array([maps @ mask.at(voxels) / np.sqrt(mask.load) for mask in lesions.masks])


@command(SampleSize)
def simulate_sample_size(cohort: Cohort, options: SampleSize) -> Result:
    """The table `sample_size`: the agreement of disjoint samples, at each size."""
    problems = Problems()
    methods, rules = contenders(cohort, options, "svr", problems), rules_of(options, problems)
    if options.score and any(map(options.given, FOR_TRUTHS)):
        problems.append("Give either --score, or truths to simulate scores from.")
    sample, own = lab.lab_sample(cohort, options, methods, problems)
    sizes = sorted({*options.sizes} or {x for x in SIZES if x <= max(len(sample) / 2, SIZES[0])})
    if 2 * sizes[-1] > len(sample):
        raise InputError(
            f"Two samples of {sizes[-1]:,} take more than the {len(sample):,} patients there are. "
            "Give a smaller --size."
        )
    truths = choose_truths(sample, options)[0] if own is None else []
    cases = [(truth, rule) for truth in truths for rule in rules]
    ids = np.array(sample.ids)
    experiment = Pairs(methods, ids, options.seed, sizes[::-1], cases, own, options.min_overlap)
    tables = experiment.run(len(sizes) * options.replicates, sample, options)
    draws = lab.usable(tables["replicates"])
    groups = draws.groupby(["method", "size"])[list(MEASURES)]
    table = (
        groups.size().to_frame("n_pairs").join(groups.mean()).join(groups.std().add_suffix("_sd"))
    )
    table = tables["sample_size"] = table.reset_index()

    finding = " ".join(
        f"With “{name}”, the maps of two separate samples correlate "
        + " and ".join(
            f"{x.beta_r:.2f} at {x['size']:,} patients each" for _, x in _ends(rows).iterrows()
        )
        + "."
        for name, rows in table.groupby("method", sort=False)
    )
    source = options.score or f"scores simulated from {counted(len(truths), 'truth')}"
    sentences = [
        *sample.sentences(),
        f"At each size, we drew {counted(options.replicates, 'pair')} of disjoint samples, with "
        f"{source}. Both samples were mapped at the voxels often enough lesioned in the pair.",
        *lab.method_sentences(methods, options),
        "Each sample predicted the other: by the fitted model for a support vector machine, and "
        "otherwise by the sum of its map in each lesion, over the root of the lesion's size.",
    ]
    sections: Sections = {
        "Agreement of two samples": [
            Curves("Means, with one standard deviation.", table, "method", "size", MEASURES),
            Sheet("The same (sample_size.tsv). Dice is 0 where neither finds anything.", table),
        ]
    }
    page = Page("Sample size", finding, sections, lab.refusals(tables["replicates"]), sentences)
    figures = {"n_patients": len(sample), "sample_size": table.to_dict("records")}
    return Result({}, tables, figures, page)


def _ends(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[[0, -1]].drop_duplicates("size")
