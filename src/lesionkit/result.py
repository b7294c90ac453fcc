"""What every method returns."""

import base64
import html
import os
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import nibabel as nib
import pandas as pd
lazy from matplotlib.figure import Figure

from lesionkit import folder
from lesionkit.errors import InputError
from lesionkit.options.analyses import Paper
from lesionkit.page import Page
from lesionkit.progress import heartbeat
lazy from lesionkit.report.figure import journal_figure
lazy from lesionkit.report.html import render


@dataclass(repr=False)
class Result:
    """`maps[NAME]` is saved as NAME.nii.gz, and `tables[NAME]` as NAME.tsv."""

    maps: dict[str, nib.Nifti1Image]
    tables: dict[str, pd.DataFrame]
    summary: dict
    page: Page | None = None
    extras: dict[str, bytes] = field(default_factory=dict)  # further files, by name

    def __repr__(self) -> str:
        return f"<Result: {self.summary.get('finding', '')} Maps: {', '.join(self.maps)}.>"

    def _repr_html_(self) -> str:
        texts = self.summary.get("finding", ""), *self.summary.get("cautions", [])
        parts = [f"<p>{html.escape(text)}</p>" for text in texts]
        if any(image.ndim == 3 for image in self.maps.values()):
            png = base64.b64encode(self.plot()._repr_png_()).decode()  # type: ignore[attr-defined]
            parts.append(f'<img src="data:image/png;base64,{png}">')
        names = f"Maps: {', '.join(self.maps)}. Tables: {', '.join(self.tables)}."
        return "".join([*parts, f"<p>{html.escape(names)}</p>"])

    def plot(
        self,
        name: str | None = None,
        *,
        label: str | None = None,
        glass: bool = False,
        slices: Sequence[float] = (),
    ) -> Figure:
        """A map on axial `slices` (z in mm) or a glass brain. `savefig` keeps it at 300 dpi."""
        chosen = Paper(glass=glass, slices=slices)
        flat = [own for own, image in self.maps.items() if image.ndim == 3]
        name = name or ("thresholded" if "thresholded" in flat else next(iter(flat), ""))
        if name not in flat:
            raise InputError(f"This result has no 3D map {name!r}. It has: {', '.join(flat)}.")
        usual = self.summary.get("statistic") if name in ("stat", "thresholded") else None
        return journal_figure(self.maps, name, label or usual, None if glass else chosen.slices)

    @heartbeat("Writing")
    def save(self, out: str | os.PathLike, *, overwrite: bool = False, report: bool = True) -> Path:
        """Write the folder. An earlier result there is replaced only with `overwrite`."""
        writers: dict[str, Callable[[Path], object]] = {
            **{f"{name}.nii.gz": partial(folder.write_map, m) for name, m in self.maps.items()},
            **{f"{name}.tsv": partial(folder.write_table, t) for name, t in self.tables.items()},
            **{name: partial(Path.write_bytes, data=data) for name, data in self.extras.items()},
        }
        seconds = self.summary.setdefault("seconds", {})
        texts = {name: folder.text_columns(table) for name, table in self.tables.items()}
        failure = None
        with folder.Stage(Path(out).expanduser(), overwrite) as stage:
            started = time.perf_counter()
            stage.write(writers, self.summary.get("settings", {}).get("n_jobs"))
            seconds["write"] = round(time.perf_counter() - started, 3)
            if report and self.page:
                started = time.perf_counter()
                try:
                    text = render(self.page, self.summary).encode()
                except Exception as error:  # a fault in drawing must not cost the maps
                    failure = error
                else:
                    stage.write({folder.REPORT: partial(Path.write_bytes, data=text)}, 1)
                    seconds["report"] = round(time.perf_counter() - started, 3)
            stage.publish(self.summary | {"maps": list(self.maps), "tables": texts})
        if failure:
            raise failure
        return stage.out


def load_result(path: str | os.PathLike, *, maps: Collection[str] | None = None) -> Result:
    """Open a folder that `Result.save` or a command wrote: whole, or with only these `maps`."""
    source = Path(path).expanduser()
    summary = folder.read_summary(source)
    names = summary.pop("files")
    if absent := [name for name in names if not (source / name).is_file()]:
        raise InputError(f"{source / absent[0]} is missing from the result. Restore it.")
    stored = summary.pop("maps")
    images = {
        x: folder.read_map(source / f"{x}.nii.gz") for x in stored if maps is None or x in maps
    }
    tables = {
        name: folder.read_table(source / f"{name}.tsv", texts)
        for name, texts in summary.pop("tables").items()
    }
    known = {f"{name}.nii.gz" for name in stored} | {f"{name}.tsv" for name in tables}
    extras = {name: (source / name).read_bytes() for name in names if name not in known}
    return Result(images, tables, summary, extras=extras)
