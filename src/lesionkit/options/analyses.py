"""The options of reading a cohort, and of the analyses of its lesions."""

import re
from collections.abc import Sequence
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import ClassVar, Literal

from lesionkit.options.base import (
    NUMBER,
    POSITIVE,
    SEED,
    SHARE,
    Options,
    between,
    each,
    inherit,
    option,
    whole,
)

OVERLAP = (
    lambda x: re.fullmatch(r"0*[1-9]\d*|\d+(\.\d+)?%", str(x)),
    "a number of patients, such as 10, or a percentage, such as 5%",
)


@dataclass(frozen=True, kw_only=True)
class Loading(Options):
    id_column: str | None = option(None, "Column of patient ids (default: found by matching).")
    sheet: str | None = option(None, "Sheet of the workbook to read.")
    ids: Sequence[str | Path] = option(
        (),
        "For one 4D file: the ids of its volumes in order, as a column of the table, a text "
        "file with one id a line, or a list with commas.",
    )
    missing: Sequence[str] = option((), "A further code for a missing value, such as 999.")
    recode: Sequence[str | float] = option(
        (),
        "Three words, COLUMN OLD NEW: read a value as another, as in age 89+ 90. Repeatable.",
        (lambda x: len(x) % 3 == 0, "a column, the old value and the new one"),
    )
    categorical: Sequence[str] = option((), "A column whose numbers stand for groups.")
    where: str | None = option(None, "Keep the patients who meet a condition: \"sex == 'F'\".")
    exclude: Sequence[str] = option((), "Leave out this patient's mask and row.")
    threshold: float | None = option(None, "Count values of at least this as lesion.", NUMBER)
    continuous: bool = option(False, "Take mask values as the lesion's load, from 0 to 1.")
    resample: str | float | Path | None = option(
        None, "Bring all masks to this voxel size in mm, or to the grid of this image."
    )
    smooth: float | None = option(
        None, "Smooth each lesion by this FWHM in mm.", between(0, 50, "a width below 50 mm")
    )
    mirror: Literal["left", "right"] | None = option(
        None, "Flip each patient whose lesion lies mostly on the other side onto this one."
    )
    fill_slices: bool = option(False, "Fill lesions that were drawn only on every few slices.")

    @property
    def recodings(self) -> list[list[str]]:
        return [list(map(str, self.recode[at : at + 3])) for at in range(0, len(self.recode), 3)]


@dataclass(frozen=True, kw_only=True)
class Atlases(Options):
    atlas: Sequence[str | Path] = option((), "An atlas file or name, to name regions by.")
    atlas_threshold: float = option(0.3, "Cut probabilistic atlases here.", POSITIVE)


@dataclass(frozen=True, kw_only=True)
class Naming(Atlases):
    min_region: float = option(100.0, "List regions with at least this many mm³ in them.", NUMBER)
    connectivity: Literal[6, 18, 26] = option(26, "Neighbours that join voxels into a cluster.")


@dataclass(frozen=True, kw_only=True)
class Model(Options):
    score: str | None = option(None, "Column of scores.")
    deficit: str | None = option(
        None,
        "Which end of the score is impaired: high or low. For a score of two words, the "
        "impaired one.",
    )
    covariates: Sequence[str] = option((), "A column to adjust for.", flag="--covariate")
    min_overlap: str | int | None = option(
        None,
        "Test voxels with at least N or N% of patients lesioned, and as many spared "
        "(default: 5%, kept within 5 to 10).",
        OVERLAP,
    )
    volume_control: Literal["both", "score", "dtlvc", "none"] = option(
        "both",
        "Regress lesion volume out of both score and lesions, or of the score only; divide "
        "each lesion by the root of its voxel count; or do nothing.",
    )
    shuffle: Literal["within-volume", "free"] | None = option(
        None,
        "Shuffle among patients of like lesion volume, or among all (default: within-volume; "
        "free with --volume-control none).",
    )
    blocks: str | None = option(None, "Shuffle only within the groups of this column.")
    mask: str | Path | None = option(None, "Test only the voxels inside this image.")
    alpha: float = option(0.05, "The error rate to keep.", SHARE)
    two_sided: bool = option(False, "Also test damage that goes with better scores.")
    n_perm: int = option(10_000, "Number of permutations.", whole(1, 10_000_000))
    seed: int = option(0, "Seed of the random numbers.", SEED)

    @property
    def sides(self) -> str:
        return "two-sided" if self.two_sided else "one-sided"

    @property
    def shuffled(self) -> Literal["within-volume", "free"]:
        return self.shuffle or ("free" if self.volume_control == "none" else "within-volume")


@dataclass(frozen=True, kw_only=True)
class Mapping(Naming, Model):
    correction: str = option(
        "fwe",
        "fwe, stepdown, continuous, cluster, fdr, fdr-by, bonferroni, patterns, rft or none.",
    )
    v: int = option(100, "For continuous: bound the chance of this many false voxels.",
                    whole(1, 100_000))  # fmt: skip
    cluster_p: float = option(
        0.001,
        "For cluster: the one-voxel p that forms clusters.",
        between(0, 0.25, "a p-value below 0.25"),
    )
    cluster_stat: Literal["size", "mass"] = option("size", "For cluster: what is measured.")
    covariate_regions: Sequence[str | Path] = option(
        (),
        "Adjust for damage to a region: a mask file, or a region of --atlas.",
        flag="--covariate-region",
    )
    cutoff: float | None = option(
        None, "Make a yes/no deficit: scores beyond this are impaired.", NUMBER
    )


@dataclass(frozen=True, kw_only=True)
class Vlsm(Mapping):
    test: str = option("t", "t, welch, brunner-munzel, liebermeister, fisher, chi2 or subtraction.")
    p_values: Literal["permutation", "parametric"] = option(
        "permutation", "Take p-values from permutations, or from the test's formula."
    )
    regions: str | Path | None = option(None, "Test the regions of this atlas, not voxels.")


@dataclass(frozen=True, kw_only=True)
class Svr(Mapping):
    volume_control: Literal["both", "score", "dtlvc", "none"] = inherit(
        Model, "volume_control", "dtlvc"
    )
    kernel: Literal["rbf", "linear"] = option("rbf", "The kernel.")
    cost: float | None = option(None, "C (default: from the score's spread).", POSITIVE)
    gamma: float | None = option(None, "γ (default: from the distances between lesions).", POSITIVE)
    epsilon: float = option(
        0.1,
        "ε, for a score scaled to at most 100.",
        between(0, 50, "a number above 0 and below 50"),
    )
    tune: bool = option(False, "Choose C and γ by cross-validation.")


@dataclass(frozen=True, kw_only=True)
class Svm(Mapping):
    cost: float | None = option(None, "C (default: chosen by cross-validation).", POSITIVE)
    top: int | None = option(None, "Also map this many voxels of largest weight.", whole(1, 10**8))


@dataclass(frozen=True, kw_only=True)
class Finemap(Naming, Model):
    two_sided: ClassVar[bool] = False  # type: ignore[misc]
    volume_control: Literal["both", "none"] = option(
        "both", "Allow for an effect of lesion volume, or do not."
    )
    cutoff: float | None = inherit(Mapping, "cutoff", None)
    cut: float = option(0.25, "Mark voxels with this share of the highest probability.", SHARE)
    steps: int = option(15_000, "The length of each chain.", whole(1000, 10**8))


@dataclass(frozen=True, kw_only=True)
class PredictFit(Options):
    score: str | None = inherit(Model, "score", None)
    covariates: Sequence[str] = option((), "A further column to predict from.", flag="--covariate")
    cutoff: float | None = option(None, "Predict whether the score is above this.", NUMBER)
    seed: int = inherit(Model, "seed", 0)


@dataclass(frozen=True, kw_only=True)
class Planning(Model):
    effect: float = option(MISSING, "The difference in score that damage makes.", POSITIVE)
    sd: float = option(1.0, "The score's standard deviation, in the units of --effect.", POSITIVE)


@dataclass(frozen=True, kw_only=True)
class Power(Planning):
    power: float = option(0.8, "The power to aim for.", between(0.05, 1, "a share such as 0.8"))


@dataclass(frozen=True, kw_only=True)
class Discriminate(Atlases, Planning):
    effect: float = inherit(Planning, "effect", 1.0)
    at: Sequence[str | float | Path] = option(
        MISSING, "A place: X Y Z in mm, a mask file, or a region of --atlas."
    )
    versus: Sequence[str | float | Path] = option((), "A second place, to test the first against.")


@dataclass(frozen=True, kw_only=True)
class Check(Options):
    scores: Sequence[str] = option((), "Describe only this column (default: all).", flag="--score")
    groups: str | None = option(None, "Show the overlap in each group of this column.")


@dataclass(frozen=True, kw_only=True)
class Cut(Options):
    threshold: float | None = option(
        None,
        "Count values of at least this, or at most if it is negative (default: all but 0).",
        NUMBER,
    )


@dataclass(frozen=True, kw_only=True)
class Label(Naming, Cut):
    pass


@dataclass(frozen=True, kw_only=True)
class Paper(Options):
    map: str | None = option(None, "The map to draw, such as overlap (default: each main one).")
    slices: Sequence[float] = option(
        (),
        "The z of axial slices in mm (default: eight through the map).",
        each(between(-72.5, 90, "heights from -72 to 89 mm")),
    )
    glass: bool = option(False, "Draw each map on a glass brain.")


@dataclass(frozen=True, kw_only=True)
class Rerun(Options):
    moved: Sequence[str | Path] = option(
        (),
        "Two folders: where the inputs were, and where they are now.",
        (lambda x: len(x) in (0, 2), "the old folder and the new one"),
    )
    allow_changes: bool = option(False, "Go on although an input has changed.")


@dataclass(frozen=True, kw_only=True)
class Demo(Options):
    seed: int = option(0, "Seed of the synthetic cohort.", SEED)
