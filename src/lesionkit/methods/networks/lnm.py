"""Lesion network mapping."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.data.atlas import load_atlases
from lesionkit.data.cohort import Cohort
from lesionkit.data.stack import Stack
from lesionkit.errors import Problems, counted
from lesionkit.inference.tests.linear import Linear
from lesionkit.methods.common import wording
from lesionkit.methods.common.command import command
from lesionkit.methods.common.figures import overlap_layer, where_sheets
from lesionkit.methods.common.mapping import run_mapping
from lesionkit.methods.common.naming import name_map
from lesionkit.methods.common.plan import Plan, plan_mapping
from lesionkit.methods.common.study import plan_study
from lesionkit.methods.networks.placing import CORRECTED_P, Networks, Placed, hub_caution
from lesionkit.options.networks import Lnm
from lesionkit.page import Glass, Item, Layer, Page, Sections, Sheet, Slices, Viewer
from lesionkit.result import Result

CUTS = (70, 80, 90)
NO_TEST = (
    "Shared connectivity is no test: lesions that lie close together share a network whatever "
    "they cause. Give --score, with unaffected patients too, to test it."
)


def prepare(cohort: Cohort, options: Lnm) -> tuple[Plan, Placed]:
    problems = Problems()
    placed = Placed.of(cohort, options, problems)
    if options.score is not None:
        plan = plan_mapping(placed.cohort, options, problems, adapt=placed.fitted, by_voxel=False)
        return plan, placed
    with problems.collect():
        atlases = load_atlases(options.atlas, options, placed.store.grid)
    study = placed.fitted(plan_study(placed.cohort, options, problems, by_voxel=False))
    return Plan(options, study, None, False, atlases, None), placed


@command(Lnm)
def lnm(cohort: Cohort, options: Lnm) -> Result:
    """Each lesion's network, what they share and, given a score, where they go with it."""
    plan, placed = prepare(cohort, options)
    store, study = placed.store, plan.study
    study.sample.announce()
    networks = Networks(store, study.sample, options)
    stack = Stack(store.grid, store.brain, networks.connectivity.mean)
    mean, (positive, negative) = stack.rows.mean(axis=0, dtype=float), networks.connected
    shared = np.where(positive >= negative, positive, -negative)
    plain = {"connectivity_mean": mean, "share_positive": positive, "share_negative": negative}
    plain |= {f"share_{cut}": shared * (np.abs(shared) >= cut / 100 - 1e-9) for cut in CUTS}
    maps = {
        "connectivity": stack.image("estimate"),
        "connectivity_t": replace(stack, rows=networks.connectivity.t).image(
            "t test", len(store.people) - 1
        ),
        "degree": store.grid.image(store.brain, store.degree),
    } | {name: store.grid.image(store.brain, values) for name, values in plain.items()}
    figures = {
        "n_people": len(store.people),
        "t_threshold": networks.t_cut,
        "mean_degree_r": networks.like_degree(mean[None], store.brain)[0],
    }
    if options.score is None:
        return _shared_network(plan, networks, shared, maps, figures)

    plan = replace(plan, study=replace(study, network=stack)).testable()
    account = run_mapping(plan, Linear(plan.study.features, plan.study.design))
    r = networks.like_degree(account.evidence.stat[None], plan.study.voxels)[0]
    finding = f"The t map correlates {r:.2f} with the connectome's degree map."
    sections: Sections = {"The lesions' networks": _averages(maps, figures)}
    more = Page("Lesion network map", finding, sections, hub_caution("The map", r))
    account = replace(account, maps=account.maps | maps, inputs=networks.sentences())
    return account.result(more, degree_r=r, **figures)


def _shared_network(
    plan: Plan,
    networks: Networks,
    shared: np.ndarray,
    maps: dict[str, nib.Nifti1Image],
    figures: dict,
) -> Result:
    study, options, store = plan.study, networks.options, networks.store
    grid, voxels, n = store.grid, study.voxels, len(study.sample)
    shared = shared[np.searchsorted(store.brain, voxels)]
    found = np.abs(shared) >= CUTS[-1] / 100 - 1e-9
    maps |= study.coverage() | {
        "stat": grid.image(voxels, shared, "estimate"),
        "thresholded": grid.image(voxels[found], shared[found], "estimate"),
    }
    cuts = pd.DataFrame({"percent_of_patients": CUTS})
    for name, sign in (("positive_mm3", 1), ("negative_mm3", -1)):
        cuts[name] = [np.sum(sign * shared >= cut / 100 - 1e-9) * grid.voxel_mm3 for cut in CUTS]
    tables = name_map(grid, voxels[found], shared[found], voxels, plan.atlases, options)
    tables |= {"cuts": cuts, "patients": study.sample.patients}
    r = networks.like_degree(shared[None], voxels)[0]
    extent = "positively with {:,.0f} mm³ and negatively with {:,.0f} mm³"
    extent = extent.format(*cuts.iloc[-1, 1:]) if found.any() else "with no voxel"
    finding = (
        f"At least {CUTS[-1]}% of the {counted(n, 'lesion')} are connected {extent}; the largest "
        f"share is {np.abs(shared).max():.0%}. The map correlates {r:.2f} with the connectome's "
        "degree map."
    )
    why = "" if options.t_threshold else f", for two-sided p < {CORRECTED_P:f} after Bonferroni"
    methods = [
        *study.sample.sentences(),
        *networks.sentences(),
        f"A lesion counted as connected with a voxel where the one-sample t over people passed "
        f"±{networks.t_cut:.2f}{why}.",
        "We mapped the share of patients connected (Ren et al., 2022).",
    ]
    cautions = [*hub_caution("The map", r), NO_TEST, *wording.study_cautions(study)]
    if not shared.any():
        cautions.insert(
            0,
            f"No lesion passed t = {networks.t_cut:.1f} anywhere. A connectome of "
            f"{len(store.people):,} people may be too small for that; see --t-threshold.",
        )

    def sections() -> Sections:
        whole = Layer(maps["stat"], "share of patients connected")
        cut = Layer(maps[f"share_{CUTS[0]}"], whole.label)
        shown: list[Item] = [
            Slices("The share of patients connected. Negative: anticorrelated.", whole),
            Sheet("The volume at each cut (cuts.tsv).", cuts),
            Viewer([whole, Layer(maps["connectivity_mean"], "mean z")]),
        ]
        if cuts.iloc[0, 1:].any():
            shown.insert(1, Glass(f"Where at least {CUTS[0]}% are connected.", cut))
        overlap = overlap_layer(maps["overlap"])
        return {
            "The shared network": shown,
            f"Where {CUTS[-1]}% are connected": where_sheets(tables),
            "The lesions' networks": [
                *_averages(maps, figures),
                Slices("Lesion overlap.", overlap),
            ],
        }

    figures |= {
        "statistic": "share of patients connected",
        "n_patients": n,
        "n_voxels": len(voxels),
        "degree_r": r,
    }
    page = Page("Lesion network map", finding, sections, cautions, methods)
    return Result(maps, tables, figures, page)


def _averages(maps: dict[str, nib.Nifti1Image], figures: dict) -> list[Item]:
    return [
        Slices("The mean of all lesions' networks.", Layer(maps["connectivity_mean"], "mean z")),
        Slices(
            "The connectome's degree: each voxel's mean correlation with all others. The mean "
            f"network correlates {figures['mean_degree_r']:.2f} with it.",
            Layer(maps["degree"], "degree"),
        ),
    ]
