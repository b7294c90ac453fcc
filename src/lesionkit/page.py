"""What a report shows, as plain data. Methods fill it in, and `report` draws it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from nibabel import Nifti1Image


@dataclass(frozen=True)
class Layer:
    image: Nifti1Image
    label: str
    scale: Literal["stat", "amount", "share", "length", "flat"] = "stat"  # decides the colours


@dataclass(frozen=True)
class Slices:
    caption: str
    layer: Layer
    outline: Nifti1Image | None = None


@dataclass(frozen=True)
class Glass:
    caption: str
    layer: Layer


@dataclass(frozen=True)
class Overlay:
    caption: str
    images: dict[str, Nifti1Image]


@dataclass(frozen=True)
class Viewer:
    layers: Sequence[Layer]
    caption: str = "Click or use the sliders to move through the brain."


@dataclass(frozen=True)
class Thumbnails:
    caption: str
    lesions: Sequence[tuple[str, str, Any]]  # title, remark and mask


@dataclass(frozen=True)
class Picture:
    caption: str
    png: bytes


@dataclass(frozen=True)
class Histogram:
    caption: str
    values: np.ndarray
    label: str
    marks: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Plot:
    caption: str
    x: np.ndarray
    y: np.ndarray
    labels: tuple[str, str]
    style: Literal["log-x", "points", "line"] = "log-x"


@dataclass(frozen=True)
class Heatmap:
    caption: str
    table: pd.DataFrame  # the names of its index and columns label the axes
    chosen: tuple[Any, Any]


@dataclass(frozen=True)
class Strips:
    caption: str
    table: pd.DataFrame
    by: str  # the column that names each strip
    measures: dict[str, str]  # columns, and their labels


@dataclass(frozen=True)
class Curves:
    caption: str
    table: pd.DataFrame  # has NAME_sd beside each measure
    by: str
    x: str
    measures: dict[str, str]


@dataclass(frozen=True)
class Arrows:
    caption: str
    points: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True)
class Sheet:
    caption: str
    table: pd.DataFrame


Chart = Histogram | Plot | Heatmap | Strips | Curves
Item = Slices | Glass | Overlay | Viewer | Thumbnails | Picture | Arrows | Chart | Sheet
Sections = dict[str, list[Item]]


@dataclass(frozen=True)
class Page:
    """Its words also go into the summary."""

    title: str
    finding: str
    sections: Sections | Callable[[], Sections] = field(default_factory=dict)
    cautions: Sequence[str] = ()
    methods: Sequence[str] = ()  # sentences; the references follow from what they cite
    problems: Sequence[str] = ()
    names_patients: bool = False

    def drawn(self) -> Sections:
        """Sections that take work are given as a function, as a report may not be wanted."""
        return self.sections() if callable(self.sections) else self.sections
