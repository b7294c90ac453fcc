"""The main job on a synthetic cohort, whose critical region is known."""

from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
from zlib_ng import gzip_ng

from lesionkit.data.cohort import load_cohort
from lesionkit.methods.vlsm import vlsm
from lesionkit.options.analyses import Demo
from lesionkit.page import Overlay
from lesionkit.progress import heartbeat
from lesionkit.result import Result
from lesionkit.simulation.strokes import mni_grid, synthetic_lesions

PATIENTS, CENTRE, RADIUS = 150, (-52, -36, 18), 10


@heartbeat("Working")
def demo(*, seed: int = 0, n_jobs: int | None = None) -> Result:
    """Run `vlsm` on a synthetic cohort. Saving the result also writes its masks and table."""
    Demo(seed=seed, n_jobs=n_jobs)
    rng, grid = np.random.default_rng(seed), mni_grid(2)
    lesions = synthetic_lesions(grid, PATIENTS, rng)
    critical = np.linalg.norm(grid.world(np.arange(grid.size)) - CENTRE, axis=1) <= RADIUS
    lost = np.array([critical[lesion].sum() for lesion in lesions]) / critical.sum()
    ml = np.array([len(lesion) for lesion in lesions]) * grid.voxel_mm3 / 1000
    age = rng.normal(64, 11, PATIENTS).round()
    naming = 88 - 26 * lost - 1.2 * np.sqrt(ml) - 0.25 * (age - 64) + rng.normal(0, 8, PATIENTS)
    ids = [f"sub-{number:03}" for number in range(1, PATIENTS + 1)]
    table = pd.DataFrame({"id": ids, "naming": naming.clip(0, 100).round(), "age": age})

    masks, files = {}, {"scores.csv": table.to_csv(index=False, float_format="%g").encode()}
    for name, lesion in zip(ids, lesions, strict=True):
        drawn = grid.image(lesion, 1)
        voxels = np.asarray(drawn.dataobj, np.uint8)
        mask = masks[name] = nib.Nifti1Image(voxels, grid.affine, drawn.header, dtype=np.uint8)
        files[f"masks/{name}_lesion.nii.gz"] = gzip_ng.compress(mask.to_bytes(), 2, mtime=0)
    cohort = load_cohort(masks, table, n_jobs=n_jobs)
    result = vlsm(
        cohort, score="naming", deficit="low", covariates=["age"], seed=seed, n_jobs=n_jobs
    )
    maps = result.maps | {"truth": grid.image(np.flatnonzero(critical), 1)}
    both = Overlay(
        f"The lesions and scores are synthetic. The deficit was planted in a ball of {RADIUS} mm "
        f"radius at {CENTRE}, beside effects of lesion volume and age.",
        {"significant": maps["thresholded"], "planted": maps["truth"]},
    )
    plain = result.page
    assert plain
    page = replace(
        plain,
        title=f"{plain.title}, in a synthetic cohort",
        sections=lambda: {"What was planted": [both], **plain.drawn()},
    )
    summary = result.summary | {"command": "demo", "inputs": []}
    return replace(result, maps=maps, summary=summary, page=page, extras=files)
