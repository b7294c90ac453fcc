"""Voxel-wise and region-wise lesion–symptom mapping."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.engine.loads import Loads
from lesionkit.errors import InputError, Problems
from lesionkit.inference.tests.base import Test
from lesionkit.inference.tests.table import TESTS
from lesionkit.methods.common.command import command
from lesionkit.methods.common.mapping import Regions, run_mapping
from lesionkit.methods.common.plan import Plan, plan_mapping, yes_no
from lesionkit.methods.common.study import Study
from lesionkit.options.analyses import Vlsm
from lesionkit.result import Result


@command(Vlsm)
def vlsm(cohort: Cohort, options: Vlsm) -> Result:
    """Map the voxels or regions whose damage goes with a deficit."""
    plan, kind = prepare(cohort, options), TESTS[options.test]
    plan.study.sample.announce()
    if plan.regions:
        plan, loads, regions = _by_region(plan)
        return run_mapping(plan, kind(loads, plan.study.design), regions).result()
    plan = plan.testable()
    return run_mapping(plan, build_test(plan.study, options)).result()


def build_test(study: Study, options: Vlsm) -> Test:
    return TESTS[options.test](study.features, study.design)


def prepare(cohort: Cohort, options: Vlsm) -> Plan:
    test = TESTS.get(options.test, TESTS["t"])
    return plan_mapping(
        cohort,
        options,
        Problems(_clashes(options, test)),
        adapt=partial(_fitted_to, test, options),
        regress=test.regresses,
        parametric=options.p_values == "parametric",
        regions=options.regions,
        by_voxel=options.regions is None,
    )


def _clashes(options: Vlsm, test: type[Test]) -> list[str]:
    name, control = f"--test {options.test}", options.volume_control
    parametric = options.p_values == "parametric"
    clashes = {
        f"--test is {options.test!r}. Give {', '.join(TESTS)}.": options.test not in TESTS,
        f"{name} cannot adjust for covariates. Use --test t, or --blocks COLUMN to compare "
        "patients only within groups.": (
            not test.regresses and (options.covariates or options.covariate_regions)
        ),
        f"{name} cannot take --volume-control {control}. Drop that option, or use --test t.": (
            (control == "score" and not test.regresses)
            or (control == "dtlvc" and not test.takes_loads)
        ),
        f"{name} controls lesion volume only by shuffling within volume, so with --p-values "
        "parametric or --shuffle free it needs --volume-control none.": (
            not test.regresses and control == "both" and (parametric or options.shuffle == "free")
        ),
        f"{name} has no formula for p-values. Drop --p-values parametric.": (
            parametric and not test.has_formula
        ),
        f"{name} needs lesioned and spared groups, which --regions does not give. Use --test t.": (
            options.regions is not None and not test.takes_loads
        ),
    }
    return [message for message, found in clashes.items() if found]


def _fitted_to(test: type[Test], options: Vlsm, study: Study) -> Study:
    """The study with the model that this test can take."""
    problems = Problems()
    if not test.takes_loads and not study.sample.lesions.binary:
        problems.append(
            f"--test {options.test} needs lesioned and spared groups, which --continuous and "
            "--smooth do not give. Use --test t."
        )
    if not test.takes_loads and not test.yes_no and study.min_overlap < 2:
        problems.append(f"--test {options.test} needs --min-overlap 2 or more.")
    if test.yes_no:
        with problems.collect():
            study = yes_no(study)
    problems.raise_any()
    control = study.design.volume_control if test.regresses else "none"
    if control == "both" and not test.takes_loads:
        control = "score"
    return replace(study, design=replace(study.design, volume_control=control))


def _by_region(plan: Plan) -> tuple[Plan, Loads, Regions]:
    study, atlas = plan.study, plan.regions
    assert atlas
    loads = np.nan_to_num(atlas.damage(study.sample.lesions, study.options.n_jobs))
    damaged = (loads > 0).sum(axis=0)
    tested = np.minimum(damaged, (loads < 1).sum(axis=0)) >= study.min_overlap
    tested &= study.design.lesion_spread(Loads.of_matrix(loads)) > 0
    if study.options.mask is not None:
        tested &= np.array([len(part) for part in atlas.split(study.voxels)]) > atlas.sizes / 2
    if not tested.any():
        raise InputError(
            f"No region of {atlas.name} is left to test: none is damaged in at least "
            f"{study.min_overlap} patients. Lower --min-overlap, or check --mask."
        )
    voxels = np.flatnonzero((atlas.members @ tested)[atlas.kinds])
    covers = [cover for cover, kept in zip(atlas.split(voxels), tested, strict=True) if kept]
    table = pd.DataFrame({"label": atlas.labels, "region": atlas.names, "n_damaged": damaged})
    regions = Regions(table[tested].reset_index(drop=True), covers)
    plan = replace(plan, study=replace(study, voxels=voxels))
    return plan, Loads.of_matrix(loads[:, tested]), regions
