"""A warped scan under the template's outline."""

import io

import numpy as np
from matplotlib.figure import Figure

from lesionkit.data.grid import Grid
from lesionkit.data.template import template


def alignment_png(scan: np.ndarray, lesion: np.ndarray, grid: Grid) -> bytes:
    """Three planes through the middle of the brain, and three through the lesion."""
    anatomy, own = template()
    scan, lesion = (grid.sample(x.astype("f4"), own) for x in (scan, lesion))
    middle = np.array([92, 116, 88])
    centre = [np.count_nonzero(lesion, axis=others).argmax() for others in ((1, 2), (0, 2), (0, 1))]
    figure = Figure((11, 2.1), facecolor="black")
    panels = figure.subplots(1, 6, width_ratios=[233, 197, 160] * 2)
    figure.subplots_adjust(0, 0, 1, 1, 0.01)
    for place, axes in enumerate(panels):
        axis, point = place % 3, middle if place < 3 else centre
        grey, outline, drawn = (np.take(x, point[axis], axis).T for x in (scan, anatomy, lesion))
        axes.imshow(grey, "gray", vmin=0, vmax=1, origin="lower")
        for values, level, colour in ((outline, 100, "#56b4e9"), (drawn, 0.5, "#e69f00")):
            if values.max() > level:
                axes.contour(values, [level], colors=colour, linewidths=0.6)
        axes.text(0.02, 0.88, "PLL"[axis], color="white", transform=axes.transAxes)
        axes.set_axis_off()
    figure.savefig(file := io.BytesIO(), format="png", dpi=130)
    return file.getvalue()
