"""Maps as figures for a journal."""

import io
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import nibabel as nib
from matplotlib.figure import Figure

from lesionkit.page import Layer
from lesionkit.report import brain
from lesionkit.report.html import STYLE

WIDTH_MM = 180  # two columns
DRAWING: Any = STYLE | {"font.size": 7, "figure.dpi": 300}
SAVING: Any = {"pdf.fonttype": 42, "ps.fonttype": 42}  # journals refuse the usual Type 3 fonts
SCALES: dict = {"overlap": "amount", "mask": "flat", "power": "share", "probability": "amount"}
SCALES["displacement_length"] = "length"
LABELS = {"overlap": "patients lesioned", "displacement_length": "displacement (mm)"}


def journal_figure(
    maps: dict[str, nib.Nifti1Image], name: str, label: str | None, slices: Sequence[float] | None
) -> Figure:
    """On a glass brain if `slices` is None."""
    layer = Layer(maps[name], label or LABELS.get(name, name), SCALES.get(name, "stat"))
    painted = brain.Painted(layer, brain.upright(layer.image))
    tested = brain.upright(maps["mask"]) if name == "thresholded" and "mask" in maps else None
    with mpl.rc_context(DRAWING):
        return _fitted(
            brain.glass(painted) if slices is None else brain.slices(painted, tested, slices)
        )


def journal_overlay(images: dict[str, nib.Nifti1Image], slices: Sequence[float]) -> Figure:
    with mpl.rc_context(DRAWING):
        return _fitted(brain.overlay({x: brain.upright(own) for x, own in images.items()}, slices))


def _fitted(figure: Figure) -> Figure:
    figure.set_size_inches(figure.get_size_inches() * WIDTH_MM / 25.4 / figure.get_figwidth())

    def savefig(*args: Any, **kwargs: Any) -> None:
        with mpl.rc_context(SAVING):
            Figure.savefig(figure, *args, **kwargs)

    def png() -> bytes:
        figure.savefig(file := io.BytesIO(), format="png", dpi=130)
        return file.getvalue()

    vars(figure).update(savefig=savefig, _repr_png_=png)  # a notebook shows it, without pyplot
    return figure
