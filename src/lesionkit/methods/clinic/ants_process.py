"""Runs registration.py, in the environment that uv keeps for it."""

import os
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from lesionkit.errors import InputError

SCRIPT = Path(__file__).with_name("registration.py")


def ants_python() -> str:
    """Only the first call on a machine downloads anything."""
    if find_spec("uv") is None:
        raise InputError('normalize needs its extra: pip install "lesionkit[normalize]"')
    words = [sys.executable, "-m", "uv", "run", "--quiet", "--script", str(SCRIPT)]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(
            "ANTsPy could not be set up. Its first use downloads it, so check the connection "
            f"and the free space. uv said: {done.stderr.strip()}"
        )
    return done.stdout.strip()


def registered(
    python: str, arrays: dict, seed: int, out: Path, stop: threading.Event
) -> dict[str, np.ndarray]:
    """Leaves the transforms in `out`, and its scratch files beside that."""
    given, found, printed = (out.absolute().with_name(x) for x in ("in.npz", "out.npz", "log"))
    np.savez(given, **arrays)
    # ANTs repeats itself only on one thread, and takes a seed of 0 as none.
    steady = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "ANTS_RANDOM_SEED": str(seed + 1)}
    words = [python, "-I", *map(str, (SCRIPT, given, found))]
    with printed.open("wb") as file:
        own = subprocess.Popen(words, cwd=out, env=os.environ | steady, stdout=file, stderr=file)
    while own.poll() is None:
        if stop.wait(0.1):
            own.kill()
    if own.returncode:
        last = printed.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(last or own.returncode)
    with np.load(found) as stored:
        return dict(stored)
