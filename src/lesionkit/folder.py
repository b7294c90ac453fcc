"""The one writer. Files gather in a hidden folder, and summary.json moves into place last."""

import json
import math
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import nibabel as nib
import numpy as np
import pandas as pd
from filelock import FileLock
from zlib_ng import gzip_ng

from lesionkit.errors import InputError, listing, refuse_later
from lesionkit.parallel import in_threads

FORMAT_VERSION = 1
SUMMARY, REPORT = "summary.json", "report.html"
UNFINISHED = ".lesionkit-unfinished.json"  # lists our files while they are being swapped
FORMULA = re.compile(r"'*[=+\-@\t\r]")  # what a spreadsheet would run


def check_folder(out: Path, overwrite: bool, names: Iterable[str] = (REPORT,)) -> set[str]:
    """Refuse a folder that cannot take a result with these files. Returns ours that it holds."""
    if blocked := [path for path in (out, *out.parents) if path.exists() and not path.is_dir()]:
        raise InputError(f"{blocked[0]} is a file. Give a folder for --out.")
    finished = files_listed(out / SUMMARY)
    if finished and not overwrite:
        raise InputError(f"{out} already holds a result. Add --overwrite, or change --out.")
    ours = finished | files_listed(out / UNFINISHED)
    if foreign := [
        name for name in (*names, SUMMARY) if name not in ours and (out / name).exists()
    ]:
        raise InputError(
            f"{out} holds {listing(foreign)}, which lesionkit did not write and will not replace. "
            "Change --out."
        )
    return ours


def files_listed(path: Path) -> set[str]:
    """The files that a summary of ours lists, and itself. Empty if it is not ours."""
    try:
        summary = json.loads(path.read_bytes())
        names = summary["files"] if "lesionkit" in summary["versions"] else None
        inside = {name for name in names if not Path(name).anchor and ".." not in Path(name).parts}  # type: ignore[union-attr]
    except OSError, ValueError, LookupError, TypeError:
        return set()
    return inside | {SUMMARY}


def read_summary(source: Path) -> dict:
    if not files_listed(source / SUMMARY):
        raise InputError(f"{source} holds no finished result: it has no {SUMMARY} of ours.")
    summary = json.loads((source / SUMMARY).read_bytes())
    refuse_later(source, summary["format_version"], FORMAT_VERSION)
    return summary


@contextmanager
def alone_in(out: Path, step: str) -> Iterator[None]:
    """Waits until no other run takes this step in the folder."""
    with FileLock(lock := out / f".lesionkit-{step}.lock"):
        try:
            yield
        finally:
            with suppress(OSError):
                lock.unlink()


class Stage:
    def __init__(self, out: Path, overwrite: bool) -> None:
        self.out, self.overwrite = out, overwrite
        self.names: list[str] = []

    def __enter__(self) -> Self:
        check_folder(self.out, self.overwrite, ())
        self.out.mkdir(parents=True, exist_ok=True)
        self.path = Path(tempfile.mkdtemp(prefix=".lesionkit-", dir=self.out))
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def write(self, writers: dict[str, Callable[[Path], object]], n_jobs: int | None) -> None:
        def write(name: str) -> None:
            (self.path / name).parent.mkdir(exist_ok=True)
            writers[name](self.path / name)

        list(in_threads(write, list(writers), n_jobs, "Writing"))
        self.names += writers

    def publish(self, summary: dict) -> None:
        with alone_in(self.out, "publishing"):
            self._swap(summary)

    def _swap(self, summary: dict) -> None:
        old = check_folder(self.out, self.overwrite, self.names)
        _write_json(summary | {"files": self.names}, self.path / SUMMARY)
        both = {"versions": {"lesionkit": ""}, "files": sorted({*old, *self.names})}
        _write_json(both, self.path / UNFINISHED)
        (self.path / UNFINISHED).replace(self.out / UNFINISHED)
        for name in (SUMMARY, *old):
            (self.out / name).unlink(missing_ok=True)
        for name in (*self.names, SUMMARY):
            (self.out / name).parent.mkdir(exist_ok=True)
            (self.path / name).replace(self.out / name)
        (self.out / UNFINISHED).unlink()


def safe_name(text: str) -> str:
    """Users' text as the name of a file, on any system."""
    return re.sub(r"[^\w.+-]+", "_", text).strip("._-")[:100] or "_"


def write_map(image: nib.Nifti1Image, path: Path) -> None:
    with gzip_ng.GzipNGFile(path, "wb", compresslevel=2, mtime=0) as file:
        if image.ndim == 3:
            image.to_stream(file)
            return
        # A volume at a time, as a stack of all patients may not fit in memory.
        header = image.header.copy()
        header.set_data_dtype(np.float32)
        header.write_to(file)
        for volume in range(image.shape[3]):
            file.write(np.asarray(image.dataobj[..., volume], header.get_data_dtype()).tobytes("F"))


def read_map(path: Path) -> nib.Nifti1Image:
    return nib.Nifti1Image.from_bytes(gzip_ng.decompress(path.read_bytes()))


def text_columns(table: pd.DataFrame) -> list[str]:
    return list(table.select_dtypes(exclude=["number", "bool"]))


def write_table(table: pd.DataFrame, path: Path) -> None:
    def quoted(text: Any) -> Any:
        return "'" + text if isinstance(text, str) and FORMULA.match(text) else text

    safe = _with_texts(table, text_columns(table), quoted)
    safe.to_csv(path, sep="\t", index=False, float_format="%.8g", lineterminator="\n")


def read_table(path: Path, texts: list[str]) -> pd.DataFrame:
    def unquoted(text: str) -> str:
        return text[1:] if text.startswith("'") and FORMULA.match(text) else text

    as_text = dict.fromkeys([*texts, *("'" + name for name in texts)], str)
    table = pd.read_csv(path, sep="\t", dtype=as_text, keep_default_na=False, na_values=[""])
    table = table.fillna(dict.fromkeys(as_text, ""))
    return _with_texts(table, [name for name in table if name in as_text], unquoted)


def _with_texts(table: pd.DataFrame, texts: list[str], change: Callable) -> pd.DataFrame:
    changed = table.copy()
    for name in texts:
        changed[name] = table[name].map(change)
    return changed.rename(columns=change)


def _write_json(content: dict, path: Path) -> None:
    path.write_text(json.dumps(plain(content), indent=2, ensure_ascii=False) + "\n", "utf-8")


def plain(value: Any) -> Any:
    """A value as strict JSON can hold it."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, nib.spatialimages.SpatialImage):
        return value.get_filename() or "an image in memory"
    return value if value is None or isinstance(value, str | int) else str(value)
