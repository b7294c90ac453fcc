"""The names of an atlas's regions: from the label file beside it, or with a download."""

import re
from pathlib import Path
from typing import Any

lazy from nilearn import datasets

from lesionkit.data.images import stem_of
from lesionkit.data.sheets import read_sheets
from lesionkit.data.table import is_number
from lesionkit.errors import InputError, listing

Legend = dict[int, str] | list[str]  # by label, or in the order of the regions

SUFFIXES = (".nii.txt", ".txt", ".tsv", ".csv", "_labels.txt", "_labels.tsv", "_labels.csv")
NUMBER_TITLES = ("index", "id", "number", "value")
# nilearn's function and its arguments, and whom to cite.
DOWNLOADS: dict[str, tuple[str, dict[str, Any], str]] = {
    "aal": ("aal", {"version": "SPM12"}, "Tzourio-Mazoyer et al., 2002"),
    "aal3": ("aal", {"version": "3v2"}, "Rolls et al., 2020"),
    "brodmann": ("talairach", {"level_name": "ba"}, "Lancaster et al., 2000"),
    "destrieux": ("destrieux_2009", {}, "Destrieux et al., 2010"),
    "harvard-oxford": (
        "harvard_oxford",
        {"atlas_name": "cort-maxprob-thr25-1mm", "symmetric_split": True},
        "Desikan et al., 2006",
    ),
    "harvard-oxford-subcortical": (
        "harvard_oxford",
        {"atlas_name": "sub-maxprob-thr25-1mm"},
        "Frazier et al., 2005",
    ),
    "juelich": ("juelich", {"atlas_name": "prob-1mm"}, "Amunts et al., 2020"),
    **{
        f"schaefer{n}": ("schaefer_2018", {"n_rois": n}, "Schaefer et al., 2018")
        for n in (100, 200, 400)
    },
    **{f"yeo{n}": ("yeo_2011", {"n_networks": n}, "Yeo et al., 2011") for n in (7, 17)},
}


def read_legend(image: Path) -> Legend | None:
    files = [path for end in SUFFIXES if (path := image.with_name(stem_of(image) + end)).is_file()]
    if not files:
        return None
    rows = [row for row in read_sheets(files[0], None)[""].values() if not row[0].startswith("#")]
    if all(len(row) == 1 for row in rows):
        rows = _cut_at_spaces([row[0] for row in rows])
    if rows and (
        places := [x for x, cell in enumerate(rows[0]) if cell.casefold() in NUMBER_TITLES]
    ):
        rows = [[*row[places[0] :], *row[: places[0]]] for row in rows]
    rows = [[re.sub(r"^(-?\d+)[.,]0+$", r"\1", row[0]), *row[1:]] for row in rows]
    numbered = [row for row in rows if re.fullmatch(r"-?\d+", row[0]) and len(row) > 1]
    if not numbered:
        return [row[0] for row in rows]
    titles = [title.casefold() for title in rows[0]]
    if "name" in titles and rows[0] not in numbered:
        place = titles.index("name")
        return {int(row[0]): row[place] for row in numbered if len(row) > place}
    # Beside the name there may be an abbreviation, a colour or a second code.
    return {int(row[0]): max(row[1:], key=lambda c: (not is_number(c), len(c))) for row in numbered}


def _cut_at_spaces(lines: list[str]) -> list[list[str]]:
    """Lines such as "1 Precentral_L 2001". Numbers that end every line are no part of a name."""
    rows = [line.split() for line in lines if re.match(r"-?\d+ \S", line)]
    if len(rows) < len(lines) - 1 or not rows:
        return [[line] for line in lines]
    end = 0
    while all(len(row) > end + 2 and is_number(row[-end - 1]) for row in rows):
        end += 1
    if len({" ".join(row[1 : len(row) - end]) for row in rows}) < len(rows) / 2:
        end -= bool(end)  # as in "1 Area 44", where the number is the name
    return [[row[0], " ".join(row[1 : len(row) - end])] for row in rows]


def fetch(name: str) -> tuple[Any, Legend, str]:
    """An atlas that nilearn downloads once and keeps, with its citation."""
    if name.casefold() not in DOWNLOADS:
        raise InputError(
            f"The atlas {name!r} is no file, nor one of {listing(DOWNLOADS, 20)}. Check the path."
        )
    function, arguments, citation = DOWNLOADS[name.casefold()]
    try:
        atlas = getattr(datasets, f"fetch_atlas_{function}")(**arguments, verbose=0)
    except OSError as error:
        raise InputError(
            f"The atlas {name!r} could not be downloaded ({type(error).__name__}). Connect to the "
            "internet once, or give the path of an atlas file."
        ) from None
    if "lut" in atlas:
        legend = dict(zip(map(int, atlas.lut["index"]), atlas.lut["name"], strict=True))
        return atlas.maps, legend, citation
    return atlas.maps, list(atlas.labels), citation
