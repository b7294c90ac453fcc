"""How far, and which way, is the map of each voxel displaced?"""

import itertools
from dataclasses import dataclass
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import optimize

from lesionkit.data.cohort import Cohort
from lesionkit.data.grid import NUDGE, Grid
from lesionkit.data.sample import Sample
from lesionkit.engine.patterns import Patterns
from lesionkit.errors import InputError, Problems
from lesionkit.methods.common.command import command
from lesionkit.methods.common.study import least_overlap, often_lesioned
from lesionkit.options.simulations import Bias
from lesionkit.page import Arrows, Histogram, Item, Layer, Page, Sections, Sheet, Slices
from lesionkit.progress import log
from lesionkit.result import Result
from lesionkit.simulation import lab
from lesionkit.simulation.contenders import Contender, contenders
from lesionkit.simulation.field import Field, anatomical_centres
from lesionkit.simulation.replicates import run_replicates
from lesionkit.simulation.vtk import vtk_file

MAH, MAH_ALPHA = "Fisher, Bonferroni", 0.01
WORST_CASE = (
    "This is the published experiment, without control of lesion volume. The maps of “lesionkit "
    "vlsm” usually lie closer: to measure them, add --method vlsm --voxels 50."
)
SLOW = 250_000  # patterns
OTHER_METHODS = (
    *("methods", "scores", "test", "p_values", "correction", "volume_control", "shuffle"),
    *("covariates", "n_perm", "save_scores"),
)


@dataclass(frozen=True)
class OneVoxel(lab.Experiment):
    points: np.ndarray
    hit: np.ndarray  # patients × causes
    continuous: bool

    def draw(self, index: int, rng: np.random.Generator) -> tuple[lab.Row, lab.Scores]:
        scores = self.hit[:, index].astype(float)
        if self.continuous:
            scores = rng.normal(0.4 + scores, 0.4).clip(0)
        return dict(zip("xyz", self.points[index], strict=True)), self.some(scores, None, rng)

    def measure(self, method: Contender, index: int, scores: lab.Scores, seed: int) -> lab.Row:
        outline = method.map(scores, seed)
        found = method.cohort.grid.world(outline.voxels[outline.found])
        vector = found.mean(axis=0) - self.points[index] if len(found) else np.full(3, np.nan)
        return dict(zip(("dx", "dy", "dz"), vector, strict=True))


@command(Bias)
def simulate_bias(cohort: Cohort, options: Bias) -> Result:
    """The maps `displacement` and `anatomical_bias`, as three components in mm."""
    problems, grid = Problems(), cohort.grid
    by_voxel = any(map(options.given, OTHER_METHODS))
    methods = contenders(cohort, options, "vlsm", problems) if by_voxel else []
    if by_voxel and options.voxels is None and options.slice is None:
        problems.append("Only Mah's experiment runs at every voxel. Add --voxels N or --slice Z.")
    sample = lab.lab_sample(cohort, options, methods, problems)[0]
    if not sample.lesions.binary:
        raise InputError("A voxel must be hit or spared. Drop --continuous and --smooth.")
    tested = often_lesioned(sample, least_overlap(options.min_overlap, len(sample)), None)
    features, places = (
        Patterns(sample.lesions, tested, options.n_jobs),
        _causes(grid, tested, options),
    )
    causes, points = tested[places], grid.world(tested[places])
    anatomical = (
        anatomical_centres(features, sample.lesions, tested)[features.index[places]] - points
    )
    tables, cautions = {"patients": sample.patients}, []
    if by_voxel:
        hit = np.array([mask.at(causes) > 0 for mask in sample.lesions.masks])
        noisy = options.scores == "continuous"
        experiment = OneVoxel(methods, np.array(sample.ids), options.seed, points, hit, noisy)
        tables = experiment.run(len(causes), sample, options)
        rows, cautions = tables["replicates"], lab.refusals(tables["replicates"])
        vectors = {
            x.name: rows[rows.method == x.name][["dx", "dy", "dz"]].to_numpy() for x in methods
        }
        how = lab.method_sentences(methods, options)
    else:
        vectors = {MAH: _mah_centres(features, sample, tested, places, options) - points}
        cautions.append(WORST_CASE)
        how = [
            f"All {len(tested):,} voxels were tested by Fisher's one-sided exact test, at p < "
            f"{options.alpha or MAH_ALPHA:g} with Bonferroni's correction."
        ]

    table = pd.DataFrame([{"method": x} | _figures(own, anatomical) for x, own in vectors.items()])
    pairs = itertools.combinations(vectors, 2)
    cosines = [(a, b, pd.Series(_cosines(vectors[a], vectors[b])).mean()) for a, b in pairs]
    tables |= {"bias": table, "cosines": pd.DataFrame(cosines, columns=["a", "b", "cosine"])}
    first, top = next(iter(vectors.values())), table.iloc[0]
    named = {f"displacement{f'_{x}' * (x > 1)}": own for x, own in enumerate(vectors.values(), 1)}
    named |= {"anatomical_bias": anatomical, "displacement_left": first - top.k * anatomical}
    plain = {"displacement_length": _lengths(first), "cosine": _cosines(first, anatomical)}
    maps = {name: _image(grid, causes, own) for name, own in (named | plain).items()}
    maps |= {"mask": grid.image(tested, 1), "overlap": grid.image(*sample.lesions.overlap)}

    finding = " ".join(
        f"With “{row.method}”, maps lie {row.mean_mm:.1f} mm (SD {row.sd_mm:.1f}) from their "
        f"cause; {row.found:.0%} of {len(causes):,} causes gave a map."
        if row.found
        else f"With “{row.method}”, no cause gave a map."
        for row in table.itertuples()
    )
    scores = "normal around 1.4 if it was hit and 0.4 if not, with an SD of 0.4 and a floor of 0"
    sentences = [
        *sample.sentences(),
        f"Each of {len(causes):,} voxels in turn was the cause of a simulated deficit (Mah et al., "
        f"2014){f', whose score was {scores}' * (options.scores == 'continuous')}.",
        *how,
        "Displacement was the vector from the cause to the centre of the significant voxels. The "
        "anatomical bias was the vector to the centre of all voxels, each weighted by the share of "
        "its lesions that also hit the cause (Sperber & Karnath, 2017). The factor k gave the "
        "least mean length of displacement − k × anatomical bias.",
    ]
    cautions.append(
        "The field holds for a cause of one voxel. Do not subtract it from a real map, whose cause "
        "may be large or in several places."
    )
    sections = partial(_sections, points, vectors, anatomical, maps, tables)
    page = Page("Displacement of lesion maps", finding, sections, cautions, sentences)
    figures = {"n_voxels": len(tested), "n_patterns": len(features), "n_causes": len(causes)}
    figures |= {"n_patients": len(sample)} | top.drop("method").to_dict()
    found = np.isfinite(first[:, 0])
    vtk = vtk_file(points[found], {name: own[found] for name, own in named.items()})
    return Result(maps, tables, figures, page, {"displacement.vtk": vtk})


def _causes(grid: Grid, tested: np.ndarray, options: Bias) -> np.ndarray:
    """Their places among the voxels tested."""
    places = np.arange(len(tested))
    if options.slice is not None:
        heights = grid.world(tested)[:, 2]
        nearest = heights[np.abs(heights - options.slice - NUDGE).argmin()]
        if abs(nearest - options.slice) > grid.zooms.max():
            raise InputError(
                f"--slice is {options.slice:g}, but the voxels tested lie from z = "
                f"{heights.min():g} to {heights.max():g}. Choose one of those."
            )
        places = places[np.abs(heights - nearest) < grid.zooms.min() / 2]
    # Ranked by position, so that the draw does not depend on how the grid is stored.
    if options.voxels:
        places = places[np.lexsort(grid.world(tested[places]).T)]
        places = np.random.default_rng(options.seed).permutation(places)[: options.voxels]
    return places


def _mah_centres(
    features: Patterns, sample: Sample, tested: np.ndarray, places: np.ndarray, options: Bias
) -> np.ndarray:
    grid, (causes, which) = (
        sample.lesions.grid,
        np.unique(features.index[places], return_inverse=True),
    )
    if len(causes) > SLOW:
        log.warning("This takes minutes. With --resample 3, it takes seconds.")
    field = Field.of(features, grid, tested, causes, options.alpha or MAH_ALPHA)
    parts = dict(
        run_replicates(field, len(field), lab.key_of(sample, options), options, threads=True)
    )
    sizes, *sums = np.hstack([parts[index] for index in range(len(field))])
    return apply_affine(grid.affine, np.transpose(sums / np.where(sizes, sizes, np.nan)))[which]


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _cosines(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    lengths = _lengths(one) * _lengths(other)
    return np.einsum("ij,ij->i", one, other) / np.where(lengths > 1e-9, lengths, np.nan)


def _figures(vectors: np.ndarray, anatomical: np.ndarray) -> dict[str, float]:
    found = np.isfinite(vectors[:, 0])
    own, theirs = vectors[found], anatomical[found]
    k = left = np.nan
    if found.any():
        best = optimize.minimize_scalar(lambda k: _lengths(own - k * theirs).mean(), bounds=(-5, 5))
        k, left = best.x, best.fun
    lengths = pd.Series(_lengths(own))
    return {
        "found": found.mean(),
        "mean_mm": lengths.mean(),
        "sd_mm": lengths.std(),
        "median_mm": lengths.median(),
        "anatomical_mm": _lengths(anatomical).mean(),
        "cosine": pd.Series(_cosines(own, theirs)).mean(),
        "k": k,
        "left_mm": left,
    }


def _image(grid: Grid, voxels: np.ndarray, values: np.ndarray) -> nib.Nifti1Image:
    """NaN wherever nothing is known, since 0 would mean no displacement."""
    data = np.full((grid.size, *values.shape[1:]), np.nan, np.float32, order="F")
    data[voxels] = values
    return grid.headed(data.reshape((*grid.shape, *values.shape[1:]), order="F"), "estimate")


def _sections(
    points: np.ndarray,
    vectors: dict[str, np.ndarray],
    anatomical: np.ndarray,
    maps: dict[str, nib.Nifti1Image],
    tables: dict[str, pd.DataFrame],
) -> Sections:
    lengths = _lengths(next(iter(vectors.values())))
    shown: list[Item] = [
        Arrows(f"“{name}”: each arrow points from a cause towards its map.", points, own)
        for name, own in vectors.items()
    ]
    if len(points) > 1000:
        layer = Layer(maps["displacement_length"], "displacement (mm)", "length")
        shown.append(Slices("The length of the displacement.", layer))
    if np.isfinite(lengths).any():
        shown.append(
            Histogram(
                "How far the map of each cause lies from it.",
                lengths[np.isfinite(lengths)],
                "displacement (mm)",
            )
        )
    caption = (
        "Displacement in mm (bias.tsv). Cosine: how closely it points along the anatomical bias. "
        "The last column is what remains of it after taking away k times that bias."
    )
    return {
        "Displacement": shown,
        "Anatomical bias": [
            Arrows("Where the lesions that hit each voxel lean.", points, anatomical),
            Sheet(caption, tables["bias"]),
            Sheet("The mean cosine between two methods' fields (cosines.tsv).", tables["cosines"]),
        ],
    }
