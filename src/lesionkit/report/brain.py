"""Maps drawn on the template, with the left hemisphere on the left."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import nibabel as nib
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lesionkit.data.grid import Grid
from lesionkit.data.template import template
from lesionkit.data.transforms import filled_slices
from lesionkit.page import Layer

N_SLICES = 8
CROP = np.s_[18:179, 20:216]  # the template's empty margin, in x and y
COLOURS = ["#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"]


def upright(image: nib.Nifti1Image) -> np.ndarray:
    """A map on the template's grid."""
    data, grid = np.asarray(image.dataobj), Grid.of(image.shape, image.affine)
    known = np.where(np.isfinite(data), data, 0).astype(np.float32, copy=False)
    return grid.sample(known, template()[1])


def bounds(data: np.ndarray) -> tuple[slice, ...]:
    """The smallest box that holds all but zeros; empty if there are only zeros."""
    return tuple(slice(own[0], own[-1] + 1) for own in filled_slices(data) if len(own))


@dataclass
class Painted:
    layer: Layer
    volume: np.ndarray

    @cached_property
    def colours(self) -> ScalarMappable:
        low, high = float(self.volume.min()), float(self.volume.max())
        top = max(high, -low) or 1
        table: Colormap = colormaps["viridis"]
        if self.layer.scale == "flat":
            table = ListedColormap([COLOURS[1]])
        elif self.layer.scale == "stat" and low < 0:
            return ScalarMappable(Normalize(-top, top), "RdBu_r")
        elif self.layer.scale == "stat":
            least = self.volume[self.volume > 0].min(initial=top)
            table = ListedColormap(colormaps["hot"](np.linspace(0.3, 0.8, 256)))
            return ScalarMappable(Normalize(min(least, 0.95 * top), top), table)
        return ScalarMappable(Normalize(0, 1 if self.layer.scale == "share" else top), table)

    def over(self, backdrop: np.ndarray, values: np.ndarray) -> np.ndarray:
        cover = 1.0 * (values != 0)
        if self.layer.scale == "amount":  # so that a few patients do not hide the anatomy
            cover *= np.clip(0.45 + 3 * values / self.colours.get_clim()[1], 0, 1)
        return backdrop + cover[..., None] * (self.colours.to_rgba(values)[..., :3] - backdrop)


def slices(painted: Painted, outline: np.ndarray | None, heights: Sequence[float] = ()) -> Figure:
    cuts = _cuts(np.abs(painted.volume), heights)
    figure, axes = _montage(cuts)
    axes.imshow(painted.over(_backdrop(cuts), _strip(painted.volume, cuts)), **_PIXELS)
    if outline is not None and (edge := _strip(outline, cuts) != 0).any():
        axes.contour(edge, [0.5], colors=COLOURS[1], linewidths=0.4)
    _colour_bar(figure, painted)
    return figure


def overlay(volumes: dict[str, np.ndarray], heights: Sequence[float] = ()) -> Figure:
    cuts = _cuts(
        np.add.reduce([volume != 0 for volume in volumes.values()], dtype=np.uint8), heights
    )
    figure, axes = _montage(cuts)
    axes.imshow(_backdrop(cuts), **_PIXELS)
    keys = []
    for place, (name, volume) in enumerate(volumes.items()):
        colour, inside = COLOURS[place % len(COLOURS)], _strip(volume, cuts) != 0
        keys.append(Patch(color=colour, label=name))
        if inside.any():
            axes.contourf(inside, [0.5, 1.5], colors=colour, alpha=0.35)
            axes.contour(inside, [0.5], colors=colour, linewidths=0.6)
    figure.legend(keys, volumes, loc="lower center", ncols=3, frameon=False)
    return figure


def glass(painted: Painted) -> Figure:
    """The value of largest size along each line of sight, with its sign."""
    figure = Figure((9, 3.3))
    anatomy, volume = template()[0], painted.volume
    panels = figure.subplots(1, 3, width_ratios=[233, 197, 197])
    figure.subplots_adjust(0, 0.19, 1, 1, 0)
    for axis, axes in enumerate(panels):
        high, low, depth = volume.max(axis).T, volume.min(axis).T, anatomy.mean(axis).T
        middle = np.moveaxis(anatomy, axis, 0)[(90, 118, 82)[axis]].T / 255
        backdrop = np.where(middle > 0, 0.72 + 0.28 * middle, np.where(depth > 1, 0.96, 1))
        axes.imshow(painted.over(backdrop[..., None], np.where(high >= -low, high, low)), **_PIXELS)
        axes.contour(depth, [1], colors="0.25", linewidths=0.7)
        for x, letter in zip((0.05, 0.95), ("PA", "LR", "LR")[axis], strict=True):
            axes.text(x, 0.85, letter, transform=axes.transAxes, ha="center")
        axes.set_axis_off()
    _colour_bar(figure, painted)
    return figure


_PIXELS: dict = {"origin": "lower", "interpolation": "nearest"}


def _cuts(sizes: np.ndarray, heights: Sequence[float]) -> np.ndarray:
    """Axial slices at these z in mm, or else spread over the map with one through its peak."""
    if len(heights):
        return np.rint(np.subtract(heights, template()[1].affine[2, 3])).astype(int)
    filled = np.count_nonzero(sizes, axis=(0, 1))
    if not filled.any():
        return np.linspace(45, 135, N_SLICES).astype(int)
    # The root keeps a small cluster from being passed over beside a large one.
    weights = np.cumsum(np.sqrt(filled))
    cuts = np.searchsorted(weights, (np.arange(N_SLICES) + 0.5) / N_SLICES * weights[-1])
    peak = sizes.max(axis=(0, 1))
    if peak[cuts].max() < peak.max():
        cuts[np.abs(cuts - peak.argmax()).argmin()] = peak.argmax()
    return np.unique(cuts)


def _strip(volume: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return np.hstack([volume[CROP][:, :, cut].T for cut in cuts])


def _backdrop(cuts: np.ndarray) -> np.ndarray:
    grey = _strip(template()[0], cuts)[..., None] / 255
    return np.where(grey > 0, 0.15 + 0.8 * grey, 1).repeat(3, axis=2)


def _montage(cuts: np.ndarray) -> tuple[Figure, Axes]:
    figure = Figure((9, 2.15))
    axes = figure.add_axes((0, 0.27, 1, 0.65))
    axes.set_axis_off()
    width, height = (part.stop - part.start for part in CROP)
    for place, cut in enumerate(cuts):
        z = cut + template()[1].affine[2, 3]
        axes.text((place + 0.5) * width, height + 4, f"z = {z:g}".replace("-", "−"), ha="center")
    axes.text(3, height - 20, "L")
    axes.text(len(cuts) * width - 3, height - 20, "R", ha="right")
    return figure, axes


def _colour_bar(figure: Figure, painted: Painted) -> None:
    if painted.layer.scale != "flat":
        height = figure.get_figheight()
        axes = figure.add_axes((0.35, 0.47 / height, 0.3, 0.09 / height))
        figure.colorbar(painted.colours, axes, orientation="horizontal", label=painted.layer.label)
