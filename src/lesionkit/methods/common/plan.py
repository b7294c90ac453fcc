"""All that can be checked about a mapping run before the long work starts."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lesionkit.data.atlas import Atlas, load_atlases
from lesionkit.data.cohort import Cohort
from lesionkit.data.places import find_place
from lesionkit.errors import InputError, Problems, counted
from lesionkit.inference.corrections import CORRECTIONS
from lesionkit.inference.shuffles import Shuffles
from lesionkit.methods.common.study import Study, plan_study
from lesionkit.options.analyses import Mapping

OWN_OPTIONS = {"v": "continuous", "cluster_p": "cluster", "cluster_stat": "cluster"}


@dataclass(frozen=True)
class Plan:
    options: Mapping
    study: Study
    shuffles: Shuffles | None
    parametric: bool
    atlases: list[Atlas]
    regions: Atlas | None

    def testable(self) -> Plan:
        return replace(self, study=self.study.testable())


def plan_mapping(
    cohort: Cohort,
    options: Mapping,
    problems: Problems,
    *,
    adapt: Callable[[Study], Study] = lambda study: study,
    regress: bool = True,
    parametric: bool = False,
    regions: str | Path | None = None,
    by_voxel: bool = True,
) -> Plan:
    """`adapt` fits the study to the method; `regress` shuffles residuals, not the scores."""
    if options.score is None:
        problems.append("Name the column of scores with --score.")
    problems += _correction_clashes(options, parametric, by_region=regions is not None)
    sources = tuple(dict.fromkeys([*filter(None, [regions]), *options.atlas]))
    atlases, places = [], []
    with problems.collect():
        key = sources, options.atlas_threshold
        atlases = cohort.remember(
            "atlases", key, lambda: load_atlases(sources, options, cohort.grid)
        )
        for region in options.covariate_regions:
            with problems.collect():
                places.append(find_place([region], atlases, cohort.grid))
    study = plan_study(
        cohort, options, problems, cutoff=options.cutoff, places=places, by_voxel=by_voxel
    )
    study, correction, shuffles = adapt(study), CORRECTIONS[options.correction], None
    if correction.permutes or not parametric:
        shuffles = study.shuffles(regress=regress)
        penalty = correction.penalty(len(study.voxels))
        check_resolution(shuffles, penalty, options.correction, options.alpha)
    if options.correction == "continuous" and options.v > len(study.voxels):
        raise InputError(f"--v is {options.v:,}, of {len(study.voxels):,} voxels tested. Lower it.")
    return Plan(options, study, shuffles, parametric, atlases, atlases[0] if regions else None)


def yes_no(study: Study) -> Study:
    """The study with its score as 0 and 1."""
    score = study.design.score
    if (levels := len(np.unique(score))) > 2:
        raise InputError(
            f"This analysis needs a yes/no deficit, but {study.options.score!r} has {levels:,} "
            "values. Add --cutoff X."
        )
    return replace(study, design=replace(study.design, score=(score == score.max()).astype(float)))


def _correction_clashes(options: Mapping, parametric: bool, *, by_region: bool) -> list[str]:
    if options.correction not in CORRECTIONS:
        return [f"--correction is {options.correction!r}. Give {', '.join(CORRECTIONS)}."]
    name, correction = f"--correction {options.correction}", CORRECTIONS[options.correction]
    unshuffled = parametric and not correction.permutes
    clashes = {
        f"{name} cuts far below the p-values that permutations resolve. Use --correction fwe, "
        "or vlsm with --p-values parametric.": correction.parametric and not parametric,
        f"{name} is for voxels. With --regions, use fwe, stepdown, fdr or bonferroni.": (
            correction.spatial and by_region
        ),
        f"Nothing is shuffled with --p-values parametric and {name}, so --blocks and --shuffle "
        "within-volume would have no effect. Drop them; --covariate adjusts for groups.": (
            unshuffled and (options.blocks or options.shuffle == "within-volume")
        ),
    }
    for option, owner in OWN_OPTIONS.items():
        message = f"--{option.replace('_', '-')} has an effect only with --correction {owner}."
        clashes[message] = options.given(option) and options.correction != owner
    return [message for message, found in clashes.items() if found]


def check_resolution(shuffles: Shuffles, penalty: float, correction: str, alpha: float) -> None:
    needed = math.ceil(penalty / alpha - 1e-9) - 1
    if shuffles.count >= needed:
        return
    goal = f"--correction {correction} could never reject at alpha {alpha:g}"
    if shuffles.exhaustive:
        raise InputError(
            f"The scores can be shuffled in only {counted(shuffles.count, 'other way')}, so "
            f"{goal}: that takes {needed:,}. Add patients, or loosen --blocks or --shuffle."
        )
    raise InputError(
        f"With {counted(shuffles.count, 'permutation')}, {goal}. Give --n-perm {needed} or more."
    )
