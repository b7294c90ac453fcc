"""Runs one typed command: checks what can be checked, calls its function, and tells the result."""

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

import lesionkit
from lesionkit.cli.call import call, subjects_of
from lesionkit.cli.commands import Command
from lesionkit.errors import InputError, Problems
from lesionkit.folder import REPORT, check_folder, safe_name
from lesionkit.options.simulations import Lab


def run(command: Command, given: dict[str, Any]) -> None:
    out = Path(given.get("out", command.folder)).expanduser()
    overwrite, report = given.get("overwrite", False), not given.get("no_report")
    jobs, problems = _jobs(command.options.among(given), out), Problems()
    for folder, chosen in jobs.items():
        with problems.collect():
            check_folder(folder, overwrite or command.saves_itself)
        with problems.collect():
            command.options(**chosen)
    problems.raise_any()
    inputs = [given.get(x.name, () if x.count == "many" else None) for x in command.inputs]
    subjects = subjects_of(command, inputs, given)
    if len(jobs) > 1 and not issubclass(command.options, Lab):
        module = sys.modules[getattr(lesionkit, command.function).__module__]
        for chosen in jobs.values():
            with problems.collect():
                module.prepare(*subjects, command.options(**chosen))
        problems.raise_any()

    for folder, chosen in jobs.items():
        result = call(command, subjects, chosen, folder, overwrite=overwrite, report=report)
        if not given.get("quiet"):
            _tell(result.summary, folder, report)
        problems += result.summary["problems"]
    problems.raise_any()


def _jobs(chosen: dict[str, Any], out: Path) -> dict[Path, dict[str, Any]]:
    """The options for each folder: one folder, or one for each of several scores."""
    scores = list(dict.fromkeys(chosen.pop("score", [])))
    if len(scores) < 2:
        return {out: chosen | ({"score": scores[0]} if scores else {})}
    if len({safe_name(score).casefold() for score in scores}) < len(scores):
        raise InputError("Two of the scores would share a subfolder. Run them one by one.")
    return {out / safe_name(score): chosen | {"score": score} for score in scores}


def _tell(summary: dict, folder: Path, report: bool) -> None:
    lines = [f"Caution: {caution}" for caution in summary["cautions"]]
    lines += [summary["finding"], f"Wrote {folder / REPORT if report else folder}"]
    if summary["command"] == "demo":
        lines += ["To repeat it, as you would on your own files:", "  " + _typed(summary, folder)]
    tqdm.write("\n".join(lines))


def _typed(demo: dict, folder: Path) -> str:
    own = demo["settings"]
    words = ["lesionkit", "vlsm", str(folder / "masks"), str(folder / "scores.csv")]
    words += ["--score", own["score"], "--deficit", own["deficit"]]
    words += ["--covariate", *own["covariates"], *["--seed", str(own["seed"])] * bool(own["seed"])]
    return (subprocess.list2cmdline if os.name == "nt" else shlex.join)([*words, "--out", "naming"])
