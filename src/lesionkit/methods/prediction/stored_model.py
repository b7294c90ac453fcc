"""A fitted predictor as a folder of plain data: model.json and arrays.npz."""

import io
import json
import os
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lesionkit.data.sample import Sample
from lesionkit.errors import InputError, Problems, listing, refuse_later
from lesionkit.folder import plain
from lesionkit.inference.prediction.pairs import Pairs, cell_loads
from lesionkit.inference.prediction.process import Process
from lesionkit.result import Result
from lesionkit.version import __version__

MODEL_VERSION = 1
ABOUT, ARRAYS = "model/model.json", "model/arrays.npz"
CHANGES = ("mirror", "smooth")  # options that new masks must share with the training ones

Coding = dict[str, list[str] | None]  # each covariate's groups, or None for numbers


@dataclass(frozen=True)
class StoredModel:
    about: dict[str, Any]  # score, outcome (None unless yes/no), covariates, accuracy
    training: np.ndarray
    process: Process

    def files(self) -> dict[str, bytes]:
        # Sorted by volume, so that a row's place does not give its patient away.
        order = np.argsort(self.training.sum(axis=1), kind="stable")
        arrays = io.BytesIO()
        np.savez_compressed(
            arrays, training=self.training[order], **vars(self.process.reordered(order))
        )
        about = {"format_version": MODEL_VERSION, "lesionkit": __version__} | plain(self.about)
        return {ABOUT: json.dumps(about, indent=2).encode(), ARRAYS: arrays.getvalue()}

    @classmethod
    def open(cls, source: str | os.PathLike | Result) -> StoredModel:
        """From the result of `predict fit`, its folder, or the model's own folder."""
        try:
            if isinstance(source, Result):
                text, packed = source.extras[ABOUT], source.extras[ARRAYS]
            else:
                folder = Path(source).expanduser()
                folder = folder / "model" if (folder / ABOUT).exists() else folder
                text, packed = ((folder / Path(x).name).read_bytes() for x in (ABOUT, ARRAYS))
            about = json.loads(text)
            refuse_later(source, about["format_version"], MODEL_VERSION)
            with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
                process = Process(*(arrays[item.name] for item in fields(Process)))
                return cls(about, arrays["training"], process)
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(
                f"{source} holds no whole model ({error}). Give a folder from “predict fit”."
            ) from None


def predictions(process: Process, pairs: Pairs, *, yes_no: bool) -> pd.DataFrame:
    if yes_no:
        table = pd.DataFrame({"probability": process.probability(pairs)})
    else:
        table = pd.DataFrame(process.interval(pairs), columns=["predicted", "low", "high"])
    return table.assign(unusual=process.unusual(pairs))


def patient_rows(sample: Sample, coding: Coding, n_jobs: int | None) -> np.ndarray:
    """Each patient's coarse lesion, then their covariates."""
    problems, parts = Problems(), []
    for name, groups in coding.items():
        column = sample.columns[name]
        if groups is None and not pd.api.types.is_float_dtype(column):
            problems.append(f"Column {name!r} holds words, but the model needs numbers there.")
        elif groups is None:
            parts.append(column.to_numpy()[:, None])
        elif unknown := sorted(set(column) - set(groups)):
            problems.append(
                f"Column {name!r} holds {listing(unknown)}, but the model knows only "
                f"{listing(groups)}. Leave those patients out with --where."
            )
        else:
            parts.append(column.to_numpy(str)[:, None] == np.array(groups))
    problems.raise_any()
    return np.hstack([cell_loads(sample.lesions, n_jobs), *parts], dtype=np.float32)
