"""Finds the masks that the user means: a folder, a pattern, a tree, a list or a column."""

import glob
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nibabel.spatialimages import SpatialImage

from lesionkit.data import limits
from lesionkit.data.images import EXTENSION, Source, as_source, name_of, read_layout
from lesionkit.data.sheets import as_text, read_lines
from lesionkit.data.table import Table, folded
from lesionkit.errors import InputError, listing

Masks = str | os.PathLike | SpatialImage | Mapping[Any, Any] | Iterable[Any]
SUFFIXES = ("", ".nii.gz", ".nii", ".voi", ".hdr")


@dataclass(frozen=True)
class Found:
    name: str  # what ids are matched against
    source: Source
    volume: int | None = None  # its place in a 4D file

    @property
    def label(self) -> str:
        if self.volume is not None:
            return f"Volume {self.volume + 1} ({self.name}) of {name_of(self.source)}"
        return str(self.source) if isinstance(self.source, Path) else f"The image of {self.name}"


def find_masks(masks: Masks, ids: Sequence[Any], table: Table | None) -> list[Found]:
    """`ids` names the volumes of a 4D file, or the items of a list."""
    if isinstance(masks, Mapping):
        found = [Found(as_text(name), as_source(source)) for name, source in masks.items()]
    else:
        single = isinstance(masks, str | os.PathLike | SpatialImage)
        sources = _expand(as_source(masks)) if single else list(map(as_source, masks))  # type: ignore[arg-type]
        if len(sources) == 1 and (count := read_layout(sources[0]).n_volumes) > 1:
            names = _read_ids(ids, table, count, name_of(sources[0]))
            found = [Found(name, sources[0], volume) for volume, name in enumerate(names)]
        elif ids and single:
            raise InputError("--ids names the volumes of one 4D file. For files, use --id-column.")
        else:
            names = _read_ids(ids, table, len(sources), "The list") if ids else _names(sources)
            found = list(map(Found, names, sources, strict=True))
    if not 0 < len(found) <= limits.PATIENTS:
        raise InputError(f"There are {len(found):,} masks. Give from 1 to {limits.PATIENTS:,}.")
    return found


def ids_column(ids: Sequence[Any], table: Table) -> str | None:
    """The column that `--ids` names, if it names one."""
    named = len(ids) == 1 and folded(str(ids[0])) in map(folded, table.columns)
    return table.find(ids[0]) if named else None


def listed_masks(table: Table, column: str, folder: Path) -> dict[int, Found]:
    """The masks whose paths stand in a column, by row. Paths start at the table's folder."""
    cells = table.cells[column][table.text(column).notna()]
    paths = {row: _resolve(cell, folder) for row, cell in cells.items()}
    names = _names(list(paths.values()))
    return {row: Found(name, paths[row]) for row, name in zip(paths, names, strict=True)}


def path_column(table: Table, folder: Path) -> str:
    """The one column that lists images."""
    columns = [
        str(title)
        for title, cells in table.cells.items()
        if any(EXTENSION.search(cell) for cell in cells)
        or (title == table.columns[0] and any(_resolve(c, folder).is_file() for c in cells if c))
    ]
    if len(columns) != 1:
        raise InputError(
            f"{table.name} was given in place of the masks, but {len(columns)} of its columns "
            f"list images. Give the folder of masks, or the column's name, and then the table."
        )
    return columns[0]


def _resolve(cell: str, folder: Path) -> Path:
    path = folder / Path(cell.replace("\\", "/")).expanduser()
    candidates = (path.parent / (path.name + suffix) for suffix in SUFFIXES)
    return next(filter(os.path.isfile, candidates), path)


def _expand(masks: Source) -> list[Source]:
    if not isinstance(masks, Path) or masks.is_file():
        return [masks]
    if masks.is_dir():
        paths = _bids_lesions(masks) or images_among(masks.iterdir())
    elif re.search(r"[*?\[]", str(masks)):
        paths = images_among(map(Path, glob.glob(str(masks), recursive=True)))  # noqa: PTH207
    else:
        raise InputError(f"The masks {masks} do not exist. Check the path.")
    if not paths:
        raise InputError(
            f"{masks} holds no masks (.nii, .nii.gz, .hdr, .voi). For masks in subfolders, give "
            f"a pattern in quotes, such as '{masks}/*/*lesion.nii.gz'."
        )
    return list(paths)


def images_among(paths: Iterable[Path]) -> list[Path]:
    images = {
        path
        for path in paths
        if EXTENSION.search(path.name)
        and not path.name.startswith((".", "~"))
        and not path.is_dir()
    }
    headers = {EXTENSION.sub("", str(path)) for path in images if ".hdr" in path.name.lower()}
    return sorted(
        path
        for path in images
        if not (".img" in path.name.lower() and EXTENSION.sub("", str(path)) in headers)
    )


def _bids_lesions(root: Path) -> list[Path]:
    """In sub-*/ folders: the lesion masks, in MNI space where there are several spaces."""
    paths = images_among(path for subject in root.glob("sub-*") for path in subject.rglob("*"))
    lesions = [path for path in paths if re.search("lesion|label-l_", path.name.lower())]
    lesions = lesions or [path for path in paths if re.search(r"_roi\.", path.name)]
    masks = [path for path in lesions if re.search(r"_(mask|roi|dseg)\.", path.name)] or lesions
    return [path for path in masks if "space-mni" in path.name.lower()] or masks


def _names(sources: Sequence[Source]) -> list[str]:
    """File names; with their folders where only those tell patients apart."""
    if any(isinstance(source, SpatialImage) and not source.get_filename() for source in sources):
        raise InputError(
            "Images in memory have no names. Give a mapping {id: image}, or ids=[...]."
        )
    paths = [source if isinstance(source, Path) else Path(name_of(source)) for source in sources]
    if len({EXTENSION.sub("", path.name) for path in paths}) == len(paths):
        return [path.name for path in paths]
    paths = [path.absolute() for path in paths]
    top = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(top).as_posix() for path in paths]


def _read_ids(ids: Sequence[Any], table: Table | None, count: int, holder: str) -> list[str]:
    names = [as_text(name) for name in ids]
    if table and (column := ids_column(ids, table)):
        names = [cell for cell in table.cells[column] if cell]
    elif len(ids) == 1 and os.path.isfile(str(ids[0])):  # noqa: PTH113 - a long list is no path
        names = [as_text(line) for line in read_lines(Path(ids[0])) if line.strip()]
    elif len(ids) == 1:
        names = [as_text(name) for name in names[0].split(",")]
    if len(names) != count:
        given = f"but --ids gives {len(names):,} ({listing(names, 3)})" if names else "without ids"
        raise InputError(
            f"{holder} holds {count:,} masks, {given}. Give one id for each, in their order: "
            "--ids COLUMN, --ids FILE or --ids A,B,C."
        )
    return names
