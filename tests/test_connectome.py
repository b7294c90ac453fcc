"""Building a store from scans as people have them."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from conftest import flat
from nilearn.signal import clean

import lesionkit as lk
from lesionkit.data.rest.scans import MOTION, TISSUES, find_people
from lesionkit.data.rest.store import UNIT, Store, read_person
from lesionkit.methods.networks import connectome

AFFINE = np.array([[4, 0, 0, -20], [0, 4, 0, -32], [0, 0, 4, 4], [0, 0, 0, 1.0]])
INNER = np.s_[1:7, 2:8, 1:5]


def scan(seed, volumes=80):
    rng = np.random.default_rng(seed)
    data = np.zeros((8, 10, 6, volumes), np.float32)
    data[INNER] = 500 + rng.normal(size=(6, 6, 4, volumes)) + rng.normal(size=volumes)
    return data


def save(data, path, affine=AFFINE, tr=2.0):
    image = nib.Nifti1Image(data, affine)
    if data.ndim == 4:
        image.header.set_zooms((*image.header.get_zooms()[:3], tr))
        image.header.set_xyzt_units("mm", "sec")
    path.parent.mkdir(parents=True, exist_ok=True)
    image.to_filename(path)


@pytest.fixture
def scans(tmp_path):
    for seed in range(3):
        save(scan(seed), tmp_path / "scans" / f"P{seed}.nii.gz")
    return tmp_path / "scans"


def stored_r(folder, person=0):
    store = Store.open(folder)
    series = read_person(store.people[person], store.brain).series / UNIT
    return series @ series.T


def series_of(data):
    return data[INNER].reshape(-1, data.shape[3], order="F").astype(float)


def test_the_store_keeps_correlations_and_their_degree(run, scans, tmp_path):
    assert run("connectome", scans, "--out", tmp_path / "store")[0] == 0
    expected = [np.corrcoef(series_of(scan(seed))) for seed in range(3)]
    assert np.allclose(stored_r(tmp_path / "store", 2), expected[2], atol=1e-4)
    opened = lk.load_result(tmp_path / "store")
    degree = flat(opened.maps["degree"])[flat(opened.maps["mask"]) > 0]
    assert np.allclose(degree, (np.mean(expected, axis=0).sum(axis=1) - 1) / 143, atol=1e-4)


def test_of_two_builds_into_one_folder_one_stays_whole(scans, tmp_path):
    with ThreadPoolExecutor() as pool:
        own = partial(lk.connectome, out=tmp_path / "store", overwrite=True, report=False)
        builds = [pool.submit(own, scans, resample=mm) for mm in (4, 5, 6, 8)]
    people = [build.result().summary["people"] for build in builds]
    assert [path.name for path in Store.open(tmp_path / "store").people] in people


def test_the_brain_is_what_varies_in_every_scan_inside_the_mask(scans, tmp_path):
    data, mask = scan(1), np.ones((8, 10, 6), np.uint8)
    data[1, 2, 1], data[2, 2, 1, 5], data[3, 2, 1, :70], mask[6] = 7, np.nan, 3, 0
    save(data, scans / "P1.nii.gz")
    save(mask, scans / "mask.nii.gz")
    built = lk.connectome(scans, tmp_path / "store", mask=scans / "mask.nii.gz", report=False)
    assert built.summary["n_voxels"] == 144 - 2 - 24
    brain = np.asarray(built.maps["mask"].dataobj) > 0
    expected = np.corrcoef(data.T[:, brain.T].T)
    assert np.allclose(stored_r(tmp_path / "store", 1), expected, atol=1e-4)


def test_runs_of_one_person_count_once_whatever_their_units(scans, tmp_path):
    (scans / "P0.nii.gz").rename(scans / "P0_run-1.nii.gz")
    save(30 * scan(9) + 4000, scans / "P0_run-2.nii.gz")
    summary = lk.connectome(scans, tmp_path / "store", report=False).summary
    assert (summary["n_people"], summary["n_runs"]) == (3, 4)
    runs = [x - x.mean(axis=1, keepdims=True) for x in (series_of(scan(0)), series_of(scan(9)))]
    joined = np.hstack([x / np.median(x.std(axis=1)) for x in runs])
    assert np.allclose(stored_r(tmp_path / "store"), np.corrcoef(joined), atol=1e-4)


def test_axis_order_changes_nothing_and_resampling_averages(scans, tmp_path):
    turned = nib.load(scans / "P0.nii.gz").as_reoriented([[2, -1], [0, 1], [1, -1]])
    save(np.asarray(turned.dataobj), scans / "P0.nii.gz", turned.affine)
    lk.connectome(scans, tmp_path / "a", report=False)
    assert np.allclose(stored_r(tmp_path / "a"), np.corrcoef(series_of(scan(0))), atol=1e-4)
    fine = np.array([[2, 0, 0, -21], [0, 2, 0, -33], [0, 0, 2, 3], [0, 0, 0, 1.0]])
    save(scan(2).repeat(2, 0).repeat(2, 1).repeat(2, 2), scans / "P2.nii.gz", fine)
    with pytest.raises(lk.InputError, match=r"P2.nii.gz.*--resample"):
        lk.connectome(scans, tmp_path / "b")
    save(scan(0), scans / "P0.nii.gz")
    lk.connectome(scans, tmp_path / "b", resample=4, report=False)
    assert np.allclose(stored_r(tmp_path / "b", 2), np.corrcoef(series_of(scan(2))), atol=1e-4)


def fmriprep(root, seed):
    stem = root / f"sub-{seed}/ses-a/func/sub-{seed}_ses-a_task-rest"
    for space in ("MNI152NLin6Asym", "MNI152NLin2009cAsym", "T1w"):
        name = f"{stem}_space-{space}_desc-"
        outside = np.random.default_rng(0).normal(size=(8, 10, 6, 200)).astype("f4")
        inside = scan(seed, 200) != 0
        save(np.where(inside, scan(seed, 200), outside), root / f"{name}preproc_bold.nii.gz", tr=1)
        save(inside[..., 0].astype("u1"), root / f"{name}brain_mask.nii.gz")
        (root / f"{name}preproc_bold.json").write_text(json.dumps({"RepetitionTime": 1.5}))
    table = pd.DataFrame(
        np.random.default_rng(seed).normal(size=(200, 9)), columns=MOTION + TISSUES
    )
    table.assign(non_steady_state_outlier00=np.eye(200)[0], dvars=np.nan).to_csv(
        f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False, na_rep="n/a"
    )
    return table


def test_an_fmriprep_tree_is_cleaned_as_nilearn_does(run, tmp_path):
    confounds = [fmriprep(tmp_path / "prep", seed) for seed in range(2)][1]
    summary = lk.connectome(tmp_path / "prep", tmp_path / "a", report=False).summary
    assert (summary["n_runs"], summary["n_voxels"]) == (2, 144)
    band = {"high_pass": 0.01, "low_pass": 0.08, "t_r": 1.5, "standardize": None}
    cleaned = clean(series_of(scan(1, 200)).T[1:], confounds=confounds[1:].to_numpy(), **band)
    assert np.allclose(stored_r(tmp_path / "a", 1), np.corrcoef(cleaned.T), atol=2e-4)
    assert run("connectome", tmp_path / "prep", "--no-denoise", "--out", tmp_path / "b")[0] == 0
    assert np.allclose(stored_r(tmp_path / "b", 1), np.corrcoef(series_of(scan(1, 200))), atol=1e-4)
    assert summary["bytes"] < 0.5 * lk.load_result(tmp_path / "b").summary["bytes"]


def test_denoising_a_plain_folder_says_where_motion_is_lacking(scans, tmp_path):
    np.savetxt(scans / "rp_P0.txt", np.random.default_rng(0).normal(size=(80, 6)))
    summary = lk.connectome(scans, tmp_path / "store", denoise=True, report=False).summary
    assert "out of 2 runs" in summary["cautions"][0]
    assert abs(stored_r(tmp_path / "store").mean()) < 0.02  # a half before: the global signal


def test_an_interrupted_build_resumes(scans, tmp_path, monkeypatch):
    read, calls = connectome.read_series, []

    def reading(run, *rest):
        calls.append(run.path.name)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return read(run, *rest)

    monkeypatch.setattr(connectome, "read_series", reading)
    with pytest.raises(KeyboardInterrupt):
        lk.connectome(scans, tmp_path / "store", n_jobs=1)
    with pytest.raises(lk.InputError, match="no finished connectome"):
        Store.open(tmp_path / "store")
    lk.connectome(scans, tmp_path / "store", report=False)
    assert calls[3:] == ["P2.nii.gz"]
    save(scan(7), scans / "P0.nii.gz")
    (tmp_path / "store/people/notes.txt").write_text("mine")
    lk.connectome(scans, tmp_path / "store", overwrite=True, report=False)
    assert calls[4:] == ["P0.nii.gz"]
    assert np.allclose(stored_r(tmp_path / "store"), np.corrcoef(series_of(scan(7))), atol=1e-4)
    assert len(list((tmp_path / "store/people").iterdir())) == 4


@pytest.mark.parametrize(
    ("names", "people"),
    [
        (["a_run1", "a_run2", "brun1", "brun2"], 3),
        (["sub-1_ses-1_run-1", "sub-1_ses-2", "sub-10"], 2),
        (["100/rest", "101/rest", "102/ses1/rest", "102/ses2/rest"], 3),
    ],
)
def test_whose_runs(tmp_path, names, people):
    for name in names:
        save(scan(0, 30), tmp_path / f"{name}.nii")
    assert len(find_people(tmp_path)) == people


@pytest.mark.parametrize(
    ("spoil", "flags", "said"),
    [
        (lambda path: save(scan(0), path), [], "copies"),
        (lambda path: save(scan(5, 10), path), [], "10 volumes"),
        (lambda path: save(0 * scan(5), path), [], "P1.nii.gz varies"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), [], "P1.nii.gz is truncated"),
        (lambda path: save(scan(5), path, tr=2000), ["--denoise"], "--tr"),
    ],
)
def test_bad_scans_are_named(run, scans, tmp_path, spoil, flags, said):
    spoil(scans / "P1.nii.gz")
    status, text = run("connectome", scans, *flags, "--out", tmp_path / "store")
    assert (status, said in text) == (2, True)


def test_a_later_store_is_refused(scans, tmp_path):
    summary = lk.connectome(scans, tmp_path, report=False).summary
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"store_version": 99}))
    with pytest.raises(lk.InputError, match="later lesionkit"):
        Store.open(tmp_path)
