"""From a plan and a test to maps and tables: the part that every mapping method shares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.inference.corrections import CORRECTIONS, Corrected, passes
from lesionkit.inference.effects import mean_difference, share_difference
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.tests.base import Test
from lesionkit.methods.common.account import Account
from lesionkit.methods.common.naming import PEAK, name_map
from lesionkit.methods.common.plan import Plan
from lesionkit.methods.common.study import Study


@dataclass(frozen=True)
class Regions:
    """The regions that a test's features stand for."""

    table: pd.DataFrame
    covers: list[np.ndarray]  # for each, its places among the study's voxels

    def shown(self, stats: np.ndarray, significant: np.ndarray) -> np.ndarray:
        """The region that each voxel shows. Where they overlap, the strongest."""
        shown = np.empty(max(cover.max() for cover in self.covers) + 1, int)
        for region in np.lexsort([stats, significant]):
            shown[self.covers[region]] = region
        return shown


@dataclass(frozen=True)
class Outline:
    """A map without its images, tables and words, for simulations. One value for each voxel."""

    voxels: np.ndarray
    stat: np.ndarray
    beta: np.ndarray  # the statistic before it is standardised
    logp: np.ndarray
    found: np.ndarray


def outline_mapping(plan: Plan, build_test: Callable[[Study, Any], Test]) -> Outline:
    plan = plan.testable()
    test = build_test(plan.study, plan.options)
    evidence, corrected = _weighed(plan, test)
    index = test.features.index
    found = passes(corrected.log_p, plan.options.alpha) & evidence.right_sign[index]
    stat, logp = test.raw if test.shows_raw else evidence.stat, evidence.log_p / -np.log(10)
    return Outline(plan.study.voxels, stat[index], test.raw[index], logp[index], found)


def _weighed(plan: Plan, test: Test) -> tuple[Evidence, Corrected]:
    lesions, voxels = plan.study.sample.lesions, plan.study.voxels
    evidence = Evidence(test, plan.shuffles, plan.parametric, lesions, voxels, plan.options)
    return evidence, CORRECTIONS[plan.options.correction].apply(evidence)


def run_mapping(plan: Plan, test: Test, regions: Regions | None = None) -> Account:
    study, options = plan.study, plan.options
    evidence, corrected = _weighed(plan, test)
    values = _values(evidence, corrected)
    tests = {}
    if regions:
        tests = {"region_tests": _region_tests(regions.table, values)}
        shown = regions.shown(evidence.sided(values["stat"]), values["thresholded"] != 0)
        values = {name: column[shown] for name, column in values.items()}

    found = values["thresholded"] != 0
    voxels, stats = study.voxels[found], values["stat"][found]
    tables = name_map(study.grid, voxels, stats, study.voxels, plan.atlases, options)
    peaks = study.grid.nearest(tables["clusters"][PEAK].to_numpy(float))
    peaks = np.searchsorted(study.voxels, peaks)
    tables["clusters"].insert(4, "p_corrected", 10 ** -values["logp_corrected"][peaks])
    tables["clusters"]["peak_effect"] = values["effect"][peaks]
    tables |= tests | {"patients": study.sample.patients}
    return Account(plan, evidence, corrected, _maps(plan, evidence, values), tables)


def _values(evidence: Evidence, corrected: Corrected) -> dict[str, np.ndarray]:
    """The value of every map at each unit."""
    test, options, index = evidence.test, evidence.options, evidence.features.index
    if test.yes_no:
        effects = share_difference(test.features, test.design)
    else:
        effects = mean_difference(test.features, test.design, options.n_jobs)
    values = {
        "stat": test.raw if test.shows_raw else evidence.stat,
        "z": evidence.z,
        **dict(zip(("effect", "effect_low", "effect_high"), effects, strict=True)),
        "logp": evidence.log_p / -np.log(10) + 0,
    }
    if evidence.standardised and not test.shows_raw:
        values[test.raw_name] = test.raw
    values = {name: column.astype(np.float32)[index] for name, column in values.items()}
    # A voxel of the wrong sign must not pass for those who cut this map themselves.
    log_p = np.where(evidence.right_sign[index], corrected.log_p, 0)
    values["logp_corrected"] = log_p / -np.log(10) + 0
    values["thresholded"] = np.where(passes(log_p, options.alpha), values["stat"], 0)
    return values


def _maps(
    plan: Plan, evidence: Evidence, values: dict[str, np.ndarray]
) -> dict[str, nib.Nifti1Image]:
    test, study = evidence.test, plan.study
    own = test.intent, (test.df,) if test.intent == "t test" else ()
    stat = ("z score", ()) if evidence.standardised and not test.shows_raw else own
    intents = {"stat": stat, "thresholded": stat, test.raw_name: own, "z": ("z score", ())}
    intents |= dict.fromkeys(("logp", "logp_corrected"), ("log10 p value", ()))
    return {
        name: study.grid.image(study.voxels, column, *intents.get(name, ("estimate", ())))
        for name, column in values.items()
    } | study.coverage()


def _region_tests(regions: pd.DataFrame, values: dict[str, np.ndarray]) -> pd.DataFrame:
    return regions.assign(
        **{name: values[name] for name in ("stat", "z", "effect", "effect_low", "effect_high")},
        p=10 ** -values["logp"].astype(float),
        p_corrected=10 ** -values["logp_corrected"],
        significant=values["thresholded"] != 0,
    )
