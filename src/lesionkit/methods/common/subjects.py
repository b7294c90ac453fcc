"""A map that is given to be named or compared: a file, an image, a result or its folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.spatialimages import SpatialImage

from lesionkit.data.images import (
    as_source,
    read_volume,
    read_volumes,
    stem_of,
)
from lesionkit.data.mask import Mask
from lesionkit.errors import InputError
from lesionkit.result import Result, load_result

PARTS = ("thresholded", "stat", "mask")

Given = str | os.PathLike | SpatialImage | Result


@dataclass(frozen=True)
class Subject:
    found: Mask  # the values of the voxels that count
    whole: Mask  # the values without a threshold
    tested: Mask | None
    components: Sequence[Mask]
    summary: dict  # empty for a plain map


def named(given: Any) -> dict[str, Given]:
    """By the keys of a mapping, or else by their own names, numbered if two are the same."""
    if isinstance(given, dict):
        return {str(name): own for name, own in given.items()}
    several = list(given) if isinstance(given, list) else [given]
    names = list(map(_name, several))
    if len(set(names)) < len(names):
        names = [f"{place}: {name}" for place, name in enumerate(names, 1)]
    return dict(zip(names, several, strict=True))


def opened(given: Any, maps: Sequence[str]) -> Result:
    return given if isinstance(given, Result) else load_result(given, maps=maps)


def _name(given: Given) -> str:
    if isinstance(given, Result):
        return given.summary.get("command", "result")
    return folder.resolve().name if (folder := _folder(given)) else stem_of(as_source(given))


def _folder(given: Given) -> Path | None:
    return path if isinstance(path := as_source(given), Path) and path.is_dir() else None


def read_subject(given: Given, threshold: float | None) -> Subject:
    name, result, tested = _name(given), None, None
    if isinstance(given, Result) or _folder(given):
        result = opened(given, (*PARTS, "components"))
        if "thresholded" not in result.maps:
            raise InputError(f"The result {name} has no thresholded map. Give one of its files.")
        found, whole, tested = (read_volume(result.maps[x]) for x in PARTS)
    else:
        whole = found = read_volume(as_source(given))
    if not np.isfinite(whole.levels).all():
        raise InputError(f"The map {name} holds infinite values. Replace them with numbers.")
    if threshold is not None:
        beyond = np.abs(whole.levels) >= np.float32(abs(threshold))
        signed = whole.levels < 0 if threshold < 0 else whole.levels > 0
        found = whole.with_levels(whole.levels * (beyond & signed))
    stack = result.maps.get("components") if result else None
    components = list(read_volumes(stack)) if stack is not None else []
    return Subject(found, whole, tested, components, result.summary if result else {})
