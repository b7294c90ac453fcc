"""The methods under study: ours, named as on the command line, or any function of their shape."""

import inspect
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, get_args, get_origin

import cloudpickle
import numpy as np

from lesionkit.data.cohort import Cohort
from lesionkit.data.grid import Grid
from lesionkit.errors import InputError, Problems, listing
from lesionkit.inference.tests.table import TESTS
from lesionkit.methods.common.mapping import Outline, outline_mapping
from lesionkit.options.analyses import Finemap, Model, Svm, Svr, Vlsm
from lesionkit.options.base import flag_of
from lesionkit.options.simulations import Lab, Shared

METHODS: dict[str, type[Model]] = {"vlsm": Vlsm, "svr": Svr, "svm": Svm, "finemap": Finemap}
SCORE = "simulated score"
SET_BY_THE_LAB = ("score", "deficit", "cutoff", "seed", "n_jobs", "regions")
IMPAIRED = 1 / 3  # of the patients, where a method needs a yes/no deficit


@dataclass(frozen=True)
class Contender:
    name: str
    cohort: Cohort  # a copy of its own, so that what it remembers is not pushed out by others
    method: str | Callable[..., Any]
    options: Any = None  # for one of ours

    @property
    def module(self) -> ModuleType:
        return import_module(f"lesionkit.methods.{self.method}")

    @property
    def yes_no(self) -> bool:
        test = TESTS.get(getattr(self.options, "test", ""))
        return self.method == "svm" or bool(test and test.yes_no)

    @property
    def fingerprint(self) -> object:
        if isinstance(self.method, str):
            return self.name, repr(self.options)
        source = ""
        with suppress(OSError, TypeError):
            source = inspect.getsource(getattr(self.method, "func", self.method))
        return self.name, source, cloudpickle.dumps(self.method)

    def scored(self, scores: dict[str, float]) -> Cohort:
        values = np.array(list(scores.values()))
        if self.yes_no and len(levels := np.unique(values)) > 2:
            cut = min(np.quantile(values, 1 - IMPAIRED), levels[-2])
            scores = dict(zip(scores, 1.0 * (values > cut), strict=True))
        return self.cohort.with_columns(**{SCORE: scores})

    def map(self, scores: dict[str, float], seed: int, **changes: Any) -> Outline:
        """Higher scores are worse. Patients without one are left out."""
        if isinstance(self.method, str):
            options = replace(self.options, seed=seed, **changes)
            plan = self.module.prepare(self.scored(scores), options)
            if self.method == "finemap":
                return self.module.Fit(plan, options).outline
            return outline_mapping(plan, self.module.build_test)
        result = self.method(self.scored(scores), score=SCORE, deficit="high")
        return _outline_of(result.maps, self.cohort.grid)


def contenders(cohort: Cohort, options: Lab, default: str, problems: Problems) -> list[Contender]:
    members = [replace(patient, found=None) for patient in cohort.members]
    chosen = []
    for given in options.methods or [default]:
        name, method = given if isinstance(given, tuple | list) else (_name_of(given), given)
        own = replace(cohort, members=members, checksums={}, _memory={})
        with problems.collect():
            parts = _parsed(method, options) if isinstance(method, str) else (method,)
            chosen.append(Contender(str(name), own, *parts))
    if len({own.name for own in chosen}) < len(chosen):
        problems.append("Two methods have the same name. In Python, give {name: method}.")
    for item in fields(Shared)[1:]:
        unused = not any(hasattr(own.options, item.name) for own in chosen)
        if unused and chosen and options.given(item.name) and item.name != "min_overlap":
            problems.append(f"{flag_of(item)} applies to none of the methods. Drop it.")
    return chosen


def _name_of(method: Any) -> str:
    if isinstance(method, partial):
        settings = (f"{key}={value}" for key, value in method.keywords.items())
        return " ".join([_name_of(method.func), *settings])
    return method if isinstance(method, str) else getattr(method, "__name__", "method")


def _parsed(text: str, lab: Lab) -> tuple[str, Model]:
    name, *words = shlex.split(text.replace("\\", "\\\\")) or [""]
    if name not in METHODS:
        raise InputError(f"--method is {text!r}. Start it with one of {listing(METHODS)}.")
    flags = {flag_of(x): x for x in fields(METHODS[name]) if x.name not in SET_BY_THE_LAB}
    own: dict[str, Any] = {}
    while words:
        flag, equals, value = words.pop(0).partition("=")
        if flag not in flags or not (equals or words or flags[flag].type is bool):
            raise InputError(f"In --method {text!r}, {flag} is unknown here, or lacks its value.")
        item = flags[flag]
        value = "" if item.type is bool else value if equals else words.pop(0)
        own[item.name] = _typed(value, item.type, own.get(item.name, ()))
    shared = {x.name: getattr(lab, x.name) for x in fields(Shared) if flag_of(x) in flags}
    shared = {key: value for key, value in shared.items() if value is not None}
    return name, METHODS[name](**shared | own, score=SCORE, deficit="high", n_jobs=1)


def _typed(text: str, kind: Any, earlier: tuple) -> Any:
    if kind is bool:
        return True
    if getattr(get_origin(kind), "__name__", "") == "Sequence":
        return (*earlier, text)
    if str not in (kind, *get_args(kind)):
        for number in (int, float):
            with suppress(ValueError):
                return number(text)
    return text


def _outline_of(maps: dict, grid: Grid) -> Outline:
    def values(*names: str) -> np.ndarray:
        image = next((maps[name] for name in names if name in maps), None)
        if image is None:
            raise ValueError("A method's result needs the map “thresholded”.")
        data, own = np.nan_to_num(np.asarray(image.dataobj)), Grid.of(image.shape, image.affine)
        return (data if own == grid else own.sample(data, grid)).ravel("F")

    stat = ("stat", "thresholded")
    voxels = np.flatnonzero(values("mask", *stat))
    parts = values(*stat), values("beta", *stat), values("logp", *stat), values("thresholded") != 0
    return Outline(voxels, *(part[voxels] for part in parts))
