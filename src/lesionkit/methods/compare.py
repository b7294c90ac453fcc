"""How well maps agree."""

import itertools
import math
from collections.abc import Iterable

import numpy as np
import pandas as pd
lazy from scipy.optimize import linear_sum_assignment

from lesionkit.data.grid import Grid
from lesionkit.data.mask import Mask
from lesionkit.errors import InputError, Problems, counted, joined
from lesionkit.inference.agreement import dice, pearson
from lesionkit.methods.common.command import command
from lesionkit.methods.common.subjects import Given, Subject, named, read_subject
from lesionkit.options.analyses import Cut
from lesionkit.page import Overlay, Page, Sections, Sheet
from lesionkit.result import Result

SETTINGS = {
    "n_patients": "their number of patients",
    "covariates": "--covariate",
    "volume_control": "--volume-control",
}
METHOD = (
    "We compared the maps in pairs. "
    "Dice and the distance between centres of mass were taken on the thresholded maps, with every "
    "voxel weighted alike; for Dice, a voxel had to have the same sign in both. Pearson's "
    "correlation was taken without a threshold, over the voxels tested in both results or, for "
    "plain maps, those that were not 0 in either. Maps were brought to the finest of their grids "
    "by nearest neighbour."
)


@command(Cut)
def compare(maps: Iterable[Given], options: Cut) -> Result:
    """Dice, correlation and distance for each pair, as the table `comparison`.

    `maps` holds results, their folders, images or paths; a mapping gives them names.
    """
    subjects = _read(named(maps), options.threshold)
    grids = [subject.whole.grid for subject in subjects.values()]
    grid = min(grids, key=lambda grid: grid.voxel_mm3).around(grids)
    grid.check_size("Together, the maps")
    placed = {name: _placed(subject, grid) for name, subject in subjects.items()}
    pairs = itertools.combinations(placed, 2)
    table = pd.DataFrame([{"a": a, "b": b} | _agreement(placed[a], placed[b]) for a, b in pairs])
    found = {name: subject.found.voxels()[0] for name, subject in placed.items()}
    agreement = grid.image(*np.unique(np.concatenate(list(found.values())), return_counts=True))

    def span(column: str, form: str) -> str:
        ends = dict.fromkeys(f"{x:{form}}" for x in table[column].agg(["min", "max"]))
        return " to ".join(ends).replace("nan", "undefined")

    finding = (
        f"Over {counted(len(table), 'pair')} of maps, Dice is {span('dice', '.2f')} and the "
        f"correlation {span('correlation', '.2f')}. Their centres lie {span('distance_mm', '.1f')} "
        "mm apart."
    )
    tables = {"comparison": table}
    if len(matches := _matches(placed)):
        tables["components"] = matches
        finding += f" Matched components have a median Dice of {matches.dice.median():.2f}."

    def sections() -> Sections:
        overlay = Overlay(
            "The voxels that each map marks.",
            {name: grid.image(own, 1) for name, own in found.items()},
        )
        return {
            "Agreement": [overlay, Sheet("Each pair (comparison.tsv).", table)],
            "Components": [Sheet("Matched one to one; Dice at z > 1.", matches)],
        }

    page = Page("Comparison of maps", finding, sections, _differences(subjects), [METHOD])
    return Result({"agreement": agreement}, tables, {}, page)


def _read(maps: dict[str, Given], threshold: float | None) -> dict[str, Subject]:
    if len(maps) < 2:
        raise InputError("Give two or more maps, or folders of results, to compare.")
    problems, subjects = Problems(), {}
    for name, given in maps.items():
        with problems.collect():
            subjects[name] = read_subject(given, threshold)
    problems.raise_any()
    return subjects


def _differences(subjects: dict[str, Subject]) -> list[str]:
    """What else than the method could make results disagree."""
    known = {
        name: x.summary | x.summary["settings"]
        for name, x in subjects.items()
        if "settings" in x.summary
    }
    cautions = []
    for key, words in SETTINGS.items():
        values = {name: own[key] for name, own in known.items() if key in own}
        texts = {
            name: (joined(x) or "none") if isinstance(x, list) else x for name, x in values.items()
        }
        if len(set(texts.values())) > 1:
            each = "; ".join(f"{name}: {text}" for name, text in texts.items())
            cautions.append(f"The results differ in {words} ({each}), which changes a map too.")
    return cautions


def _placed(subject: Subject, grid: Grid) -> Subject:
    def place(mask: Mask) -> Mask:
        if mask.empty or mask.grid.shares_lattice(grid):
            return mask.on(grid)
        return Mask.from_box(mask.sampled(grid), grid, grid)

    tested = place(subject.tested) if subject.tested else None
    components = list(map(place, subject.components))
    return Subject(place(subject.found), place(subject.whole), tested, components, subject.summary)


def _matches(placed: dict[str, Subject]) -> pd.DataFrame:
    """Pairs each component of one result with one of the other, for the largest total r."""
    rows = []
    for (a, one), (b, other) in itertools.combinations(placed.items(), 2):
        if one.components and other.components and one.tested and other.tested:
            voxels = np.intersect1d(one.tested.voxels()[0], other.tested.voxels()[0])
            x, y = (np.array([own.at(voxels) for own in s.components]) for s in (one, other))
            alike, shared = pearson(x, y), dice(x > 1, y > 1)
            pairs = zip(*linear_sum_assignment(alike, maximize=True), strict=True)
            rows += [(a, b, i + 1, j + 1, alike[i, j], shared[i, j]) for i, j in pairs]
    titles = "a", "b", "component_a", "component_b", "correlation", "dice"
    return pd.DataFrame(rows, columns=titles)


def _agreement(a: Subject, b: Subject) -> dict[str, float]:
    grid, (one, values), two = a.found.grid, a.found.voxels(), b.found.voxels()[0]
    shared = np.count_nonzero(np.sign(values) == np.sign(b.found.at(one)))
    domains = [subject.tested.voxels()[0] for subject in (a, b) if subject.tested]
    if domains:
        voxels = np.intersect1d(domains[0], domains[-1], assume_unique=True)
    else:
        voxels = np.union1d(a.whole.voxels()[0], b.whole.voxels()[0])
    distance = np.nan
    if len(one) and len(two):
        distance = math.dist(grid.world(one).mean(axis=0), grid.world(two).mean(axis=0))
    return {
        "dice": 2 * shared / (len(one) + len(two)) if len(one) + len(two) else np.nan,
        "correlation": pd.DataFrame({0: a.whole.at(voxels), 1: b.whole.at(voxels)}).corr()[0][1],
        "distance_mm": distance,
        "a_mm3": len(one) * grid.voxel_mm3,
        "b_mm3": len(two) * grid.voxel_mm3,
        "shared_mm3": shared * grid.voxel_mm3,
    }
