"""The report of `check`. It names patients."""

import nibabel as nib
import pandas as pd

from lesionkit.data.sample import Sample
from lesionkit.methods.common.figures import overlap_layer
from lesionkit.page import (
    Histogram,
    Item,
    Layer,
    Plot,
    Sections,
    Sheet,
    Slices,
    Thumbnails,
    Viewer,
)

MOST_COLUMNS = 12  # that get figures; the table lists them all


def sections(
    sample: Sample,
    maps: dict[str, nib.Nifti1Image],
    tables: dict[str, pd.DataFrame],
    columns: dict[str, pd.Series],
    groups: dict[str, nib.Nifti1Image],
) -> Sections:
    patients, curve = tables["patients"], tables["shared_territory"]
    ml = sample.lesions.loads * sample.cohort.grid.voxel_mm3 / 1000
    overlap = overlap_layer(maps["overlap"])
    volume = Layer(maps["mean_volume"], "mean lesion volume (mm³)", "amount")
    coverage: list[Item] = [
        Slices("Lesion overlap.", overlap),
        Slices("The mean volume of the lesions that reach each voxel.", volume),
        Viewer([overlap, volume]),
        Histogram("Lesion volumes.", ml, "lesion volume (ml)"),
        Plot(
            "How much of the lesioned territory is shared (after Ren et al., 2022).",
            curve.percent_of_patients.to_numpy(),
            curve.percent_of_territory.to_numpy(),
            ("shared by at least this % of patients", "% of the territory"),
            "line",
        ),
        Sheet("What each --min-overlap leaves to test (coverage.tsv).", tables["coverage"]),
    ]
    coverage += [
        Slices(f"Overlap in the group “{name}”.", overlap_layer(image))
        for name, image in groups.items()
    ]
    scores: list[Item] = [
        Sheet("The columns, among usable patients (scores.tsv).", tables["scores"])
    ]
    numeric = [c for c in columns.values() if pd.api.types.is_float_dtype(c) and c.nunique() > 1]
    for column in numeric[:MOST_COLUMNS]:
        name = str(column.name)
        scores.append(Histogram(f"The distribution of {name}.", column.dropna().to_numpy(), name))
        labels = "lesion volume (ml)", name
        scores.append(Plot(f"{name} against lesion volume.", ml, column.to_numpy(), labels))

    odd = patients[(patients.reason != "") | (patients.note != "")]
    odd = odd.sort_values("note", ascending=False, kind="stable")[["id", "reason", "note"]]
    lesions = [
        (
            f"{row.id} · {row.volume_mm3 / 1000:.3g} ml · {row.side}",
            f"{row.reason} {row.note}",
            mask,
        )
        for row, member in zip(patients.itertuples(), sample.cohort.members, strict=True)
        if (mask := member.mask) and not mask.empty
    ]
    caption = (
        "Each lesion in three slices (red), over its whole extent (orange), with the left "
        "hemisphere on the left. Look for lesions on the wrong side or outside the brain."
    )
    return {
        "Patients to look at": [Sheet("Left out, or kept with a note (patients.tsv).", odd)]
        * bool(len(odd)),
        "Coverage": coverage,
        "Scores": scores * bool(columns),
        "Every lesion": [Thumbnails(caption, lesions)],
    }
