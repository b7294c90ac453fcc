"""Sentences and cautions that hold for any study, whatever its method."""

import numpy as np

from lesionkit.errors import counted, joined
from lesionkit.inference.agreement import rank_correlation
from lesionkit.inference.shuffles import Shuffles
from lesionkit.methods.common.study import Study

VOLUME_CONTROL = {
    "both": "Lesion volume was regressed out of both the score and the lesions "
    "(DeMarco & Turkeltaub, 2018).",
    "lesions": "Lesion volume was regressed out of the lesions.",
    "score": "Lesion volume was regressed out of the score.",
    "dtlvc": "To control for lesion volume, each lesion was divided by the square root of its "
    "voxel count (Zhang et al., 2014).",
}
FREELY = (
    "Scores were shuffled freely. If they vary more among patients with large lesions, as most do, "
    "false maps are far commoner than alpha. Compare with the default."
)
NO_FINDING = "No finding does not show that no place matters."


def p_words(p: float, shuffles: int) -> str:
    """No permutation p can be below 1 / (shuffles + 1)."""
    return f"p {'≤' if p * (shuffles + 1) < 1.5 else '='} {p:.2g}"


def voxel_sentence(study: Study) -> str:
    inside = " inside a mask" if study.options.mask is not None else ""
    if study.network:
        return f"We tested {len(study.voxels):,} of these voxels{inside}."
    return (
        f"We tested the {len(study.voxels):,} voxels{inside} that were lesioned in at least "
        f"{counted(study.min_overlap, 'patient')} and spared in as many."
    )


def model_sentences(study: Study, shuffles: Shuffles | None) -> list[str]:
    sentences = [f"We adjusted for {joined(study.adjusted)}."] * bool(study.adjusted)
    if control := VOLUME_CONTROL.get(study.design.volume_control):
        sentences.append(
            control.replace("the lesions", "the connectivity") if study.network else control
        )
    elif not (shuffles and study.within_volume):
        sentences.append("Lesion volume was not controlled.")
    return sentences


def shuffle_sentence(study: Study, shuffles: Shuffles, *, regress: bool = True) -> str:
    what, among = "the scores", ""
    if regress and study.within_volume:
        terms = joined(["lesion volume", "its root", "its logarithm", *study.adjusted])
        what = f"the residuals of the score on {terms} (after Freedman & Lane, 1983)"
    elif regress and study.design.score_basis.shape[1] > 1:
        what = "the residuals of the score (Freedman & Lane, 1983)"
    if study.within_volume:
        sizes = sorted({len(group) for group in shuffles.members})
        size = sizes[0] if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]}"
        among = f", within runs of {size} patients of similar lesion volume"
    if study.options.blocks:
        among += f", within each group of {study.options.blocks}"
    count = f"all {shuffles.count:,} other" if shuffles.exhaustive else f"{shuffles.count:,}"
    seed = "" if shuffles.exhaustive else f" (seed {study.options.seed})"
    return f"The null distribution came from {count} permutations{seed} of {what}{among}."


def study_cautions(study: Study) -> list[str]:
    sample, cautions = study.sample, []
    if study.worse:
        rho = rank_correlation(study.design.volumes, study.design.score)
        if rho < -2 / np.sqrt(len(sample)):
            cautions.append(
                f"Patients with larger lesions do better on this score (Spearman's ρ with the "
                f"deficit is {rho:.2f}). Check that {study.worse} really means impairment."
            )
        if rho > 2 / np.sqrt(len(sample)) and study.options.volume_control == "none":
            cautions.append(
                f"The deficit grows with lesion volume (Spearman's ρ = {rho:.2f}), which was not "
                "regressed out. Tissue that only large lesions reach may appear to matter."
            )
    if left_out := len(sample.patients) - len(sample):
        cautions.append(
            f"Left out: {left_out:,} of the {len(sample.patients):,} patients found. patients.tsv "
            "gives the reason for each."
        )
    for note, ids in sample.noted.items():
        if note not in ("mirrored", "slices filled"):
            cautions.append(f"Kept, but worth a look in patients.tsv: {note} ({len(ids):,}).")
    return cautions
