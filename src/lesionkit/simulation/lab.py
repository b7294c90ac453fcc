"""What all simulations share: their patients, their draws and their sentences."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import joblib
import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.sample import Sample, choose_sample
from lesionkit.errors import InputError, Problems, counted
from lesionkit.folder import plain
from lesionkit.methods.common.variables import ASK_DEFICIT, turned_score
from lesionkit.options.simulations import Lab, Scored
from lesionkit.simulation.contenders import IMPAIRED, Contender
from lesionkit.simulation.replicates import run_replicates
from lesionkit.version import __version__

Row = dict[str, Any]
Scores = dict[str, float]
NO_EFFECT_ON_DRAWS = ("n_jobs", "scheduler", "resume", "replicates", "save_scores", "methods")
PATIENCE = 10  # refusals in a row from the start, after which a method is taken to be unfit


@dataclass(frozen=True)
class Experiment(ABC):
    """Called with an index, it draws scores and measures every method on them."""

    methods: list[Contender]
    ids: np.ndarray
    seed: int

    @abstractmethod
    def draw(self, index: int, rng: np.random.Generator) -> tuple[Row, Scores]:
        """What describes the replicate, and the scores of its patients."""

    @abstractmethod
    def measure(self, method: Contender, index: int, scores: Scores, seed: int) -> Row: ...

    def __call__(self, index: int) -> list[Row]:
        rng, rows = np.random.default_rng([self.seed, index]), []
        about, scores = self.draw(index, rng)
        seed = int(rng.integers(2**62))
        for method in self.methods:
            try:
                measures = self.measure(method, index, scores, seed) | {"refused": ""}
            except InputError as error:
                measures = {"refused": " ".join(error.problems)}
            rows.append({"replicate": index + 1} | about | {"method": method.name} | measures)
        return rows

    def some(self, scores: np.ndarray, count: int | None, rng: np.random.Generator) -> Scores:
        who = rng.permutation(len(scores))[:count]
        return dict(zip(self.ids[who].tolist(), scores[who].tolist(), strict=True))

    def run(self, count: int, sample: Sample, options: Lab) -> dict[str, pd.DataFrame]:
        """The tables `replicates`, `patients` and, if asked for, `scores`."""
        inputs = [getattr(self, x.name) for x in fields(self) if x.name != "methods"]
        table = sample.cohort.table
        inputs += [table and table.cells, *(method.fingerprint for method in self.methods)]
        done: dict[int, list[Row]] = {}
        for index, rows in run_replicates(self, count, key_of(sample, options, inputs), options):
            done[index] = rows
            first = [done.get(place) for place in range(min(PATIENCE, count))]
            if index < PATIENCE and all(first):
                _check_refusals(first)  # type: ignore[arg-type]
        tables = {
            "replicates": pd.DataFrame([*done[index] for index in range(count)]),
            "patients": sample.patients,
        }
        if options.save_scores:
            draws = (self.draw(x, np.random.default_rng([self.seed, x])) for x in range(count))
            columns = {f"replicate_{x}": own for x, (_, own) in enumerate(draws, 1)}
            tables["scores"] = pd.DataFrame(columns, self.ids).reset_index(names="id")
        return tables


def _check_refusals(replicates: list[list[Row]]) -> None:
    for rows in zip(*replicates, strict=True):
        if all(row["refused"] for row in rows):
            raise InputError(f"The method {rows[0]['method']!r} cannot run: {rows[0]['refused']}")


def key_of(sample: Sample, options: Lab, inputs: object = None) -> str:
    settings = {k: v for k, v in vars(options).items() if k not in NO_EFFECT_ON_DRAWS}
    lesions = [(mask.cuts, mask.levels) for mask in sample.lesions.masks]
    grid = sample.lesions.grid
    return str(joblib.hash([__version__, plain(settings), repr(grid), lesions, inputs], "sha1"))


def lab_sample(
    cohort: Cohort, options: Lab, methods: list[Contender], problems: Problems
) -> tuple[Sample, np.ndarray | None]:
    """The patients, and their own score if there is one. Raises all problems so far."""
    problems[:0] = cohort.problems
    name, score = options.score if isinstance(options, Scored) else None, None
    # A patient whom one method must leave out is left out of all, and named.
    ours = [method.options for method in methods if method.options]
    columns = [name, *(column for own in ours for column in own.covariates)]
    blocks = [own.blocks for own in ours if own.blocks]
    with problems.collect():
        sample = choose_sample(cohort, list(filter(None, columns)), blocks)
        if isinstance(options, Scored) and name:
            if options.deficit is None:
                raise InputError(ASK_DEFICIT)
            score = turned_score(sample.columns[name], options.deficit, options.cutoff)[0]
        elif isinstance(options, Scored) and (options.deficit or options.given("cutoff")):
            problems.append("--deficit and --cutoff go with --score. Add that, or drop them.")
        if (getattr(options, "patients", None) or 0) > len(sample):
            problems.append(f"--patients is more than the {len(sample):,} there are. Lower it.")
    problems.raise_any()
    sample.announce()
    return sample, score


def usable(replicates: pd.DataFrame) -> pd.DataFrame:
    return replicates[replicates.refused == ""].infer_objects()


def refusals(replicates: pd.DataFrame) -> list[str]:
    refused = replicates[replicates.refused != ""]
    return [
        f"“{method}” could not run on {counted(len(own), 'draw')}; these are left out of its "
        "figures. replicates.tsv gives the reasons."
        for method, own in refused.groupby("method", sort=False)
    ]


def method_sentences(methods: list[Contender], options: Lab) -> list[str]:
    def described(method: Contender) -> str:
        own = vars(method.options) if method.options else {}
        shown = ("test", "p_values", "correction", "alpha", "volume_control", "n_perm")
        parts = [f"{key.replace('_', ' ')}: {own[key]}" for key in shown if key in own]
        parts += [f"shuffle: {method.options.shuffled}"] if own else []
        return f"“{method.name}”" + f" ({', '.join(parts)})" * bool(own)

    names = "; ".join(map(described, methods))
    split = f"For methods that need yes or no, the worst {IMPAIRED:.0%} of graded scores were yes."
    sentences = [f"The same draws (seed {options.seed}) were mapped by {names}."]
    return sentences + [split] * any(method.yes_no for method in methods)
