"""The figures and tables that reports share."""

import nibabel as nib
import pandas as pd

from lesionkit.inference.agreement import rank_correlation
from lesionkit.methods.common.naming import CENTRE, for_print
from lesionkit.methods.common.study import Study
from lesionkit.page import (
    Item,
    Layer,
    Plot,
    Sheet,
    Slices,
)

CENTRES = dict.fromkeys(CENTRE, 0)


def overlap_layer(image: nib.Nifti1Image) -> Layer:
    return Layer(image, "patients lesioned", "amount")


def where_sheets(tables: dict[str, pd.DataFrame]) -> list[Item]:
    """The clusters, and the regions of each atlas."""
    caption = "Clusters, with coordinates in mm (clusters.tsv)."
    if "peak_effect" in tables["clusters"]:
        caption += " The effect is in the score's units, and at a peak it tends to be too high."
    return [
        Sheet(caption, for_print(tables["clusters"], "peak").round(CENTRES)),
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
