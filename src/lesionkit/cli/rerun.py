"""Repeats a stored result from what its summary records."""

import os
from contextlib import chdir
from contextvars import copy_context
from pathlib import Path
from typing import Any

from lesionkit.cli.call import call, subjects_of
from lesionkit.cli.commands import COMMANDS
from lesionkit.data.images import checksum
from lesionkit.errors import InputError, counted, listing
from lesionkit.folder import REPORT, check_folder, read_summary
from lesionkit.methods.common.command import CHANGES
from lesionkit.options.analyses import Rerun
from lesionkit.parallel import in_threads
from lesionkit.progress import log
from lesionkit.result import Result
from lesionkit.version import __version__


def rerun(
    result: str | os.PathLike,
    *,
    out: str | os.PathLike,
    overwrite: bool = False,
    report: bool = True,
    **options: Any,
) -> Result:
    """Repeat the result in a folder, and save it as `out`.

    `options` are the fields of `lesionkit.options.analyses.Rerun`.
    """
    chosen, folder = Rerun(**options), Path(out).expanduser().absolute()
    summary = _relocated(read_summary(Path(result).expanduser()), chosen)
    check_folder(folder, overwrite)
    if summary["inputs"] is None:
        raise InputError(f"{result} was made from data in memory. Run its script again.")
    (command,) = (own for own in COMMANDS if own.name == summary["command"])
    checksums, settings = summary["checksums"], summary["settings"] | {"n_jobs": chosen.n_jobs}
    settings = {key: own for key, own in settings.items() if key not in ("resume", "scheduler")}
    before = _outputs(Path(result).expanduser())
    changes = _absent(checksums, chosen) + _changed(checksums, chosen)
    with chdir(summary["directory"] if Path(summary["directory"]).is_dir() else "."):
        subjects = subjects_of(command, summary["inputs"], settings)
        if command.reads_cohort:
            added = sorted(subjects[-1].checksums.keys() - checksums)
            changes += _allowed("New among the inputs", added, chosen)
        if (first := summary["versions"]["lesionkit"]) != __version__:
            changes.append(f"The first run used lesionkit {first}, and this one {__version__}.")
        own = copy_context()
        own.run(CHANGES.set, tuple(changes))
        saving = {"overwrite": overwrite, "report": report}
        repeated = own.run(call, command, subjects, settings, folder, **saving)
    if differing := [name for name, now in _outputs(folder).items() if before.get(name) != now]:
        log.warning("Not as in the first run: %s.", listing(differing))
    else:
        log.info("Every map and table is as in the first run.")
    return repeated


def _outputs(folder: Path) -> dict[str, str]:
    paths = {name: folder / name for name in read_summary(folder)["files"] if name != REPORT}
    return {name: checksum(path) for name, path in paths.items() if path.is_file()}


def _relocated(summary: dict, options: Rerun) -> dict:
    if not options.moved:
        return summary
    old, new = (Path(path).expanduser().absolute() for path in options.moved)

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {moved(key): moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(moved, value))
        inside = isinstance(value, str) and Path(value).is_relative_to(old)
        return str(new / Path(value).relative_to(old)) if inside else value

    return moved(summary)


def _absent(checksums: dict[str, str], options: Rerun) -> list[str]:
    absent = [name for name in checksums if not Path(name).is_file()]
    remedy = "Give --moved OLD_FOLDER NEW_FOLDER, or add --allow-changes to go on."
    return _allowed("Moved or missing", absent, options, remedy)


def _changed(checksums: dict[str, str], options: Rerun) -> list[str]:
    there = [name for name in checksums if Path(name).is_file()]
    now = in_threads(checksum, list(map(Path, there)), options.n_jobs, "Checking inputs")
    changed = [name for name, own in zip(there, now, strict=True) if own != checksums[name]]
    return _allowed("Changed since the first run", changed, options)


def _allowed(
    change: str, files: list[str], options: Rerun, remedy: str = "Add --allow-changes to go on."
) -> list[str]:
    """The caution counts the files without naming them, as their names may identify patients."""
    if not files:
        return []
    if not options.allow_changes:
        raise InputError(f"{change}: {listing(files)}. {remedy}")
    log.warning("%s: %s.", change, listing(files))
    return [f"{change}: {counted(len(files), 'input file')}."]
