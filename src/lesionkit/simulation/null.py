"""How often do methods find something, when the place of a lesion does not matter?"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lesionkit.data.cohort import Cohort
from lesionkit.errors import Problems
from lesionkit.inference.shuffles import volume_runs
from lesionkit.methods.common.command import command
from lesionkit.options.simulations import Null
from lesionkit.page import Page, Sections, Sheet
from lesionkit.result import Result
from lesionkit.simulation import lab
from lesionkit.simulation.contenders import Contender, contenders
from lesionkit.simulation.scores import NULL_SCORES

SHUFFLED, WITHIN_VOLUME = "own, shuffled", "own, shuffled within volume"


@dataclass(frozen=True)
class Unrelated(lab.Experiment):
    volumes: np.ndarray
    own: np.ndarray | None
    patients: int | None

    @property
    def kinds(self) -> list[str]:
        return [SHUFFLED, WITHIN_VOLUME] * (self.own is not None) + list(NULL_SCORES)

    def draw(self, index: int, rng: np.random.Generator) -> tuple[lab.Row, lab.Scores]:
        kind, n = self.kinds[index % len(self.kinds)], len(self.ids)
        if self.own is None or kind in NULL_SCORES:
            scores = NULL_SCORES[kind](self.volumes, rng)
        else:
            runs, scores = volume_runs(self.volumes, np.zeros(n)) * (kind != SHUFFLED), np.empty(n)
            scores[np.argsort(runs)] = self.own[np.argsort(runs + rng.random(n))]
        return {"scores": kind}, self.some(scores, self.patients, rng)

    def measure(self, method: Contender, index: int, scores: lab.Scores, seed: int) -> lab.Row:
        found = method.map(scores, seed).found
        return {"found": float(found.any()), "share_of_voxels": found.sum() / max(len(found), 1)}


@command(Null)
def simulate_null(cohort: Cohort, options: Null) -> Result:
    """The table `false_positives`: how often each method finds anything, with a 95% interval."""
    problems = Problems()
    methods = contenders(cohort, options, "vlsm", problems)
    sample, own = lab.lab_sample(cohort, options, methods, problems)
    ids, volumes = np.array(sample.ids), sample.lesions.loads
    experiment = Unrelated(methods, ids, options.seed, volumes, own, options.patients)
    tables = experiment.run(len(experiment.kinds) * options.replicates, sample, options)
    groups = lab.usable(tables["replicates"]).groupby(["method", "scores"], sort=False)
    hits, total = groups.found.sum(), groups.size()
    table = total.to_frame("n_draws").assign(
        rate=hits / total,
        low=special.betaincinv(hits, total - hits + 1, 0.025).fillna(0),
        high=special.betaincinv(hits + 1, total - hits, 0.975).fillna(1),
        share_of_voxels=groups.share_of_voxels.mean(),
    )
    table = table.reset_index().sort_values("method", kind="stable", ignore_index=True)
    tables["false_positives"] = table

    claims, cautions = [], lab.refusals(tables["replicates"])
    for method in methods:
        rows = table[table.method == method.name]
        worst, alpha = rows.loc[rows.rate.idxmax()], getattr(method.options, "alpha", 0.05)
        claims.append(
            f"“{method.name}” found something in at most {worst.rate:.1%} of the draws (95% "
            f"interval {worst.low:.1%} to {worst.high:.1%}; scores: {worst.scores})."
        )
        # The worst of several kinds is high by chance, so one interval is not enough.
        surprise = special.bdtrc(round(worst.rate * worst.n_draws) - 1, worst.n_draws, alpha)
        if surprise * len(rows) < 0.025:
            cautions.append(f"“{method.name}” gives false maps more often than {alpha:.0%}.")
    sentences = [
        *sample.sentences(),
        f"For {options.patients or len(sample):,} patients, we drew {options.replicates:,} scores "
        "of each kind, on which the place of the lesion had no effect. Counts, proportional and "
        "saturating scores depended on lesion volume alone.",
        *lab.method_sentences(methods, options),
        "Intervals are exact binomial ones.",
    ]
    caption = "The share of draws with any significant voxel (false_positives.tsv)."
    sections: Sections = {"False positives": [Sheet(caption, table)]}
    page = Page("False positives, by simulation", " ".join(claims), sections, cautions, sentences)
    figures = {"n_patients": len(sample), "false_positives": table.to_dict("records")}
    return Result({}, tables, figures, page)
