# /// script
# requires-python = "==3.13.*"
# dependencies = ["antspyx==0.6.3"]
# ///
"""Registers one scan to the template with ANTs: `registration.py FOUND.npz < GIVEN.npz`.

ANTsPy has no build for a later Python, so this runs in an environment of its own and imports
nothing of lesionkit. Without arguments, it prints that environment's interpreter.
"""

import itertools
import json
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ants
import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

Image = Any  # of ANTs
TO_LPS = np.diag([-1.0, -1, 1, 1])
WORK_MM = 2
RIM_MM = 2  # the warp looks no further beyond the brain, or it would pull the scalp onto its edge
SHELLS = {2: 0.15, 8: 0.0, 14: 0.6}  # fluid, skull and scalp: outer depth in mm, and brightness
USUAL_SCALE = 0.95  # most brains are smaller than the template
MARGIN_MM = 2  # around the lesion
CROWN_MM = 130  # of the head, from its top: that leaves out the neck
PITCHES = (0, -25, 25)  # degrees; the starts of the rigid search
BINS = 32
FILES = ("warp.nii.gz", "affine.mat", "scan_to_anatomical.mat")


def register(given: Mapping[str, np.ndarray], out: Path) -> dict[str, Any]:
    """`given` is what `Job.arrays` makes. The transforms go to `out`; FILES is their order."""
    warp, affine, rigid = (str(out / name) for name in FILES)
    target, lesion = _image(given, "target"), _image(given, "lesion")
    mm = max(WORK_MM, min(target.spacing))
    bare, moving = _coarse(target, mm), _coarse(_image(given, "scaled"), mm)
    hole, first = _blurred(lesion), []
    if not given["ct"]:
        head = ants.get_mask(moving, cleanup=0)
        moving = ants.n4_bias_field_correction(moving, head, shrink_factor=4)
    if "drawn_on" in given:
        own = _coarse(_image(given, "drawn_on"), mm)
        first = [_linear(moving, own, "Rigid", _start(moving, own, 0, 1, out), None, None, rigid)]
        hole = ants.apply_transforms(moving, hole, first)
    hole = _near(ants.resample_image_to_target(hole, moving) > 0.05, MARGIN_MM)
    brain = ants.resample_image_to_target(_image(given, "brain"), bare) > 50
    pair = Pair(
        bare,
        moving,
        brain.new_image_like(np.float32(ndimage.binary_fill_holes(brain.numpy()))),
        hole,
    )

    fixed, start = pair.best_start(out)
    _linear(fixed, moving, "Affine", start, pair.brain, 1 - hole, affine)
    aligned, known = pair.aligned(affine, bool(given["fill"]))
    found = ants.registration(
        fixed, aligned, "SyNOnly", "Identity", str(out / "syn"), _near(pair.brain, RIM_MM) * known,
        reg_iterations=(60, 50, 6), flow_sigma=60 / mm**2, total_sigma=0.8 / mm**2,
    )  # fmt: skip
    Path(found["fwdtransforms"][0]).replace(warp)
    Path(found["invtransforms"][-1]).replace(out / "inverse_warp.nii.gz")
    for path in (*out.glob("syn*"), *out.glob("start*")):
        path.unlink()

    scales = np.linalg.svd(ants.read_transform(affine).parameters[:9].reshape(3, 3))[1]
    seen = ants.apply_transforms(bare, moving * 0 + 1, [affine]).numpy()
    scan = _image(given, "scan")
    warped = ants.apply_transforms(target, scan, [warp, affine], defaultvalue=float(scan.min()))
    return {
        "scan": warped.numpy(),
        "shares": ants.apply_transforms(target, lesion, [warp, affine, *first]).numpy(),
        "quality": pair.likeness([warp, affine]),
        "coverage": seen[pair.brain.numpy() > 0].mean(),
        "least_scale": scales.min(),
        "largest_scale": scales.max(),
    }


@dataclass(frozen=True)
class Pair:
    template: Image
    scan: Image
    brain: Image  # in the template
    hole: Image  # the lesion in the scan, with a margin

    def likeness(self, transforms: list[str]) -> float:
        """Only inside the brain, since a scalp can be laid on the brain's edge and fit it well."""
        scan, known = (
            ants.apply_transforms(self.template, own, transforms).numpy()
            for own in (self.scan, 1 - self.hole)
        )
        inside = (known > 0.99) & (self.brain.numpy() > 0)
        return likeness(self.template.numpy()[inside], scan[inside])

    def best_start(self, out: Path) -> tuple[Image, str]:
        """Tries the template with a made-up skull and scalp, and as it is."""
        depth = ndimage.distance_transform_edt(self.brain.numpy() == 0, self.brain.spacing)
        shells = [depth <= mm for mm in SHELLS]
        head = np.select([depth == 0, *shells], [self.template.numpy(), *SHELLS.values()], 0)
        templates = self.template.new_image_like(np.float32(head)), self.template
        tries: list[tuple[Image, str]] = []
        mask = _near(self.brain, max(SHELLS) + 4)
        for fixed, pitch in itertools.product(templates, PITCHES):
            start, path = (
                _start(fixed, self.scan, pitch, USUAL_SCALE, out),
                f"{out}/start{len(tries)}.mat",
            )
            _linear(fixed, self.scan, "Similarity", start, mask, 1 - self.hole, path, quick=True)
            tries.append((fixed, path))
        return max(tries, key=lambda own: self.likeness([own[1]]))

    def aligned(self, affine: str, fill: bool) -> tuple[Image, Image]:
        """The scan on the template's grid, and where it can be trusted."""
        scan, gap, seen = (
            ants.apply_transforms(self.template, own, [affine])
            for own in (self.scan, self.hole, self.scan * 0 + 1)
        )
        known = (seen > 0.99) * (gap < 0.3)
        if fill:
            # The other side stands in for the lesion, wherever that side is healthy itself.
            scan = scan + _blurred(gap * _mirrored(known)) * (_mirrored(scan) - scan)
            known = (seen > 0.99) * (known + _mirrored(known) > 0.5)
        return scan, known


def likeness(template: np.ndarray, scan: np.ndarray) -> float:
    """The share of the template's variance that any function of the scan's intensity explains."""
    if len(scan) < 100 * BINS:
        return 0.0
    bins = np.searchsorted(np.quantile(scan, np.linspace(0, 1, BINS + 1)[1:-1]), scan)
    means = np.bincount(bins, template) / np.maximum(np.bincount(bins), 1)
    return float(means[bins].var() / max(template.var(), 1e-12))


def _linear(
    fixed: Image,
    moving: Image,
    kind: str,
    start: str,
    mask: Image,
    moving_mask: Image,
    path: str,
    *,
    quick: bool = False,
) -> str:
    found = ants.registration(
        fixed, moving, kind, start, path, mask, moving_mask,
        aff_iterations=(200, 100) if quick else (200, 100, 30),
        aff_shrink_factors=(4, 2) if quick else (4, 2, 1),
        aff_smoothing_sigmas=(2, 1) if quick else (2, 1, 0),
        aff_random_sampling_rate=0.5,
    )  # fmt: skip
    return str(Path(found["fwdtransforms"][0]).replace(path))


def _start(fixed: Image, moving: Image, pitch: float, scale: float, out: Path) -> str:
    """Crown on crown, as a header's origin may be anywhere."""
    here, there = _crown(fixed), _crown(moving)
    start = ants.create_ants_transform(
        matrix=scale * Rotation.from_euler("x", pitch, degrees=True).as_matrix(),
        center=here,
        translation=there - here,
    )
    ants.write_transform(start, path := str(out / "start.mat"))
    return path


def _crown(head: Image) -> np.ndarray:
    points = np.argwhere(head.numpy() > 0.15) @ (head.direction * head.spacing).T + head.origin
    return points[points[:, 2] > np.quantile(points[:, 2], 0.999) - CROWN_MM].mean(axis=0)


def _image(given: Mapping[str, np.ndarray], name: str) -> Image:
    """From our own reading of the header, as ITK would weigh sform and qform otherwise."""
    affine, data = TO_LPS @ given[f"{name}_affine"], np.ascontiguousarray(given[name])
    zooms = np.linalg.norm(affine[:3, :3], axis=0)
    return ants.from_numpy(data, tuple(affine[:3, 3]), tuple(zooms), affine[:3, :3] / zooms)


def _coarse(image: Image, mm: float) -> Image:
    return ants.resample_image(_blurred(image), (float(mm),) * 3, interp_type=0)


def _blurred(image: Image) -> Image:
    data = ndimage.gaussian_filter(
        image.numpy().astype("f4"), 0.35 * WORK_MM / np.array(image.spacing)
    )
    return image.new_image_like(data)


def _near(image: Image, mm: float) -> Image:
    inside = image.numpy() > 0
    distances = ndimage.distance_transform_edt(~inside, image.spacing)
    return image.new_image_like(np.float32((distances <= mm) & inside.any()))


def _mirrored(image: Image) -> Image:
    flip = ants.create_ants_transform(matrix=np.diag([-1.0, 1, 1]))
    return flip.apply_to_image(image.clone("float"), image)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python would wait for ANTs to return
    if sys.argv[1:]:
        np.savez(sys.argv[1], **register(np.load(sys.stdin.buffer), Path()))
    else:
        print(json.dumps(sys.executable))  # plain ASCII, whatever the console's encoding
