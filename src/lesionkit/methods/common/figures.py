"""The figures and tables that reports share."""

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.inference.corrections import Corrected
from lesionkit.inference.evidence import Evidence
from lesionkit.inference.side_by_side import side_by_side
from lesionkit.methods.common.naming import CENTRE
from lesionkit.methods.common.plan import Plan
from lesionkit.methods.common.study import Study
from lesionkit.methods.common.wording import rank_correlation
from lesionkit.page import (
    Glass,
    Histogram,
    Item,
    Layer,
    Page,
    Plot,
    Sections,
    Sheet,
    Slices,
    Viewer,
)

CENTRES = dict.fromkeys(CENTRE, 0)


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
        **more.sections(),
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
        "independent tests for which Bonferroni would give that threshold. Choose a correction "
        "before you see this table, not from it."
    )
    return [
        *items,
        Sheet(caption, side_by_side(evidence, formula=formula, voxels=not plan.regions)),
    ]


def overlap_layer(image: nib.Nifti1Image) -> Layer:
    return Layer(image, "patients lesioned", "amount")


def where_sheets(tables: dict[str, pd.DataFrame]) -> list[Item]:
    """The clusters, and the regions of each atlas."""
    return [
        Sheet(
            "Clusters, with coordinates in mm (clusters.tsv).", tables["clusters"].round(CENTRES)
        ),
        *(
            Sheet(f"Overlap with the atlas {name} (regions.tsv).", rows.drop(columns="atlas"))
            for name, rows in tables["regions"].groupby("atlas", sort=False)
        ),
    ]


def cohort_figures(study: Study, maps: dict[str, nib.Nifti1Image]) -> list[Item]:
    sample, grid = study.sample, study.grid
    tested = len(study.voxels) * grid.voxel_mm3 / 1000
    items: list[Item] = [
        Slices(
            f"Lesion overlap of the {len(sample):,} patients.",
            overlap_layer(maps["overlap"]),
        ),
        Slices(
            f"The voxels tested ({tested:,.0f} ml). Of the rest, the analysis says nothing.",
            Layer(maps["mask"], "tested", "flat"),
        ),
    ]
    if study.options.score is not None:
        column = sample.columns[study.options.score]
        rho = rank_correlation(study.design.volumes, study.design.score)
        items.append(
            Plot(
                f"Score against lesion volume. Spearman's ρ of volume and deficit is {rho:.2f}.",
                study.design.volumes * grid.voxel_mm3 / 1000,
                column.to_numpy(),
                ("lesion volume (ml)", str(column.name)),
            )
        )
    return items
