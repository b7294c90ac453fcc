"""What each released format holds must still open. The release itself writes synthetic files."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import flat
from test_connectome import save, scan, series_of, stored_r

import lesionkit as lk

PROJECT = Path(__file__).parents[1]
FORMAT_1 = "52e503ec98ef4d8fc4adaf79816786fbf1b67b24"  # the commit of 0.1.0
WRITE = """
import lesionkit as lk
cohort = lk.load_cohort("masks", "scores.csv")
lk.vlsm(cohort, score="errors", deficit="high", n_perm=99).save("result", report=False)
lk.predict_fit(cohort, score="errors", covariates=["age"]).save("fitted", report=False)
lk.connectome("scans", "store", report=False)
"""


@pytest.fixture(scope="module")
def first(synthetic, files, tmp_path_factory):
    if not (PROJECT / ".git").exists():
        pytest.skip("needs the project's git history")
    root = tmp_path_factory.mktemp("format-1")
    subprocess.run(["git", "archive", "-o", root / "src.zip", FORMAT_1], cwd=PROJECT, check=True)
    shutil.unpack_archive(root / "src.zip", root / "release")
    (root / "masks").mkdir()
    for path in sorted(files[0].iterdir())[:24]:
        shutil.copy(path, root / "masks")
    synthetic.table[:24].to_csv(root / "scores.csv", index=False)
    for seed in range(3):
        save(scan(seed, 40), root / f"scans/P{seed}.nii.gz")
    released = os.environ | {"PYTHONPATH": str(root / "release/src")}
    subprocess.run([sys.executable, "-c", WRITE], cwd=root, env=released, check=True)
    return root


def test_a_result_opens_whole_and_serves_later_commands(first, synthetic, tmp_path):
    stored = lk.load_result(first / "result")
    now = lk.vlsm(synthetic.cohort(rows=slice(24)), score="errors", deficit="high", n_perm=99)
    assert stored.maps.keys() == now.maps.keys()
    assert np.allclose(flat(stored.maps["stat"]), flat(now.maps["stat"]), atol=1e-4)
    assert list(stored.tables["patients"].id) == list(synthetic.table.id[:24])
    assert lk.compare([stored, now]).tables["comparison"].correlation[0] > 0.9999
    assert lk.paper(stored).summary["methods"].endswith("ran in lesionkit 0.1.0.")
    assert lk.load_result(stored.save(tmp_path)).summary["finding"] == stored.summary["finding"]


def test_a_model_predicts_as_it_did(first, synthetic):
    table = lk.predict_apply(first / "fitted/model", synthetic.cohort()).tables["predictions"]
    assert np.allclose(table.predicted[24:27], [4.838145, 12.339964, 6.627721], atol=1e-4)


def test_a_connectome_keeps_its_correlations(first):
    assert np.allclose(stored_r(first / "store", 1), np.corrcoef(series_of(scan(1, 40))), atol=1e-3)
