"""What a mapping run says about itself: its finding, cautions, methods and summary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import nibabel as nib
import pandas as pd

from lesionkit.errors import counted
from lesionkit.inference.corrections import CORRECTIONS, Corrected
from lesionkit.inference.evidence import Evidence
from lesionkit.methods.common import wording
from lesionkit.methods.common.mapping_page import mapping_sections
from lesionkit.methods.common.naming import atlas_sentences, place_of
from lesionkit.methods.common.plan import Plan
from lesionkit.page import Page
from lesionkit.result import Result

NOTHING = Page("Lesion–symptom map", "")
CLAIMS = {
    "cluster": "A significant cluster holds an effect somewhere. It does not show that each of its "
    "voxels matters, and lesion clusters tend to spill beyond the critical tissue.",
    "continuous": "This correction tolerates up to {v:,} false voxels, less one. A result of about "
    "that size may be wholly false.",
    "fdr": "The false discovery rate allows false voxels in every map. With a strong effect, it "
    "takes in much tissue that is only damaged alongside.",
    "none": "Nothing was corrected for the many tests, so some voxels pass by chance.",
}
CLAIMS["fdr-by"] = CLAIMS["fdr"]
DISPLACED = (
    "Strokes follow the arteries, so tissue that is only damaged along with the critical place can "
    "be significant too, and the map can be shifted by a centimetre or more (Mah et al., 2014). "
    "“lesionkit discriminate” shows which places this cohort can tell apart."
)
LOCAL_CAUSE = (
    "A deficit that comes from one place also gives a significant network: that of the place. "
    "Compare with “lesionkit vlsm” before you conclude that the network matters."
)


@dataclass(frozen=True)
class Account:
    plan: Plan
    evidence: Evidence
    corrected: Corrected
    maps: dict[str, nib.Nifti1Image]
    tables: dict[str, pd.DataFrame]
    inputs: Sequence[str] = ()  # sentences on what was made of the lesions before the test

    def result(self, more: Page = NOTHING, **figures: Any) -> Result:
        """`more` is what the method adds to the report, and `figures` to the summary."""
        study, evidence, corrected = self.plan.study, self.evidence, self.corrected
        page = Page(
            f"{more.title} of {study.options.score}",
            f"{self.finding()} {more.finding}".strip(),
            partial(mapping_sections, more, self.plan, evidence, corrected, self.maps, self.tables),
            [*more.cautions, *self.cautions()],
            [*self.methods(), *more.methods],
        )
        on_z = evidence.standardised and evidence.test.shows_raw
        own = {
            "statistic": evidence.symbol,
            "n_patients": len(study.sample),
            "n_voxels": len(study.voxels),
            "n_patterns": len(evidence.features),
            "n_significant": self.tables["clusters"].n_voxels.sum(),
            "n_permutations": evidence.n_perm,
            "min_overlap": study.min_overlap,
            "df": evidence.test.df,
            "threshold": None if on_z else corrected.threshold,
            "p_threshold": corrected.p_threshold,
            "z_threshold": corrected.threshold if on_z else None,
            "cluster_threshold": corrected.null_cut,
            "settings": {"shuffle": study.options.shuffled if evidence.shuffles else None},
        }
        return Result(self.maps, self.tables, own | figures, page)

    def finding(self) -> str:
        options, study, clusters = self.plan.options, self.plan.study, self.tables["clusters"]
        level = f"{len(study.sample):,} patients; correction: {options.correction}, "
        level += f"alpha {options.alpha:g}"
        if clusters.empty:
            unit = "region" if self.plan.regions else "voxel"
            return (
                f"At no {unit} did {study.exposure} go significantly with {study.worse} ({level})."
            )
        claims = []
        for sign, verb in ((1, "with"), (-1, "against")):
            own = clusters[clusters.peak * sign > 0]
            if own.empty:
                continue
            extent = f"{own.volume_mm3.sum():,.0f} mm³ in {counted(len(own), 'cluster')}"
            if len(own) > 1:
                extent += f" ({own.volume_mm3.max():,.0f} mm³ in the largest)"
            top = own.loc[own.peak.abs().idxmax()]
            where = place_of(top, "peak")
            if self.plan.regions:
                tests = self.tables["region_tests"].query(f"significant and stat * {sign} > 0")
                extent = counted(len(tests), "region")
                where = f"in {tests.region[tests.stat.abs().idxmax()]}"
            claims.append(
                f"to {extent} went {verb} {study.worse}, most strongly {where}, with "
                f"{self.evidence.symbol} = {top.peak:.2f}"
            )
        return f"{study.exposure.capitalize()} {f'; {study.exposure} '.join(claims)} ({level})."

    def cautions(self) -> list[str]:
        options, study, evidence = self.plan.options, self.plan.study, self.evidence
        cautions = wording.study_cautions(study)
        if evidence.parametric:
            cautions.append(
                "Parametric p-values trust the test's formula far into its tail. With skewed "
                "scores, or scores that vary more among large lesions, they give false maps far "
                "more often than alpha. Confirm the result with permutations."
            )
        if self.plan.shuffles and not study.within_volume and options.volume_control != "none":
            cautions.append(wording.FREELY)
        if options.correction.startswith("fdr") and not evidence.parametric:
            count = len(evidence.features.index)
            tests = count * CORRECTIONS[options.correction].penalty(count)
            fewest = math.ceil(tests / (evidence.n_perm + 1) / options.alpha)
            cautions += [
                f"With {evidence.n_perm:,} permutations, this correction cannot find an effect of "
                f"fewer than about {fewest:,} voxels. Raise --n-perm to look for smaller ones."
            ] * (fewest > 1 and self.tables["clusters"].empty)
        if self.tables["clusters"].empty:
            hint = " “lesionkit power” maps how large an effect this cohort could have missed."
            return [*cautions, wording.NO_FINDING + hint * (not study.network)]
        if options.correction in CLAIMS and not self.plan.regions:
            cautions.append(CLAIMS[options.correction].format(v=options.v))
        return [*cautions, LOCAL_CAUSE if study.network else DISPLACED]

    def methods(self) -> list[str]:
        options, study, evidence = self.plan.options, self.plan.study, self.evidence
        test, shuffles, regions = evidence.test, self.plan.shuffles, self.plan.regions
        units = wording.voxel_sentence(study)
        if regions:
            units = (
                f"We tested the fraction lesioned of the {len(evidence.features):,} regions of the "
                f"atlas {regions} that were damaged in at least {study.min_overlap} patients."
            )
        sentences = [
            *study.sample.sentences(),
            *self.inputs,
            units,
            f"{study.exposure.capitalize()} was related to {study.worse} by {test.title}; tests "
            f"were {options.sides}.",
            *wording.model_sentences(study, shuffles),
        ]
        if evidence.parametric:
            sentences.append("Uncorrected p-values came from the test's formula.")
        if shuffles:
            sentences.append(wording.shuffle_sentence(study, shuffles, regress=test.regresses))
        if evidence.standardised:
            sentences.append(
                "To put all voxels on one scale, each one's statistic was standardised by its mean "
                "and spread over further permutations."
            )
        sentences.append(self.corrected.sentence.format(alpha=f"{options.alpha:g}"))
        return sentences + atlas_sentences(self.plan.atlases)
