"""Long work shows life, can be stopped, and loses nothing on a full disk or beside a rival."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import flat

import lesionkit as lk
from lesionkit import progress

FLAGS = ["--score", "errors", "--deficit", "high", "--n-perm", 99]
QUIET = ["--no-report", "--quiet"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "options", "step"),
    [
        ("vlsm", [*FLAGS[:4], "--n-perm", 10**7], b"Permutations"),
        ("finemap", [*FLAGS, "--steps", 10**8], b"Chains"),
        ("simulate null", ["--replicates", 2000], b"Replicates"),
    ],
    ids=["vlsm", "finemap", "simulate"],
)
def test_a_stopped_run_keeps_the_earlier_result(run, files, tmp_path, name, options, step):
    assert run("vlsm", *files, *FLAGS, *QUIET, "--out", tmp_path)[0] == 0
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    words = ["lesionkit", *name.split(), *files, *options, "--overwrite", "--out", tmp_path]
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)], stderr=subprocess.PIPE)
    try:
        shown = b""
        while step not in shown and process.poll() is None:
            shown += process.stderr.read1()
        process.send_signal(signal.SIGTERM)
        shown = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert (process.returncode, b"Stopped." in shown, b"Traceback" in shown) == (130, True, False)
    assert {x.name: x.read_bytes() for x in tmp_path.iterdir() if x.is_file()} == before


def test_a_full_disk_keeps_the_earlier_result(run, files, tmp_path):
    pytest.importorskip("resource")
    assert run("vlsm", *files, *FLAGS, *QUIET, "--out", tmp_path)[0] == 0
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    script = (
        "import resource; from lesionkit.cli.app import main; "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); main()"
    )
    words = ["vlsm", *files, *FLAGS, *QUIET, "--seed", 1, "--overwrite", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", script, *map(str, words)], capture_output=True)
    assert (done.returncode, b"free space" in done.stderr) == (2, True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_of_runs_into_one_folder_one_wins_whole(cohort, tmp_path):
    results = [lk.vlsm(cohort, score="errors", deficit="high", n_perm=19, seed=x) for x in range(4)]
    with ThreadPoolExecutor(4) as pool:
        saves = [pool.submit(own.save, tmp_path, report=False) for own in results]
    (winner,) = (own for own, save in zip(results, saves, strict=True) if not save.exception())
    assert all(isinstance(save.exception(), lk.InputError | None) for save in saves)
    opened = lk.load_result(tmp_path)
    assert all(np.array_equal(flat(x), flat(opened.maps[name])) for name, x in winner.maps.items())


def test_a_step_with_nothing_to_count_still_shows_life(capsys, caplog):
    caplog.set_level("INFO", "lesionkit")
    deadline, shown = time.monotonic() + 30, ""
    with progress.heartbeat("Working"):
        while "Working: 00:" not in shown and time.monotonic() < deadline:
            time.sleep(0.1)
            shown += capsys.readouterr().err
    assert "Working: 00:" in shown
