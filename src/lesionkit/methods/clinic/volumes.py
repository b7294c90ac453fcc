"""Scans as dense arrays, and their intensities."""

from dataclasses import dataclass
from pathlib import Path

import nibabel as nib
import numpy as np

from lesionkit.data.grid import Grid
from lesionkit.data.images import read_frames, read_layout
from lesionkit.errors import InputError

AIR_HU = -500
# Brain and fluid lie between 0 and 60 Hounsfield units, and get most of the range.
HOUNSFIELD = (-1000, -100, 0, 60, 150), (0, 0.05, 0.1, 0.85, 1)


@dataclass(frozen=True)
class Volume:
    data: np.ndarray
    grid: Grid

    @classmethod
    def read(cls, path: Path) -> Volume:
        layout = read_layout(path)
        if layout.n_volumes > 1:
            raise InputError(f"{path} holds several volumes. Give a 3D scan, such as the b0 image.")
        (flat,) = read_frames(path)
        data = np.nan_to_num(
            flat.astype("f4") * layout.slope + layout.intercept, posinf=0, neginf=0
        )
        if len(np.unique(data[::7])) < 8:
            raise InputError(f"{path} is blank or a mask, not a scan. Give the scan first.")
        return cls(data.reshape(layout.grid.shape, order="F"), layout.grid)

    @property
    def is_ct(self) -> bool:
        return bool(np.mean(self.data < AIR_HU) > 0.05 and self.data.max() > 0)

    def scaled(self) -> Volume:
        """From 0 to 1."""
        if self.is_ct:
            return Volume(np.interp(self.data, *HOUNSFIELD), self.grid)
        low = np.quantile(self.data, 0.01)
        high = np.quantile(self.data[self.data > low], 0.995)
        return Volume(((self.data - low) / (high - low)).clip(0, 1), self.grid)

    def image(self, dtype: type) -> nib.Nifti1Image:
        return self.grid.headed(self.data.astype(dtype), "none")
