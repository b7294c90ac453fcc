"""Brings lesions from patients' scans into MNI space."""

import json
import os
import re
import tempfile
import threading
import time
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import nibabel as nib
import pandas as pd

from lesionkit.data.ids import BIDS_LABEL
from lesionkit.data.images import EXTENSION, checksum, files_of, stem_of
from lesionkit.errors import InputError, Problems, counted, listing
from lesionkit.folder import SUMMARY, alone_in, check_folder, files_listed
from lesionkit.methods.clinic.ants_process import ants_python
from lesionkit.methods.clinic.form import Form
from lesionkit.methods.clinic.patient import LEAST_QUALITY, LESION, PICTURE, RECORD, Job, normalized
from lesionkit.methods.clinic.volumes import Volume
from lesionkit.methods.common.command import recorded
from lesionkit.options.clinic import Normalize
from lesionkit.page import Page, Picture, Sections, Sheet
from lesionkit.parallel import count_workers, in_threads
from lesionkit.progress import heartbeat, log
from lesionkit.result import Result

PATIENTS = "patients"
MOST_AT_ONCE = 4  # each takes about a gigabyte
HANDLING = {
    "masking": "masked out of the cost function (Brett et al., 2001)",
    "enantiomorphic": "filled from the other hemisphere where that was intact, and otherwise "
    "masked (Nachev et al., 2008)",
}
Record = dict[str, Any]


@heartbeat("Working")
def normalize(
    scan: Any,
    lesion: str | os.PathLike | None = None,
    *,
    out: str | os.PathLike,
    overwrite: bool = False,
    report: bool = True,
    **options: Any,
) -> Result:
    """Add a patient, or a table of them, to the folder `out`. Repeat the call to resume.

    `options` are the fields of `lesionkit.options.clinic.Normalize`.
    """
    started, chosen, folder = time.perf_counter(), Normalize(**options), Path(out).expanduser()
    ours = files_listed(folder / SUMMARY) and json.loads((folder / SUMMARY).read_bytes())
    check_folder(folder, overwrite or bool(ours and ours.get("command") == "normalize"))
    jobs = _jobs(scan, lesion, chosen)
    next(iter(jobs.values())).target()
    checksums: dict[str, str] = {}
    checked = in_threads(
        partial(_checked, checksums), list(jobs.values()), chosen.n_jobs, "Checking"
    )
    inputs = dict(zip(jobs, checked, strict=True))
    refused = {name: own for name, own in inputs.items() if isinstance(own, InputError)}
    if len(refused) == len(jobs):
        raise InputError(*(problem for own in refused.values() for problem in own.problems))
    for name, error in refused.items():
        log.warning("Refused %s: %s", name, error)
    earlier = _records(folder)
    due = [x for x in jobs if x not in refused and earlier.get(x, {}).get("inputs") != inputs[x]]
    _check_room(folder, due, earlier, overwrite)
    with heartbeat("Setting up ANTsPy"):
        python = ants_python() if due else ""

    workers = count_workers(chosen.n_jobs or MOST_AT_ONCE)
    log.info("Registering %s, a few minutes each.", counted(len(due), "patient"))
    (folder / PATIENTS).mkdir(parents=True, exist_ok=True)
    stop = threading.Event()

    def register(name: str) -> str:
        with tempfile.TemporaryDirectory(prefix=".lesionkit-", dir=folder / PATIENTS) as work:
            (stage := Path(work, "new")).mkdir()
            try:
                record = normalized(jobs[name], python, stage, stop) | {"inputs": inputs[name]}
            except Exception as error:  # one failure does not stop a table
                return f"the registration stopped ({error})"
            (stage / RECORD).write_text(json.dumps(record, indent=2))
            with alone_in(folder, "gathering"):  # another run may have taken the id meanwhile
                if (now := _records(folder)).get(name, {}).get("inputs") != inputs[name]:
                    _check_room(folder, [name], now, overwrite)
                    _move_in(stage, folder / PATIENTS / name)
        return ""

    stops = in_threads(register, due, workers, "Patients", stop.set)
    faults = dict(zip(due, stops, strict=True)) | refused
    stopped = {name: {"reason": str(own)} for name, own in faults.items() if own}
    with alone_in(folder, "gathering"):  # or a run that ends meanwhile would lose its patients
        result = _result(dict(sorted((_records(folder) | stopped).items())), folder)
        result.summary["checksums"] = dict(sorted(checksums.items()))
        result = recorded(result, "normalize", chosen, started, scan, lesion)
        result.save(folder, overwrite=True, report=report)
    return result


def _jobs(scan: Any, lesion: str | os.PathLike | None, options: Normalize) -> dict[str, Job]:
    def job(folder: Path, *paths: Any) -> Job:
        scan, lesion, anatomical, template = (
            str((start / Path(path).expanduser()).absolute()) if path else None
            for start, path in zip([folder] * 3 + [Path()], [*paths, options.template], strict=True)
        )
        settings = options.lesion_handling, options.threshold, options.seed
        return Job(scan or "", lesion or "", anatomical, template, *settings)

    if lesion is not None:
        label = BIDS_LABEL.search(Path(scan).name)
        name = options.id or (label[0] if label else stem_of(Path(scan)))
        jobs = {name: job(Path(), scan, lesion, options.anatomical)}
    elif not isinstance(scan, pd.DataFrame) and EXTENSION.search(str(scan)):
        raise InputError("Give the lesion after the scan.")
    elif options.id or options.anatomical:
        raise InputError("With a table, give id and anatomical as its columns, not as options.")
    else:
        form = Form.read(scan, options)
        table, folder = (
            form.table,
            Path("." if isinstance(scan, pd.DataFrame) else scan).expanduser().parent,
        )
        titles = ["scan", "lesion", *["anatomical"] * bool(form.titled("anatomical"))]
        cells = [table.cells[table.find(x)].where(table.text(x).notna(), "") for x in titles]
        rows = pd.concat(cells, axis=1).map(lambda cell: cell.replace("\\", "/")).to_numpy()
        jobs = {
            x: job(folder, *[*row, None][:3])
            for x, row in zip(form.ids(once=True), rows, strict=True)
        }
    if odd := [name for name in jobs if re.search(r'[/\\:*?"<>|\x00-\x1f]|^[.~]|.{150}', name)]:
        raise InputError(f"The id {listing(odd)} cannot be part of a file's name. Change it.")
    return jobs


def _checked(checksums: dict[str, str], job: Job) -> Record | InputError:
    """All that the result depends on, or what is wrong with it. Adds to `checksums`."""
    if not (job.scan and job.lesion):
        return InputError("A row lacks its scan or its lesion. Fill it in.")
    problems, paths = (
        Problems(),
        {x: getattr(job, x) for x in ("scan", "anatomical", "lesion", "template")},
    )
    for path in filter(None, (job.scan, job.anatomical)):
        with problems.collect():
            Volume.read(Path(path))
    with problems.collect():
        job.drawn()
    if problems:
        return InputError(*problems)
    files = {x: files_of(Path(path)) for x, path in paths.items() if path}
    checksums |= {str(part): checksum(part) for own in files.values() for part in own}
    return asdict(job) | {x: [checksums[str(part)] for part in own] for x, own in files.items()}


def _records(folder: Path) -> dict[str, Record]:
    paths = (path for path in (folder / PATIENTS).glob(f"[!.]*/{RECORD}"))
    return {path.parent.name: json.loads(path.read_bytes()) for path in paths}


def _check_room(folder: Path, due: list[str], earlier: dict[str, Record], overwrite: bool) -> None:
    check_folder(folder, True, [f"{_map_name(name)}.nii.gz" for name in due])
    if foreign := [x for x in due if x not in earlier and (folder / PATIENTS / x).exists()]:
        raise InputError(f"{folder / PATIENTS} holds {listing(foreign)}, not ours. Change --out.")
    if (changed := [name for name in due if name in earlier]) and not overwrite:
        raise InputError(
            f"{folder} already holds {listing(changed)}, from other files or settings. Give "
            "another --id, or add --overwrite."
        )


def _move_in(stage: Path, home: Path) -> None:
    """The record says that the files beside it are whole, so it is void until they are."""
    if not home.exists():
        stage.replace(home)
        return
    (void := stage.with_name("void")).write_text('{"reason": "the registration was interrupted"}')
    void.replace(home / RECORD)
    (home / "scan_to_anatomical.mat").unlink(missing_ok=True)
    for path in sorted(stage.iterdir(), key=lambda path: path.name == RECORD):
        path.replace(home / path.name)


def _map_name(name: str) -> str:
    return f"{name}_space-MNI_lesion"


def _result(records: dict[str, Record], folder: Path) -> Result:
    table = pd.DataFrame(
        [{"id": x, "passed": not own["reason"]} | own for x, own in records.items()]
    )
    table = table.drop(columns="inputs", errors="ignore")
    maps = {
        _map_name(x): nib.Nifti1Image.from_filename(folder / PATIENTS / x / LESION)
        for x in table.id[table.passed]
    }
    finding = f"In MNI space: {len(maps):,} of {counted(len(table), 'lesion')}."
    used = [own["inputs"] for own in records.values() if not own["reason"]]
    templates = {str(own["template"]) for own in used}
    cautions = [
        *(f"Kept out: {row.id}: {row.reason}" for row in table[~table.passed].itertuples()),
        *["These lesions were warped to different templates."] * (len(templates) > 1),
        "Look at each patient in report.html: the score catches only gross failures.",
    ]
    handled = " or ".join(sorted({HANDLING[own["lesion_handling"]] for own in used}))
    known = "the ICBM 152 template (2009a, symmetric)" if templates == {"None"} else "a template"
    methods = [
        f"Each scan was registered to {known} in MNI space by an affine and a symmetric "
        "diffeomorphic transform with mutual information, in ANTs (Avants et al., 2008).",
        f"The lesion was {handled}.",
        *["Lesions drawn on another scan were first aligned rigidly."]
        * any(x["anatomical"] for x in used),
        *["CT scans were rescaled to a brain window."] * any(x.get("ct") for x in records.values()),
        "Lesions were warped by linear interpolation, and cut at 0.5.",
    ] * bool(used)

    def sections() -> Sections:
        caption = f"Quality runs from 0 to 1; below {LEAST_QUALITY} it fails (patients.tsv)."
        scored = (
            table.dropna(subset="quality").sort_values("quality")
            if "quality" in table
            else table[:0]
        )
        return {
            "Patients": [Sheet(caption, table.sort_values("passed", kind="stable"))],
            "The template's outline (blue) and the lesion (orange), worst first": [
                Picture(
                    f"{row.id}: quality {row.quality:.2f}. {'Failed.' * (not row.passed)}",
                    (folder / PATIENTS / row.id / PICTURE).read_bytes(),
                )
                for row in scored.itertuples()
            ],
        }

    problems = ["No lesion passed."] * (not maps)
    page = Page(
        "Normalisation", finding, sections, cautions, methods, problems, names_patients=True
    )
    return Result(
        maps, {"patients": table}, {"n_patients": len(table), "n_passed": len(maps)}, page
    )
