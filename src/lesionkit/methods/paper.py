"""A methods section and figures for a journal, from finished results."""

import io
import os
import re
from collections.abc import Iterable
from itertools import dropwhile, zip_longest

import numpy as np
lazy from matplotlib.figure import Figure

from lesionkit.errors import InputError, counted, joined
from lesionkit.folder import safe_name
from lesionkit.methods.common.command import RAN_IN, command
from lesionkit.methods.common.subjects import named, opened
from lesionkit.options.analyses import Paper
from lesionkit.page import Page, Picture, Sections
from lesionkit.report.references import cited
from lesionkit.result import Result
lazy from lesionkit.report.figure import journal_overlay

MAIN_MAPS = ("thresholded", "power", "displacement_length", "overlap")
OUTLINE = " The blue line bounds the voxels tested."
COHORT = "We analysed"


@command(Paper)
def paper(results: Iterable[Result | str | os.PathLike], options: Paper) -> Result:
    """Saving writes methods.txt, and each figure as PNG and PDF. A mapping names the results."""
    wanted = [options.map] if options.map else MAIN_MAPS
    own = {name: opened(x, [*wanted, "mask"]) for name, x in named(results).items()}
    if not own:
        raise InputError("Give one or more folders of results.")
    figures: dict[str, Figure] = {}
    for name, result in own.items():
        if shown := next((x for x in wanted if x in result.maps), None):
            figures[f"{name} {shown}"] = result.plot(
                shown, glass=options.glass, slices=options.slices
            )
    if options.map and not figures:
        raise InputError(f"No result has the map {options.map!r}. Give the name of a .nii.gz file.")
    cut = {name: x.maps["thresholded"] for name, x in own.items() if "thresholded" in x.maps}
    if sum(np.any(image.dataobj) for image in cut.values()) > 1:
        figures["overlay"] = journal_overlay(cut, options.slices)

    methods = _methods([result.summary for result in own.values()])
    files = {"methods.txt": "\n\n".join([methods, *cited(methods)]).encode() + b"\n"}
    sections: Sections = {"Figures": []}
    for number, (name, figure) in enumerate(figures.items(), 1):
        stem = f"figure-{number}-{safe_name(name)}"
        files |= {f"{stem}.{kind}": _saved(figure, kind) for kind in ("png", "pdf")}
        line = OUTLINE * (name.endswith(" thresholded") and not options.glass)
        sections["Figures"].append(Picture(f"{stem}.png and .pdf.{line}", files[f"{stem}.png"]))
    finding = (
        f"methods.txt describes {counted(len(own), 'result')}, with references. Beside it: "
        f"{counted(len(figures), 'figure')}, 180 mm wide at 300 dpi."
    )
    return Result({}, {}, {"methods": methods}, Page("For the paper", finding, sections), files)


def _methods(summaries: list[dict]) -> str:
    """A paragraph for each result, without the opening that it shares with the one before."""
    paragraphs, earlier = [], list[str]()
    for summary in summaries:
        sentences = re.split(r"(?<=\.) (?=[A-Z])", summary.get("methods", ""))
        sentences = [x for x in sentences if x and not x.startswith(RAN_IN)]
        own = sentences
        if sentences and sentences[0].startswith(COHORT):
            pairs = dropwhile(lambda pair: pair[0] == pair[1], zip_longest(sentences, earlier))
            own, earlier = [sentence for sentence, _ in pairs if sentence], sentences
        paragraphs.append(" ".join(own))
    versions = sorted({summary["versions"]["lesionkit"] for summary in summaries})
    return "\n\n".join([*filter(None, paragraphs), f"{RAN_IN} {joined(versions)}."])


def _saved(figure: Figure, kind: str) -> bytes:
    undated = {"CreationDate": None} if kind == "pdf" else None  # so that a rerun is the same
    figure.savefig(file := io.BytesIO(), format=kind, metadata=undated)
    return file.getvalue()
