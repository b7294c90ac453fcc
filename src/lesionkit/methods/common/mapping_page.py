"""The report of a mapping run."""

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.inference.corrections import Corrected
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.side_by_side import side_by_side
from lesionkit.methods.common.figures import cohort_figures, overlap_layer, where_sheets
from lesionkit.methods.common.plan import Plan
from lesionkit.page import (
    Glass,
    Histogram,
    Item,
    Layer,
    Page,
    Sections,
    Sheet,
    Slices,
    Viewer,
)


def mapping_sections(
    more: Page,
    plan: Plan,
    evidence: Evidence,
    corrected: Corrected,
    maps: dict[str, nib.Nifti1Image],
    tables: dict[str, pd.DataFrame],
) -> Sections:
    found = Layer(maps["thresholded"], f"{evidence.symbol}, significant")
    stat = Layer(maps["stat"], evidence.symbol)
    shown: list[Item] = []
    layers = [stat, overlap_layer(maps["overlap"])]
    if len(tables["clusters"]):
        shown.append(
            Slices("Significant voxels. The line bounds those tested.", found, maps["mask"])
        )
        shown.append(Glass("The same, seen through the brain.", found))
        layers.insert(0, found)
    caption = f"Without a threshold. Positive: {plan.study.exposure} goes with the deficit."
    shown.append(Slices(caption, stat))
    shown.append(Viewer(layers))
    sheets = where_sheets(tables) if len(tables["clusters"]) else []
    if plan.regions:
        tests = tables["region_tests"].sort_values("stat", ascending=False)
        sheets.insert(0, Sheet("The regions tested, strongest first (region_tests.tsv).", tests))
    return {
        "The map": shown,
        "Where it lies": sheets,
        **more.drawn(),
        "The cohort": cohort_figures(plan.study, maps),
        "The threshold": _threshold_items(plan, evidence, corrected),
    }


def _threshold_items(plan: Plan, evidence: Evidence, corrected: Corrected) -> list[Item]:
    items: list[Item] = []
    if corrected.null is not None:
        cut = corrected.threshold if corrected.null_cut is None else corrected.null_cut
        caption = f"The null distribution, from {len(corrected.null):,} permutations."
        items.append(
            Histogram(caption, corrected.null, corrected.null_label, {"threshold": cut or 0})
        )
    elif plan.shuffles:
        caption = "The null distribution of the map's largest value, and the observed one."
        null, top = map(evidence.test.to_stat, (evidence.maxima, np.max(evidence.observed)))
        items.append(Histogram(caption, null, "largest value", {"observed": float(top)}))
    formula = (
        evidence.test.has_formula
        and (evidence.test.regresses or plan.options.volume_control == "none")
        and not plan.study.network
    )
    caption = (
        "Corrections side by side, after Kimberg et al., 2007. Effective tests: the number of "
        "independent tests for which Bonferroni would give that threshold; skewed scores can "
        "raise it above the number of voxels. Choose a correction "
        "before you see this table, not from it."
    )
    return [
        *items,
        Sheet(caption, side_by_side(evidence, formula=formula, voxels=not plan.regions)),
    ]
