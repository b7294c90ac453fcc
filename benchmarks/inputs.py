"""Studies that nothing was tuned to. Each is written into a new folder."""

from functools import partial

import numpy as np
import pandas as pd
from common import CHRONIC
from nibabel.affines import from_matvec

import lesionkit as lk
from lesionkit.data.grid import Grid
from lesionkit.data.mask import Mask
from lesionkit.data.template import in_brain
from lesionkit.data.transforms import resample
from lesionkit.folder import write_map
from lesionkit.parallel import in_threads
from lesionkit.simulation.strokes import mni_grid


def written(folder, grid, lesions, scores):
    """`lesions` are functions that give each patient's voxels."""

    def write(number):
        write_map(grid.image(lesions[number](), 1), folder / f"P{number}.nii.gz")

    folder.mkdir()
    list(in_threads(write, range(len(scores)), None, "Masks"))
    table = pd.DataFrame({"id": [f"P{x}" for x in range(len(scores))], "score": scores})
    table.to_csv(folder / "scores.csv", index=False)
    return folder, folder / "scores.csv"


def tenfold(folder):
    """Ten copies of chronic131, each lesion moved and resized so that no two are alike."""
    cohort, rng = lk.load_cohort(*CHRONIC), np.random.default_rng(0)
    grid, patients = cohort.grid, cohort.members * 10

    def moved(mask, zoom, shift):
        centre = grid.world(mask.voxels()[0]).mean(axis=0)
        affine = from_matvec(zoom * np.eye(3), (1 - zoom) * centre + shift) @ grid.affine
        own = Mask(Grid.of(grid.shape, affine), mask.cuts, mask.levels)
        return resample(own, grid, binary=True).on(grid).voxels()[0]

    lesions = [
        partial(moved, x.mask, rng.uniform(0.85, 1.1), rng.normal(0, 2, 3)) for x in patients
    ]
    scores = cohort.table.values("score", [x.row for x in patients]).to_numpy()
    return written(folder, grid, lesions, scores + rng.normal(0, 0.3, len(scores)))


def scattered(folder, count=300):
    """Synthetic lacunes: a few specks of 125 mm³, deep in one hemisphere or the other."""
    grid, rng = mni_grid(1), np.random.default_rng(0)
    cube = np.argwhere(np.ones((5, 5, 5))) - 2

    def specks(side):
        centres = rng.normal((22, -12, 15), (4, 12, 8), (8, 3)) * [side, 1, 1]
        return lambda: grid.nearest((centres[in_brain(centres), None] + cube).reshape(-1, 3))

    lesions = [specks((-1) ** number) for number in range(count)]
    return written(folder, grid, lesions, rng.normal(size=count))
