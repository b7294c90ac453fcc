"""Real lesions in synthetic scans: how well do they come back? Needs lesionkit[normalize].

python benchmarks/normalize.py
"""

import resource
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import CHRONIC, header, row

import lesionkit as lk
from lesionkit.data.images import read_volume
from lesionkit.data.template import template

synthetic_scan = runpy.run_path(Path(__file__).parents[1] / "tests/heads.py")["synthetic_scan"]
THIN, THICK = (1, 1, 1), (1, 1, 5)
SCANS = [("t1", THIN)] * 6 + [(name, THICK) for name in ("t2", "flair", "b0", "ct")]
BOTH_WAYS = 4  # the first scans are also registered with the lesion filled


def main(root):
    rng, truths = np.random.default_rng(0), []
    masks = rng.permutation(sorted(CHRONIC[0].glob("*.nii.gz")))
    for number, (contrast, zooms) in enumerate(SCANS):
        truths.append(read_volume(masks[number]).sampled(template()[1]) > 0)
        scan, lesion = synthetic_scan(truths[-1], contrast, zooms, rng)
        scan.image(np.float32).to_filename(root / f"scan{number}.nii")
        lesion.image(np.uint8).to_filename(root / f"lesion{number}.nii")
    header("lesion", "scan", "slices in mm", "ml", "Dice", "quality", "seconds")
    for handling, count in (("masking", len(SCANS)), ("enantiomorphic", BOTH_WAYS)):
        files = [(f"P{x}", root / f"scan{x}.nii", root / f"lesion{x}.nii") for x in range(count)]
        table = pd.DataFrame(files, columns=["id", "scan", "lesion"]).astype(str)
        result = lk.normalize(table, out=root / handling, lesion_handling=handling)
        for own, truth, (contrast, zooms) in zip(
            result.tables["patients"].itertuples(), truths, SCANS, strict=False
        ):
            found = own.passed and np.asarray(result.maps[f"{own.id}_space-MNI_lesion"].dataobj) > 0
            dice = 2 * np.sum(found & truth) / (np.sum(found) + truth.sum())
            figures = f"{truth.sum() / 1000:.0f}", f"{dice:.3f}", f"{own.quality:.2f}", own.seconds
            row(handling, contrast, zooms[2], *figures)
    print(f"\nPeak MB: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1000}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
