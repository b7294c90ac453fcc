"""What a `finemap` run says about itself."""

import nibabel as nib
import numpy as np
import pandas as pd

from lesionkit.errors import counted, joined
from lesionkit.inference.fine.guard import BALLS
from lesionkit.inference.fine.model import MOST
from lesionkit.inference.fine.posterior import CHAINS
from lesionkit.methods.common import wording
from lesionkit.methods.common.figures import cohort_figures, where_sheets
from lesionkit.methods.common.naming import atlas_sentences, for_print, place_of
from lesionkit.methods.common.plan import Plan
from lesionkit.methods.common.study import Study
from lesionkit.options.analyses import Finemap
from lesionkit.page import (
    Glass,
    Histogram,
    Item,
    Layer,
    Overlay,
    Page,
    Sections,
    Sheet,
    Slices,
    Viewer,
)

NEW = (
    "This method is new, and has been validated by simulation only. It assumes a few compact "
    "regions among the voxels tested; a cause outside them is put at the nearest ones."
)
STEADY = 0.7  # the correlation between the maps of two halves of the chains
SURE = 0.8  # the presence from which the finding names an effect
FAINT = 0.03  # of the highest probability; not drawn
WIDE_MM3 = 30_000


def text(plan: Plan, options: Finemap, tables: dict[str, pd.DataFrame], figures: dict) -> Page:
    study, effects, cautions = plan.study, tables["effects"], [NEW]
    assert plan.shuffles
    level = f"{len(study.sample):,} patients; {wording.p_words(figures['p'], plan.shuffles.count)}"
    if effects.empty:
        finding = f"The place of the lesion did not go significantly with {study.worse} ({level})."
        cautions.append(wording.NO_FINDING)
    else:
        top = tables["clusters"].loc[tables["clusters"].peak.idxmax()]
        finding = (
            f"The place of the lesion went with {study.worse} ({level}). The probability is "
            f"highest, {top.peak:.2f}, {place_of(top, 'peak')}. {_claims(effects)}"
        )
    for row in effects.itertuples():
        if row.credible_places:
            cautions.append(
                f"This cohort cannot tell where effect {row.effect} lies: its credible region "
                f"covers {joined(row.credible_places.split('; '))}."
            )
        elif row.credible_mm3 > WIDE_MM3:
            cautions.append(
                f"This cohort places effect {row.effect} only loosely: its credible region has "
                f"{row.credible_mm3:,.0f} mm³."
            )
    if len(effects) and figures["chains_r"] < STEADY:
        cautions.append(
            f"Two halves of the chains gave different maps (r = {figures['chains_r']:.2f}). Run "
            f"again with --steps {10 * options.steps}."
        )
    cautions += [wording.FREELY] * (not study.within_volume and options.volume_control != "none")
    others = study.adjusted + ["any effect of lesion volume"] * (options.volume_control != "none")
    allowed = f", allowing for {joined(others)}" * bool(others)
    methods = [
        *study.sample.sentences(),
        wording.voxel_sentence(study),
        f"Whether the place of the lesion went with {study.worse} was tested once, one-sided at "
        f"alpha {options.alpha:g}, by the mean Bayes factor of damage to balls of "
        f"{joined(list(map(str, BALLS)))} mm radius.",
        wording.shuffle_sentence(study, plan.shuffles),
        *[
            f"The deficit was then modelled as a rising function of damage to up to {MOST} "
            f"ellipsoids of unknown place, size and shape{allowed}. The posterior came from "
            f"{CHAINS} Metropolis chains of {options.steps:,} steps. Voxels with at least "
            f"{options.cut:g} times the highest probability of lying in an ellipsoid were marked. "
            "This fine-mapping is new, and has been validated by simulation only."
        ]
        * (not effects.empty),
        *atlas_sentences(plan.atlases),
    ]
    cautions += wording.study_cautions(study)
    return Page(f"Fine map of {options.score}", finding, cautions=cautions, methods=methods)


def _claims(effects: pd.DataFrame) -> str:
    placed = (effects.credible_places == "") & (effects.credible_mm3 <= WIDE_MM3)
    sure, claims = effects[placed & (effects.presence >= SURE)], []
    for _, row in sure.iterrows():
        claims.append(
            f"One clear effect lies {place_of(row, 'centre')}; losing all of it adds "
            f"{row['size']:.3g} to the deficit (95% interval {row.size_low:.3g} to "
            f"{row.size_high:.3g})."
        )
    if unsure := len(effects) - len(sure):
        effect = "further effect" if claims else "effect"
        claims.append(f"The data suggest {counted(unsure, effect)} of uncertain presence or place.")
    return " ".join(claims)


def sections(
    study: Study,
    maps: dict[str, nib.Nifti1Image],
    tables: dict[str, pd.DataFrame],
    evidence: np.ndarray,
) -> Sections:
    beside = {"vlsm": maps["vlsm"], "finemap": maps["thresholded"]}
    shown: list[Item] = [Overlay("Beside the voxels that “lesionkit vlsm” marks.", beside)]
    effects: list[Item] = []
    if len(table := tables["effects"]):
        values = np.ravel(maps["probability"].dataobj, "F")
        visible = np.flatnonzero(values > FAINT * values.max())
        chances = Layer(study.grid.image(visible, values[visible]), "probability", "amount")
        found = Layer(maps["thresholded"], "probability")
        shown += [
            Slices("The probability that each voxel is part of a critical region.", chances),
            Glass("The voxels above the cut, seen through the brain.", found),
            Viewer([found, chances, Layer(maps["vlsm"], "t of vlsm, significant")]),
        ]
        credible = maps["credible"]
        regions = {f"effect {x}": credible.slicer[..., x - 1] for x in table.effect}
        caption = (
            "Size: the deficit when all of the region is lost, in the score's units, with a 95% "
            "interval. Presence: the probability that the effect is there. Where the credible "
            "region is wide, the centre and its name say little (effects.tsv)."
        )
        effects = [
            Sheet(caption, for_print(table, "centre")),
            Overlay("The 95% credible region for the centre of each effect.", regions),
            *where_sheets(tables),
        ]
    marks = {"observed": float(evidence[0])}
    null = Histogram("The test of the whole map.", evidence[1:], "log evidence", marks)
    return {
        "The map": shown,
        "The effects": effects,
        "The cohort": [*cohort_figures(study, maps), null],
    }
