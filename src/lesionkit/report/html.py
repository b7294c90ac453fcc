"""Turns a page into one HTML file that works offline."""

import base64
import io
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import matplotlib as mpl
import nibabel as nib
import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from lesionkit import page as parts
from lesionkit.parallel import in_threads
from lesionkit.report import brain, charts
from lesionkit.report.arrows import arrows
from lesionkit.report.references import cited
from lesionkit.report.thumbnails import thumbnail
from lesionkit.report.viewer import viewer_data

MOST_ROWS = 30
# Without `parse_math`, a column named cost_$ or $x$ would be read as a formula.
STYLE: Any = {"font.size": 8.5, "text.parse_math": False}

Upright = Callable[[nib.Nifti1Image], np.ndarray]


def render(page: parts.Page, summary: dict) -> str:
    upright = lru_cache(maxsize=6)(brain.upright)
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        sections = {
            title: [
                drawn
                for item in items
                if (drawn := _draw(item, upright, summary["settings"]["n_jobs"]))
            ]
            for title, items in page.drawn().items()
        }
    captions = [item["caption"] for items in sections.values() for item in items]
    templates = Environment(
        loader=PackageLoader("lesionkit", "report"), autoescape=True, trim_blocks=True
    )
    return templates.get_template("report.html").render(
        page=page,
        sections=sections,
        summary=summary,
        references=cited(" ".join([summary["methods"], *summary["cautions"], *captions])),
    )


def _draw(item: parts.Item, upright: Upright, n_jobs: int | None) -> dict[str, Any] | None:
    def painted(layer: parts.Layer) -> brain.Painted:
        return brain.Painted(layer, upright(layer.image))

    drawn: dict[str, Any]
    match item:
        case parts.Slices(layer=layer, outline=outline):
            drawn = _png(
                brain.slices(painted(layer), None if outline is None else upright(outline))
            )
        case parts.Glass(layer=layer):
            drawn = _png(brain.glass(painted(layer)))
        case parts.Overlay(images=images):
            drawn = _png(brain.overlay({name: upright(image) for name, image in images.items()}))
        case parts.Histogram():
            drawn = _png(charts.histogram(item)) | {"half": True}
        case parts.Plot():
            drawn = _png(charts.plot(item)) | {"half": True}
        case parts.Heatmap():
            drawn = _png(charts.heatmap(item)) | {"half": True}
        case parts.Strips():
            drawn = _png(charts.strips(item))
        case parts.Curves():
            drawn = _png(charts.curves(item))
        case parts.Arrows():
            drawn = _png(arrows(item))
        case parts.Picture(png=png):
            drawn = {"png": _text(png)}
        case parts.Viewer(layers=layers):
            drawn = {"viewer": viewer_data(list(map(painted, layers)))}
        case parts.Thumbnails(lesions=lesions):
            jpegs = in_threads(thumbnail, [lesion[2] for lesion in lesions], n_jobs, "Thumbnails")
            pairs = zip(lesions, jpegs, strict=True)
            drawn = {"thumbnails": [(*lesion[:2], _text(jpeg)) for lesion, jpeg in pairs]}
        case parts.Sheet():
            return _sheet(item) if len(item.table) else None
    return {"caption": item.caption} | drawn


def _png(figure: Figure) -> dict[str, Any]:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=240, pil_kwargs={"compress_level": 3})
    return {"png": _text(file.getvalue())}


def _text(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _sheet(item: parts.Sheet) -> dict[str, Any]:
    table = item.table
    more = f" The first {MOST_ROWS} of {len(table):,} rows." if len(table) > MOST_ROWS else ""
    return {
        "caption": item.caption + more,
        "titles": [str(title).replace("_mm3", " (mm³)").replace("_", " ") for title in table],
        "numeric": [kind.kind in "iuf" for kind in table.dtypes],
        "rows": [list(map(_cell, row)) for row in table.head(MOST_ROWS).itertuples(index=False)],
    }


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        text = f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"
        return "" if math.isnan(value) else text.replace("-", "−")
    return "" if value is None else str(value)
