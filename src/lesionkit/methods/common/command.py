"""Makes a method a public function: its options become keywords, and its run is recorded."""

import functools
import inspect
import numbers
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Concatenate

import pandas as pd

from lesionkit.data.cohort import Cohort
from lesionkit.data.images import checksum, files_of
from lesionkit.folder import FORMAT_VERSION, SUMMARY, plain
from lesionkit.options.base import Options
from lesionkit.progress import heartbeat
from lesionkit.result import Result
from lesionkit.version import __version__

RAN_IN = "The analysis ran in lesionkit"
PLAIN = (str, os.PathLike, numbers.Number, type(None))
LIBRARIES = ("nibabel", "numba", "numpy", "pandas", "scipy")

# What `rerun` has to say. It cannot add that afterwards, as some functions save their own result.
CHANGES: ContextVar[tuple[str, ...]] = ContextVar("changes", default=())


def command[**Given, Subject, Chosen: Options](
    kind: Callable[Given, Chosen],
) -> Callable[[Callable[[Subject, Chosen], Result]], Callable[Concatenate[Subject, Given], Result]]:
    """For a function of (subject, options), whose summary holds only figures of its own."""

    def decorate(function: Callable[[Subject, Chosen], Result]) -> Any:
        name, own = function.__name__.replace("_", " ", 1), inspect.signature(function)
        first, _ = own.parameters.values()
        signature = own.replace(parameters=[first, *inspect.signature(kind).parameters.values()])

        @functools.wraps(function)
        @heartbeat("Working")
        def public(*args: Any, **kwargs: Any) -> Result:
            started, given = time.perf_counter(), signature.bind(*args, **kwargs).arguments
            subject: Any = given.pop(first.name)
            if isinstance(subject, Iterable) and not isinstance(subject, str | dict | pd.DataFrame):
                subject = list(subject)
            options = kind(**given)  # type: ignore[call-arg]
            result = function(subject, options)
            return recorded(result, name.replace("_", "-"), options, started, subject)

        vars(public).update(__signature__=signature)
        return public

    return decorate


def recorded(result: Result, name: str, options: Options, started: float, *subjects: Any) -> Result:
    """With the page's words, and all else that every summary holds.

    A method may add to `settings`, `seconds` and `checksums`.
    """
    assert result.page
    page, figures = result.page, dict(result.summary)
    cohort = next((x for x in subjects if isinstance(x, Cohort)), None)
    inputs = [x for x in subjects if x is not cohort]
    chosen = [cohort.options, options] if cohort else [options]
    settings = {item.name: getattr(own, item.name) for own in chosen for item in fields(own)}
    paths = [x.name for own in chosen for x in fields(own) if "Path" in str(x.type)]
    checksums = _checksums(_leaves([inputs, *(settings[x] for x in paths)]))
    checksums |= figures.pop("checksums", cohort.checksums if cohort else {})
    settings |= figures.pop("settings", {})
    inputs += cohort.sources if cohort else ()
    steps = figures.pop("seconds", {})
    analysis = time.perf_counter() - started - sum(steps.values())
    seconds = {"load": cohort.seconds if cohort else 0, "analysis": analysis, **steps, "report": 0}
    versions = {x: sys.modules[x].__version__ for x in LIBRARIES if x in sys.modules}
    on_disk = all(isinstance(x, PLAIN) for x in _leaves([inputs, settings]))
    summary = {
        "format_version": FORMAT_VERSION,
        "command": name,
        "finding": page.finding,
        "problems": page.problems,
        "cautions": [*CHANGES.get(), *page.cautions],
        "methods": " ".join([*page.methods, f"{RAN_IN} {__version__}."]) * bool(page.methods),
        **figures,
        "settings": settings,
        "inputs": inputs if on_disk else None,
        "directory": Path.cwd(),
        "seconds": {step: round(spent, 3) for step, spent in seconds.items()},
        "versions": {"lesionkit": __version__, "python": platform.python_version(), **versions},
    }
    return replace(result, summary=plain(summary) | {"checksums": checksums})


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [*_leaves(item) for item in items]
    return [value]


def _checksums(values: list[Any]) -> dict[str, str]:
    """Of the files that are named, such as atlases. A result or model stands for its JSON file."""
    paths = [Path(os.path.expanduser(x)) for x in values if isinstance(x, str | os.PathLike)]  # noqa: PTH111
    files = [x for path in paths for x in (*files_of(path), path / SUMMARY, path / "model.json")]
    return {str(path.absolute()): checksum(path) for path in filter(os.path.isfile, files)}
