"""From a command's inputs and settings to its saved result, whether typed or recorded."""

import shutil
from pathlib import Path
from typing import Any

import lesionkit
from lesionkit.cli.commands import Command
from lesionkit.options.analyses import Loading
from lesionkit.options.simulations import Lab
from lesionkit.result import Result

KEPT = ".lesionkit-replicates"


def subjects_of(command: Command, inputs: list[Any], settings: dict[str, Any]) -> list[Any]:
    """What the command's function takes before its options."""
    if not command.reads_cohort:
        return inputs
    *others, masks, table = inputs
    return [*others, lesionkit.load_cohort(masks, table, strict=False, **Loading.among(settings))]


def call(
    command: Command, subjects: list[Any], settings: dict[str, Any], out: Path, **saving: bool
) -> Result:
    function, own = getattr(lesionkit, command.function), command.options.among(settings)
    if command.saves_itself:
        return function(*subjects, out=out, **saving, **own)
    kept = {"resume": out / KEPT} if issubclass(command.options, Lab) else {}
    result = function(*subjects, **kept | own)
    result.save(out, **saving)
    if kept:
        shutil.rmtree(out / KEPT, ignore_errors=True)
    return result
