"""One analysis, checked and ready to run: its patients, its model and the voxels to test."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.grid import Grid
from lesionkit.data.places import Place, inside_of
from lesionkit.data.sample import Sample, choose_sample
from lesionkit.data.stack import Stack
from lesionkit.engine.features import Features
from lesionkit.engine.loads import Loads
from lesionkit.engine.patterns import Patterns
from lesionkit.errors import InputError, Problems, counted
from lesionkit.inference.design import Design
from lesionkit.inference.shuffles import Shuffles
from lesionkit.methods.common.variables import (
    ASK_DEFICIT,
    covariate_matrix,
    explained,
    turned_score,
)
from lesionkit.options.analyses import Model


@dataclass(frozen=True)
class Study:
    sample: Sample
    options: Model
    design: Design
    worse: str  # words for the deficit, such as "lower naming"
    adjusted: list[str]  # words for the covariates
    blocks: np.ndarray
    min_overlap: int
    voxels: np.ndarray
    network: Stack | None = None  # each lesion's connectivity, to test in place of its damage

    @property
    def exposure(self) -> str:
        return "connectivity" if self.network else "damage"

    @property
    def grid(self) -> Grid:
        return self.sample.lesions.grid

    @property
    def within_volume(self) -> bool:
        return self.options.shuffled == "within-volume"

    @cached_property
    def features(self) -> Features:
        lesions, voxels = self.sample.lesions, self.voxels
        if self.network:
            rows, tested = self.network.rows, np.isin(self.network.voxels, voxels)
            return Loads.of_matrix(rows if tested.all() else rows[:, tested])

        def build() -> Features:
            if lesions.binary:
                return Patterns(lesions, voxels, self.options.n_jobs)
            return Loads.of_voxels(lesions, voxels)

        return self.sample.cohort.remember("features", (lesions, voxels.tobytes()), build)

    def testable(self) -> Study:
        """Without the voxels whose damage follows wholly from the covariates."""
        varies = (self.design.lesion_spread(self.features) > 0)[self.features.index]
        if not varies.any():
            raise InputError("The covariates explain the damage at every voxel. Drop some.")
        return self if varies.all() else replace(self, voxels=self.voxels[varies])

    def shuffles(self, *, regress: bool = True) -> Shuffles:
        return Shuffles.of(
            self.design,
            self.blocks,
            within_volume=self.within_volume,
            regress=regress,
            n_perm=self.options.n_perm,
            seed=self.options.seed,
        )

    def image(self, values: np.ndarray, *intent: object) -> nib.Nifti1Image:
        """A map from one value for each feature."""
        return self.grid.image(self.voxels, values[self.features.index], *intent)  # type: ignore[arg-type]

    def coverage(self) -> dict[str, nib.Nifti1Image]:
        return {
            "mask": self.grid.image(self.voxels, 1),
            "overlap": self.grid.image(*self.sample.lesions.overlap),
        }


def plan_study(
    cohort: Cohort,
    options: Model,
    problems: Problems,
    *,
    cutoff: float | None = None,
    places: Sequence[Place] = (),
    by_voxel: bool = True,
) -> Study:
    """Raises every problem that can be found now, with those that the caller has found."""
    problems[:0] = cohort.problems
    if options.score is not None and options.deficit is None:
        problems.append(ASK_DEFICIT)
    inside = None
    if options.mask is not None:
        with problems.collect():
            inside = inside_of(options.mask, cohort.grid)
    with problems.fatal():
        columns = [options.score] * (options.score is not None) + list(options.covariates)
        sample = choose_sample(cohort, columns, [options.blocks] if options.blocks else [])  # type: ignore[arg-type]

    n, volumes = len(sample), sample.lesions.loads
    score, worse, covariates = np.zeros(n), "", np.empty((n, 0))
    if options.score is not None and options.deficit is not None:
        with problems.collect():
            score, worse = turned_score(sample.columns[options.score], options.deficit, cutoff)
    named = {str(sample.columns[name].name): sample.columns[name] for name in options.covariates}
    named |= {f"damage to {p.name}": pd.Series(p.damage(sample.lesions)) for p in places}
    with problems.collect():
        regressed = options.volume_control in ("both", "score")
        covariates = covariate_matrix(named, volumes if regressed else None, n)
    design = Design(score, covariates, volumes, options.volume_control)
    if n < design.score_basis.shape[1] + 3 and (by_voxel or options.score is not None):
        problems.append(f"There are only {counted(n, 'patient')}: too few for this model.")
    elif worse and explained(score, design.score_basis):
        problems.append(
            f"The score {options.score!r} follows wholly from the covariates and lesion volume, "
            "so nothing is left to map. Drop the covariate that repeats it."
        )
    least = least_overlap(options.min_overlap, n)
    voxels = sample.lesions.overlap[0] if inside is None else inside
    if by_voxel:
        with problems.collect():
            voxels = often_lesioned(sample, least, inside)
    problems.raise_any()
    blocks = pd.factorize(sample.columns[options.blocks])[0] if options.blocks else np.zeros(n, int)
    return Study(sample, options, design, worse, list(named), blocks, least, voxels)


def least_overlap(given: str | int | None, n: int) -> int:
    if given is None:
        return min(max(math.ceil(n / 20), 5), 10)
    if str(given).endswith("%"):
        return max(math.ceil(float(str(given)[:-1]) * n / 100 - 1e-9), 1)
    return int(given)


def often_lesioned(sample: Sample, least: int, inside: np.ndarray | None) -> np.ndarray:
    voxels, counts = sample.lesions.overlap
    rarer = np.minimum(counts, len(sample) - counts)
    if inside is not None:
        rarer = rarer * np.isin(voxels, inside, kind="table")
    if rarer.max() < least:
        raise InputError(
            f"No voxel is left to test: none{'' if inside is None else ' inside --mask'} is "
            f"lesioned in at least {least} of the {len(sample):,} patients and spared in as many. "
            f"The most is {rarer.max():g}. Lower --min-overlap, or add patients."
        )
    return voxels[rarer >= least]
