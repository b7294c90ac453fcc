"""Time, peak memory and the longest silence of every command, on small and large cohorts.

python benchmarks/everything.py SCANS [cohorts] [others]

SCANS is a folder of cleaned 4D scans. `normalize` is timed if its extra is installed.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from itertools import count, islice
from pathlib import Path

import numpy as np
import pandas as pd
from common import ACUTE, CHRONIC, DATA, LAUNCHER, header, nibabel_loop, row, run_tables, seconds
from inputs import scattered, tenfold

import lesionkit as lk
from lesionkit.cli.commands import COMMANDS
from lesionkit.folder import read_summary

SCANS, ATLAS = Path(sys.argv[1]).absolute(), DATA / "atlases/aal.nii.gz"
FOLDER = tempfile.TemporaryDirectory()
ROOT, NUMBERS, SILENCES = Path(FOLDER.name), count(), []
STORE = ROOT / "store"
CELL = "command / function / peak MB"


def timed(words, out=None):
    """Seconds of the whole command, seconds of its Python function, and the command's peak MB."""
    out = out or ROOT / str(next(NUMBERS))
    launch = [*LAUNCHER, sys.executable, "-m", "lesionkit", *map(str, words), "--out", out]
    times, text = [time.perf_counter()], b""
    with subprocess.Popen(launch, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        while piece := os.read(process.stdout.fileno(), 1 << 16):
            times.append(time.perf_counter())
            text += piece
    assert process.returncode == 0, text.decode()[-2000:]
    SILENCES.append((np.diff(times).max(), f"{words[0]} in {out.relative_to(ROOT)}"))
    inner = seconds(called(words, out), 1)
    return f"{times[-1] - times[0]:.1f} / {inner:.1f} / {int(text.split()[-1]):,}"


def called(words, out):
    """The same work as Python calls, on a cohort that is loaded and has nothing remembered."""
    saving = {"out": ROOT / str(next(NUMBERS)), "report": False}
    if words[0] == "rerun":
        return lambda: lk.rerun(words[1], **saving)
    runs = [read_summary(path.parent) for path in out.rglob("summary.json")]
    (command,) = (own for own in COMMANDS if own.name == runs[0]["command"])
    subjects, function = list(runs[0]["inputs"]), getattr(lk, command.function)
    if command.reads_cohort:
        cohort = loaded(*subjects[-2:], *map(runs[0]["settings"].get, ("resample", "smooth")))
        subjects[-2:] = [replace(cohort, _memory={})]
    options = [command.options.among(own["settings"] | {"resume": None}) for own in runs]
    return lambda: [
        function(*subjects, **x | saving if command.saves_itself else x) for x in options
    ]


@cache
def loaded(masks, table, resample=None, smooth=None):
    return lk.load_cohort(masks, table, resample=resample, smooth=smooth)


def commands(masks, table, score, deficit, cutoff, root):
    cohort = [masks, table]
    scored = [*cohort, "--score", score, "--deficit", deficit]
    coarse = [masks, "--resample", 4, "--n-perm", 199]
    return {
        "check": cohort,
        "vlsm": scored,
        "svr": scored,
        "svm": [*scored, "--cutoff", cutoff],
        "finemap": scored,
        "predict fit": [*cohort, "--score", score],
        "predict apply": [root / "predict fit", *cohort],
        "power": [*scored, "--effect", 1],
        "discriminate": [*cohort, "--at", -40, -10, 18],
        "damage": [*cohort, "--atlas", ATLAS],
        "label": [root / "vlsm", "--atlas", ATLAS],
        "compare": [root / "vlsm", root / "finemap"],
        "paper": [root / "vlsm", root / "finemap"],
        "rerun": [root / "label"],
        "lnm": [*scored, "--connectome", STORE],
        "iclm": [*scored, "--connectome", STORE, "--splits", 1],
        "simulate bias": [masks, "--resample", 4],
        "simulate recovery": [*coarse, "--replicates", 1],
        "simulate null": [*coarse, "--replicates", 4],
        "simulate sample-size": [*coarse, "--size", 60, "--replicates", 4],
    }


def nibabel_seconds(masks):
    """Scaled up from 130 masks."""
    total = len(list(masks.glob("*.nii.gz")))
    return seconds(lambda: sum(1 for _ in islice(nibabel_loop(masks), 130)), 1) * total / 130


def cohorts():
    lk.connectome(SCANS, STORE, report=False)
    demo = lk.demo().save(ROOT / "synthetic", report=False)
    studies = {
        "demo": (demo / "masks", demo / "scores.csv", "naming", "low", 65),
        "chronic131": (*CHRONIC, "score", "low", 0),
        "acute1449": (*ACUTE, "nihss", "high", 10),
        "tenfold": (*tenfold(ROOT / "ten"), "score", "low", 0),
    }
    for command, words in commands(*studies["demo"], ROOT / "warm").items():  # compiles
        launch = [sys.executable, "-m", "lesionkit", *command.split(), *map(str, words), "--quiet"]
        subprocess.run([*launch, "--no-report", "--out", ROOT / "warm" / command], check=True)
    header(CELL, *studies)
    row(
        "baseline: nibabel reads the masks",
        *(f"{nibabel_seconds(x[0]):.1f}" for x in studies.values()),
    )
    row(
        "`load_cohort`",
        *(f"{loaded(*map(str, x[:2]), None, None).seconds:.1f}" for x in studies.values()),
    )
    calls = {name: commands(*own, ROOT / name) for name, own in studies.items()}
    for command in calls["demo"]:
        words = {name: [*command.split(), *own[command]] for name, own in calls.items()}
        row(f"`{command}`", *(timed(x, ROOT / name / command) for name, x in words.items()))


def others():
    table, rng = pd.read_csv(CHRONIC[1], dtype={"id": str}), np.random.default_rng(0)
    many = {f"s{x}": table.score + rng.normal(0, 0.2, len(table)) for x in range(50)}
    table.assign(**many).to_csv(ROOT / "many.csv", index=False)
    fifty = [CHRONIC[0], ROOT / "many.csv", *(x for name in many for x in ("--score", name))]
    wab = {"id": range(10_000), "fluency": 12, "comprehension": 150, "repetition": 48, "naming": 36}
    pd.DataFrame(wab).to_csv(ROOT / "wab.csv", index=False)
    targets = {"id": np.repeat(range(1000), 35), "x": np.tile(range(35), 1000), "marked": 1}
    pd.DataFrame(targets).assign(test="bells").to_csv(ROOT / "bells.csv", index=False)
    low = ["--deficit", "low"]
    specks, chronic = (
        [*x, "--score", "score", *low] for x in (scattered(ROOT / "specks"), CHRONIC)
    )
    calls = {
        "`demo`": ["demo"],
        "`vlsm`, 300 tiny scattered lesions in both hemispheres": ["vlsm", *specks],
        "`svr`, the same lesions": ["svr", *specks],
        "`finemap`, the same lesions": ["finemap", *specks],
        "`vlsm`, 50 scores on chronic131, `--no-report`": ["vlsm", *fifty, *low, "--no-report"],
        "`vlsm`, chronic131 as continuous masks (`--smooth 4`)": ["vlsm", *chronic, "--smooth", 4],
        "`svr`, the same masks": ["svr", *chronic, "--smooth", 4],
        "`scores wab`, 10,000 patients": ["scores", "wab", ROOT / "wab.csv"],
        "`scores cancellation`, 1,000 patients": ["scores", "cancellation", ROOT / "bells.csv"],
        "`connectome`, all the scans": ["connectome", SCANS],
    }
    if find_spec("uv"):
        scan, lesion = (DATA / "native" / x for x in ("T2.nii.gz", "lesionT2.nii.gz"))
        calls["`normalize`, one real T2 scan"] = ["normalize", scan, lesion]
    header("input", CELL)
    for name, words in calls.items():
        row(name, timed(words))


if __name__ == "__main__":
    run_tables(cohorts, others)
    print("\nLongest silences:", ", ".join(f"{x:.1f} s ({y})" for x, y in sorted(SILENCES)[:-6:-1]))
