"""Studies that nothing was tuned to. Each is written into a new folder."""

import numpy as np
import pandas as pd
from common import CHRONIC

import lesionkit as lk
from lesionkit.data.mask import Mask
from lesionkit.data.template import in_brain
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
    """Ten copies of chronic131, each lesion moved by up to 4 mm so that no two are alike."""
    cohort, rng = lk.load_cohort(*CHRONIC), np.random.default_rng(0)
    grid, patients = cohort.grid, cohort.members * 10

    def moved(mask, shift):
        return lambda: (
            Mask(grid.window(shift, grid.shape), mask.cuts, mask.levels).on(grid).voxels()[0]
        )

    lesions = [moved(x.mask, rng.integers(-4, 5, 3)) for x in patients]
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
