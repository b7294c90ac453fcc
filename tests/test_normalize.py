"""`normalize`. A template of 4 mm keeps the registrations short."""

import runpy
import subprocess
import sys
from importlib.util import find_spec

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from heads import synthetic_scan

import lesionkit as lk
from lesionkit.data.template import template
from lesionkit.methods.clinic import ants_process, normalize
from lesionkit.methods.clinic.volumes import Volume

CENTRE = np.array([-42, -20, 20])
# It also shows that the scan, which it is given, lies nowhere under a name.
CRASH = "import os; assert sorted(os.listdir('..')) == ['log', 'new']; exit('out of memory')"
needs_ants = pytest.mark.skipif(not find_spec("uv"), reason="needs lesionkit[normalize]")


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """One synthetic patient, as a CT with thick slices and as a T1, with a coarse template."""
    root, (anatomy, grid) = tmp_path_factory.mktemp("clinic"), template()
    planted = np.linalg.norm(grid.world(np.arange(grid.size)) - CENTRE, axis=1) < 20
    for name, zooms in (("ct", (2, 2, 5)), ("t1", (2.5, 2.5, 2.5))):
        own = planted.reshape(grid.shape, order="F"), name, zooms, np.random.default_rng(0)
        scan, lesion = synthetic_scan(*own)
        scan.image(np.float32).to_filename(root / f"{name}.nii")
        lesion.image(np.uint8).to_filename(root / f"{name}_lesion.nii")
    Volume(0 * lesion.data, lesion.grid).image(np.uint8).to_filename(root / "empty.nii")
    noise = np.random.default_rng(0).random(scan.grid.shape) * (scan.data > 30)
    Volume(noise, scan.grid).image(np.float32).to_filename(root / "noise.nii")
    nib.Nifti1Image(anatomy, grid.affine).slicer[2::4, ::4, ::4].to_filename(root / "template.nii")
    nib.Nifti1Image(anatomy[::4, ::4, ::4], np.diag([4, 4, 4, 1])).to_filename(root / "shifted.nii")
    return root


def centre_of(image):
    return nib.affines.apply_affine(image.affine, np.argwhere(image.dataobj).mean(axis=0))


@needs_ants
def test_a_table_is_registered_resumed_and_read_as_a_cohort(run, clinic, tmp_path, monkeypatch):
    rows = [
        ("P1", "t1.nii", "t1_lesion.nii", ""),
        ("P2", "ct.nii", "ct_lesion.nii", "t1.nii"),
        ("P3", "noise.nii", "t1_lesion.nii", ""),
        ("P4", "t1.nii", "empty.nii", ""),
    ]
    table = pd.DataFrame(rows, columns=["id", "scan", "lesion", "anatomical"])
    table.to_csv(clinic / "patients.csv", index=False)
    flags = ["--template", clinic / "template.nii", "--out", tmp_path]
    assert run("normalize", clinic / "patients.csv", *flags)[0] == 0
    first = lk.load_result(tmp_path)
    assert list(first.tables["patients"].passed) == [True, True, False, False]
    assert list(first.maps) == ["P1_space-MNI_lesion", "P2_space-MNI_lesion"]
    for image in first.maps.values():
        assert np.linalg.norm(centre_of(image) - CENTRE) < 7
        points = nib.affines.apply_affine(image.affine, np.argwhere(image.dataobj))
        shared = np.sum(np.linalg.norm(points - CENTRE, axis=1) < 20)
        assert 2 * shared / (len(points) + 4 / 3 * np.pi * 20**3 / 64) > 0.65  # Dice, at 4 mm
    assert list(lk.load_cohort(tmp_path, table).patients.included) == [True, True, False, False]
    assert (tmp_path / "report.html").read_text("utf-8").count("<img") == 3

    again = [clinic / "t1.nii", clinic / "t1_lesion.nii", *flags, "--id"]
    assert "--overwrite" in run("normalize", *again, "P2")[1]
    assert run("normalize", *again, "P5")[0] == 0
    monkeypatch.setattr(normalize, "normalized", None)
    assert run("normalize", clinic / "patients.csv", *flags)[0] == 0
    one, _, same = (np.asarray(x.dataobj) for x in lk.load_result(tmp_path).maps.values())
    assert np.array_equal(one, same)


@needs_ants
def test_a_ct_is_registered_with_its_lesion_filled(clinic, tmp_path):
    options = {"template": clinic / "template.nii", "lesion_handling": "enantiomorphic"}
    result = lk.normalize(clinic / "ct.nii", clinic / "ct_lesion.nii", out=tmp_path, **options)
    assert np.linalg.norm(centre_of(result.maps["ct_space-MNI_lesion"]) - CENTRE) < 7
    assert "CT scans were rescaled" in result.summary["methods"]


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (["t1.nii", "ct_lesion.nii"], "ct_lesion.nii (95 × 115 × 38 voxels"),
        (["t1.nii", "empty.nii"], "empty.nii is empty"),
        (["t1_lesion.nii", "t1.nii"], "t1_lesion.nii is blank or a mask"),
        (["t1.nii"], "Give the lesion"),
        (["t1.nii", "t1_lesion.nii", "--template", "shifted.nii"], "does not lie in MNI space"),
        (["t1.nii", "t1_lesion.nii", "--id", "../x"], "cannot be part of a file's name"),
        (["t1.nii", "t1_lesion.nii"], 'pip install "lesionkit[normalize]"'),
    ],
)
def test_refused_by_name(run, clinic, tmp_path, monkeypatch, names, said):
    monkeypatch.chdir(clinic)
    monkeypatch.setattr(ants_process, "find_spec", lambda name: None)
    status, text = run("normalize", *names, "--out", tmp_path / "out")
    assert (status, said in text, (tmp_path / "out").exists()) == (2, True, False)


@needs_ants
def test_a_first_use_without_a_connection_is_explained(run, clinic, tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "cache"))
    out = tmp_path / "out"
    status, text = run("normalize", clinic / "t1.nii", clinic / "t1_lesion.nii", "--out", out)
    assert (status, "check the connection" in text, out.exists()) == (2, True, False)


@needs_ants
def test_a_users_own_settings_do_not_reach_antspy(tmp_path, monkeypatch):
    (tmp_path / "uv.py").write_text("print('not uv')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert subprocess.check_output([ants_process.ants_python(), "-V"]).startswith(b"Python 3.13")


def test_a_crash_costs_one_patient(clinic, tmp_path, monkeypatch):
    (script := tmp_path / "crash.py").write_text(CRASH)
    monkeypatch.setattr(ants_process, "SCRIPT", script)
    monkeypatch.setattr(normalize, "ants_python", lambda: sys.executable)
    result = lk.normalize(clinic / "t1.nii", clinic / "t1_lesion.nii", out=tmp_path / "out")
    assert list(result.tables["patients"].reason) == ["the registration stopped (out of memory)"]
    assert not any((tmp_path / "out/patients").iterdir())


def test_likeness_holds_for_any_contrast(monkeypatch):
    monkeypatch.setitem(sys.modules, "ants", object())  # likeness needs only NumPy
    likeness = runpy.run_path(ants_process.SCRIPT)["likeness"]
    rng = np.random.default_rng(0)
    tissue = rng.random(20_000)
    assert likeness(tissue, np.exp(-5 * tissue)) > 0.99
    assert likeness(tissue, rng.random(20_000)) < 0.01
    assert likeness(tissue, np.round(tissue)) == pytest.approx(0.75, abs=0.01)
