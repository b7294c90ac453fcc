"""Runs registration.py, in the environment that uv keeps for it."""

import json
import os
import subprocess
import sys
import tempfile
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
    # The flags outweigh a user's own settings of uv, under which ANTs might start to compile.
    words = [sys.executable, "-P", "-m", "uv", "run", "--quiet", "--python", "3.13"]
    words += ["--no-build-package", "antspyx", "--script", str(SCRIPT)]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise InputError(
            "ANTsPy could not be set up. Its first use downloads it, so check the connection "
            f"and the free space. uv said: {done.stderr.strip()}"
        )
    return json.loads(done.stdout)


def registered(
    python: str, arrays: dict, seed: int, out: Path, stop: threading.Event
) -> dict[str, np.ndarray]:
    """Leaves the transforms in `out`, and its scratch files beside that."""
    found, printed = (out.absolute().with_name(x) for x in ("found.npz", "log"))
    # ANTs repeats itself only on one thread, and takes a seed of 0 as none.
    steady = {"ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS": "1", "ANTS_RANDOM_SEED": str(seed + 1)}
    words, env = [python, "-I", str(SCRIPT), str(found)], os.environ | steady
    # A file without a name, so that not even a hard kill leaves the patient's own scan behind.
    with tempfile.TemporaryFile(dir=out.parent) as given, printed.open("wb") as log:
        np.savez(given, **arrays)
        given.seek(0)
        own = subprocess.Popen(words, cwd=out, env=env, stdin=given, stdout=log, stderr=log)
    while own.poll() is None:
        if stop.wait(0.1):
            own.kill()
    if own.returncode:
        last = printed.read_text(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(last or own.returncode)
    with np.load(found) as stored:
        return dict(stored)
