"""One patient's inputs, checks and files."""

import threading
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lesionkit.data.cohort import load_cohort
from lesionkit.data.images import read_layout, read_volume
from lesionkit.data.template import in_brain, template
from lesionkit.errors import InputError
from lesionkit.folder import write_map
from lesionkit.methods.clinic.ants_process import registered
from lesionkit.methods.clinic.volumes import Volume
lazy from lesionkit.report.alignment import alignment_png

RECORD, PICTURE, LESION = "record.json", "alignment.png", "warped_lesion.nii.gz"
LEAST_QUALITY, SCALES, LEAST_COVERAGE, LEAST_IN_BRAIN = 0.25, (0.7, 1.25), 0.5, 0.6


@dataclass(frozen=True)
class Job:
    scan: str
    lesion: str
    anatomical: str | None
    template: str | None
    lesion_handling: str
    threshold: float | None
    seed: int

    def drawn(self) -> Volume:
        """The lesion on the scan's grid."""
        grid = read_layout(Path(self.scan)).grid
        if read_volume(Path(self.lesion)).empty:
            raise InputError(f"The lesion {self.lesion} is empty. Draw it, and save it again.")
        (patient,) = load_cohort([self.lesion], threshold=self.threshold, n_jobs=1).members
        assert patient.mask
        fits = patient.mask.grid.shares_lattice(grid)
        if not fits or (mask := patient.mask.on(grid)).load < patient.mask.load:
            raise InputError(
                f"The lesion {self.lesion} ({patient.mask.grid}) does not fit the scan {self.scan} "
                f"({grid}). Give the scan that it was drawn on, and a better one as --anatomical."
            )
        return Volume(np.asarray(grid.image(mask.voxels()[0], 1).dataobj), grid)

    def target(self) -> Volume:
        if self.template is None:
            return Volume(template()[0].astype(np.float32), template()[1])
        own = Volume.read(Path(self.template))
        brain = template()[1].world(np.flatnonzero(template()[0].ravel("F"))[::97])
        if (
            np.mean(np.append(own.scaled().data.ravel("F"), 0)[own.grid.nearest(brain)] > 0.1)
            < 0.85
        ):
            raise InputError(f"The template {self.template} does not lie in MNI space. Check it.")
        return own

    def arrays(self, drawn: Volume, target: Volume) -> dict:
        """What registration.py needs. `scaled` and `target` run from 0 to 1."""
        scan = Volume.read(Path(self.anatomical or self.scan))
        volumes = {
            "scan": scan,
            "scaled": scan.scaled(),
            "lesion": drawn,
            "target": target.scaled(),
            "brain": Volume(*template()),
        }
        if self.anatomical:
            volumes["drawn_on"] = Volume.read(Path(self.scan)).scaled()
        return {
            **{name: own.data.astype("f4") for name, own in volumes.items()},
            **{f"{name}_affine": own.grid.affine for name, own in volumes.items()},
            "ct": scan.is_ct,
            "fill": self.lesion_handling == "enantiomorphic",
        }


def fault_of(figures: dict[str, float]) -> str:
    faults = {
        "the scan does not match the template": figures["quality"] < LEAST_QUALITY,
        "the brain was scaled beyond belief": not (
            SCALES[0] < figures["least_scale"] <= figures["largest_scale"] < SCALES[1]
        ),
        "the scan covers too little of the brain": figures["coverage"] < LEAST_COVERAGE,
        "the lesion lands outside the brain": figures["in_brain"] < LEAST_IN_BRAIN,
    }
    return "; ".join(text for text, found in faults.items() if found)


def normalized(job: Job, python: str, out: Path, stop: threading.Event) -> dict:
    """Writes the patient's images and transforms to `out`, and returns the record."""
    started, drawn, target = time.perf_counter(), job.drawn(), job.target()
    arrays, grid = job.arrays(drawn, target), target.grid
    found = registered(python, arrays, job.seed, out, stop)
    scan, shares = Volume(found.pop("scan"), grid), found.pop("shares")
    # A lesion that fills no voxel by half keeps its fullest ones.
    lesion = Volume((shares >= min(0.5, shares.max())) & (shares > 0), grid)
    points = grid.world(np.flatnonzero(lesion.data.ravel("F")))
    figures = {name: float(value) for name, value in found.items()} | {
        "in_brain": float(in_brain(points).sum() / max(len(points), 1)),
        "native_mm3": float(drawn.data.sum() * drawn.grid.voxel_mm3),
        "volume_mm3": len(points) * grid.voxel_mm3,
    }
    write_map(lesion.image(np.uint8), out / LESION)
    write_map(scan.image(np.float32), out / "warped_scan.nii.gz")
    (out / PICTURE).write_bytes(alignment_png(scan.scaled().data, lesion.data, grid))
    figures["seconds"] = round(time.perf_counter() - started)
    return {"reason": fault_of(figures), "ct": arrays["ct"]} | figures
