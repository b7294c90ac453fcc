"""Atlases, and the commands that use them."""

import nibabel as nib
import numpy as np
import pytest
import requests
import statsmodels.api as sm
from conftest import flat
from nilearn import datasets
from nilearn.image import resample_to_img
from scipy import ndimage
from sklearn.utils import Bunch

import lesionkit as lk
from lesionkit.data.atlas import load_atlas

BASE = {"score": "errors", "deficit": "high", "n_perm": 199}


@pytest.fixture(scope="module")
def labels(synthetic):
    """Three slabs from back to front, and the planted ball as number 9."""
    points = synthetic.grid.world(np.arange(synthetic.grid.size))
    slabs = (1 + np.digitize(points[:, 1], [-40, 0])) * (np.abs(points).max(axis=1) < 70)
    return np.where(synthetic.planted, 9, slabs)


@pytest.fixture(scope="module")
def atlas(synthetic, labels, tmp_path_factory):
    path = tmp_path_factory.mktemp("atlas") / "slabs.nii.gz"
    synthetic.image(labels).as_reoriented([[1, -1], [0, -1], [2, 1]]).to_filename(path)
    path.with_name("slabs.csv").write_text("index,name\n1,back\n2,middle\n3,front\n9,ball\n")
    return path


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.nii.txt", "1 Left_A 2001\r\n2 Area 44 2002\r\n\r\n"),
        ("a.txt", "1|LA|Left_A|1\n2|A44|Area 44|1\n"),
        ("a.txt", "# colours\n0 Unknown 0 0 0 0\n1  Left_A  9 9 9 0\n2  Area 44  8 8 8 0\n"),
        ("a.txt", "Left_A\nArea 44\n"),
        ("a.tsv", "index\tname\tcolor\n2\tArea 44\t#ff000000ff\n1\tLeft_A\t#00ff0000ff\n"),
        ("a.csv", "name,index\nArea 44,2.0\nLeft_A,1.0\n"),
        ("a.csv", "\ufeffindex;name\n1;Left_A\n2;Area 44\n"),
    ],
)
def test_label_files(tmp_path, name, text):
    nib.Nifti1Image(np.int16([[[0, 1, 2]]]), np.eye(4)).to_filename(tmp_path / "a.nii.gz")
    (tmp_path / name).write_bytes(text.encode())
    assert load_atlas(tmp_path / "a.nii.gz", 0.3).names == ["Left_A", "Area 44"]


@pytest.mark.parametrize("text", ["0,first\n1,second\n", "first\nsecond\nthird\n"])
def test_a_label_file_that_would_shift_the_names_is_refused(tmp_path, text):
    nib.Nifti1Image(np.int16([[[0, 1, 2]]]), np.eye(4)).to_filename(tmp_path / "a.nii")
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(lk.InputError, match="label file"):
        load_atlas(tmp_path / "a.nii", 0.3)


@pytest.mark.parametrize("top", [1, 100])
def test_probabilities_overlap_and_are_cut(synthetic, cohort, top):
    rng = np.random.default_rng(0)
    chances = np.float32(rng.integers(0, 11, (synthetic.grid.size, 3)) / 10)
    image = nib.Nifti1Image(
        (top * chances).reshape((*synthetic.grid.shape, 3), order="F"), synthetic.grid.affine
    )
    table = lk.damage(cohort, atlas=[image]).tables["damage"]
    inside = chances > 0.25
    assert np.allclose(table.iloc[:, 1:], synthetic.dense @ inside / inside.sum(axis=0))


def test_damage(run, files, synthetic, labels, atlas, tmp_path):
    assert run("damage", *files, "--atlas", atlas, "--out", tmp_path)[0] == 0
    table = lk.load_result(tmp_path).tables["damage"]
    assert list(table) == ["id", "back", "middle", "front", "ball"]
    assert list(table.id) == list(synthetic.table.id)
    for name, label in {"back": 1, "ball": 9}.items():
        assert np.allclose(table[name], synthetic.dense[:, labels == label].mean(axis=1))


def test_a_region_counts_whole_where_the_masks_are_cropped(synthetic, cohort, atlas):
    images = {f"P{n:02}": synthetic.image(x).slicer[:15] for n, x in enumerate(synthetic.dense)}
    cropped = lk.damage(lk.load_cohort(images), atlas=atlas).tables["damage"]
    assert cropped.equals(lk.damage(cohort, atlas=atlas).tables["damage"])


def test_regions_and_clusters_of_a_result(synthetic, cohort, labels, atlas):
    result = lk.vlsm(cohort, atlas=atlas, correction="none", **BASE)
    found, tested = flat(result.maps["thresholded"]), flat(result.maps["mask"]) > 0
    row, values = result.tables["regions"].set_index("region").loc["middle"], found[labels == 2]
    values = values[values > 0]
    assert row.volume_mm3 == len(values) * 216
    assert row.percent_of_region == pytest.approx(100 * len(values) / (labels == 2).sum())
    assert row.percent_of_tested == pytest.approx(100 * len(values) / tested[labels == 2].sum())
    assert [row["mean"], row.sd, row.peak] == pytest.approx(
        [values.mean(), values.std(ddof=1), values.max()]
    )
    parts = ndimage.label(result.maps["thresholded"].dataobj, np.ones((3, 3, 3)))[0]
    clusters = result.tables["clusters"]
    assert list(clusters.n_voxels) == sorted(np.bincount(parts.ravel())[1:], reverse=True)
    assert clusters.peak_in_slabs[0] == "ball"
    assert lk.label(result, atlas=atlas).tables["regions"].equals(result.tables["regions"])


def test_a_peak_outside_the_atlas_gets_the_nearest_region():
    rng, affine = np.random.default_rng(0), np.diag([-2.0, 3, 1.5, 1])
    labels = (rng.random((20, 20, 20)) < 0.004) * rng.integers(1, 6, (20, 20, 20))
    data = np.zeros(labels.shape, np.float32)
    data[::2, ::2, ::2] = 1
    atlas, image = (nib.Nifti1Image(x.astype("f4"), affine) for x in (labels, data))
    clusters = lk.label(image, atlas=atlas).tables["clusters"]
    points = nib.affines.apply_affine(affine, np.argwhere(labels))
    expected = []
    for peak in clusters[["peak_x", "peak_y", "peak_z"]].to_numpy():
        mm = np.linalg.norm(points - peak, axis=1).round(3)
        names = "; ".join(f"region {x}" for x in np.unique(labels[labels > 0][mm == mm.min()]))
        expected.append(f"{mm.min():.2g} mm from {names}" * bool(0 < mm.min() <= 10))
    assert list(clusters.filter(like="peak_near_").squeeze()) == expected
    assert 50 < expected.count("") < 950
    place = next(x for x, words in enumerate(expected) if words)
    peak = clusters.loc[place, ["peak_x", "peak_y", "peak_z"]].to_numpy(float)
    alone = nib.Nifti1Image(np.ones((1, 1, 1), "f4"), nib.affines.from_matvec(4 * np.eye(3), peak))
    assert lk.label(alone, atlas=atlas).tables["clusters"].iloc[0, -1] == expected[place]


def test_a_plateau_peaks_at_its_centre_and_signs_do_not_join(run, tmp_path):
    data = np.zeros((12, 9, 9), np.float32)
    data[1:6, 2:7, 2:7], data[6:8, 4, 4], data[11, 0, 0] = 3, -5, 1
    nib.Nifti1Image(data, np.diag([-2, 2, 2, 1])).to_filename(tmp_path / "map.nii")
    assert run("label", tmp_path / "map.nii", "--out", tmp_path / "out")[0] == 0
    clusters = lk.load_result(tmp_path / "out").tables["clusters"]
    assert list(clusters.peak) == [3, -5, 1]
    assert list(clusters.loc[0, ["peak_x", "peak_y", "peak_z", "volume_mm3"]]) == [-6, 8, 8, 1000]
    for threshold, peaks in ((2, [3]), (-2, [-5])):
        assert (
            list(lk.label(tmp_path / "map.nii", threshold=threshold).tables["clusters"].peak)
            == peaks
        )


def test_regional_loads_are_tested_as_statsmodels_does(synthetic, cohort, labels, atlas, tmp_path):
    result = lk.vlsm(cohort, regions=atlas, covariates="age", **BASE)
    tests = result.tables["region_tests"].set_index("label")
    for label in (1, 2, 3, 9):
        load = synthetic.dense[:, labels == label].mean(axis=1)
        design = sm.add_constant(np.column_stack([load, synthetic.table.age, synthetic.volumes]))
        fit = sm.OLS(synthetic.table.errors.to_numpy(), design).fit()
        assert tests.stat[label] == pytest.approx(fit.tvalues[1], abs=1e-4)
        assert set(flat(result.maps["stat"])[labels == label]) == {tests.stat[label]}
    assert tests.region[tests.stat.idxmax()] == "ball"
    assert "most strongly in ball" in (result.save(tmp_path) / "report.html").read_text("utf-8")


def test_nothing_is_left_beyond_the_critical_region(synthetic, cohort, atlas):
    load = synthetic.dense[:, synthetic.planted].mean(axis=1)
    by_column = lk.vlsm(synthetic.cohort({"load": load}), covariates=["load"], **BASE)
    for region in ("Ball", "slabs:9", synthetic.image(synthetic.planted)):
        result = lk.vlsm(cohort, atlas=atlas, covariate_regions=[region], **BASE)
        assert np.allclose(flat(result.maps["stat"]), flat(by_column.maps["stat"]), atol=1e-4)
        assert result.summary["n_significant"] == 0


def test_compare(run, cohort, tmp_path):
    a, b = (lk.vlsm(cohort, correction=name, **BASE) for name in ("fwe", "none"))
    b.maps["stat"] = b.maps["logp"]
    paths = a.save(tmp_path / "a", report=False), b.save(tmp_path / "b", report=False)
    assert run("compare", *paths, "--out", tmp_path / "out")[0] == 0
    row = lk.load_result(tmp_path / "out").tables["comparison"].iloc[0]
    one, two = (np.asarray(r.maps["thresholded"].dataobj) > 0 for r in (a, b))
    tested = flat(a.maps["mask"]) > 0
    assert (row.a, row.b) == ("a", "b")
    assert row.dice == pytest.approx(2 * (one & two).sum() / (one.sum() + two.sum()))
    assert row.correlation == pytest.approx(
        np.corrcoef(flat(a.maps["stat"])[tested], flat(b.maps["stat"])[tested])[0, 1]
    )
    shift = np.subtract(ndimage.center_of_mass(one), ndimage.center_of_mass(two))
    assert row.distance_mm == pytest.approx(6 * np.linalg.norm(shift))


def test_compare_across_grids():
    coarse, fine = np.zeros((6, 6, 6), np.float32), np.zeros((20, 20, 20), np.float32)
    coarse[2:4, 2:4, 2:4], fine[5:11, 5:11, 8:14] = 1, 1
    images = nib.Nifti1Image(coarse, np.diag([3, 3, 3, 1])), nib.Nifti1Image(fine, np.eye(4))
    row = lk.compare(images).tables["comparison"].iloc[0]
    assert (row.dice, row.distance_mm, row.a_mm3) == (0.5, 3, 216)


def test_a_named_atlas_is_cited(monkeypatch):
    image = nib.Nifti1Image(np.ones((9, 9, 9), np.float32), np.eye(4))
    monkeypatch.setattr(datasets, "fetch_atlas_aal", lambda **_: Bunch(maps=image, labels=["all"]))
    text = lk.paper([lk.label(image, atlas="aal")]).extras["methods.txt"].decode()
    assert "aal (Tzourio-Mazoyer et al., 2002)" in text
    assert "NeuroImage 15, 273" in text


def test_offline_a_name_gives_a_clear_message(cohort, monkeypatch):
    def offline(**arguments):
        raise requests.ConnectionError

    monkeypatch.setattr(datasets, "fetch_atlas_aal", offline)
    with pytest.raises(lk.InputError, match="could not be downloaded"):
        lk.damage(cohort, atlas="AAL")


@pytest.mark.parametrize(
    ("name", "count", "first"),
    [
        ("aal", 116, "Precentral_L"),
        ("ArterialAtlas136", 32, "anterior cerebral artery left"),
        ("brodmann", 41, "region 1"),
        ("juelich", 121, "GM_Anterior_intra-parietal_sulcus_hIP1_L"),
        ("neurosynth_language", 1, "neurosynth_language"),
        ("yeo17", 17, "region 1"),
    ],
)
def test_real_atlases_agree_with_nilearn(real_data, name, count, first):
    path, mask = (
        real_data / f"atlases/{name}.nii.gz",
        real_data / "chronic131/lesions/Subject_001.nii.gz",
    )
    table = lk.damage(lk.load_cohort([mask]), atlas=path).tables["damage"].iloc[:, 1:]
    assert (table.shape[1], table.columns[0]) == (count, first)
    region, image, lesion = table.to_numpy().argmax(), nib.load(path), nib.load(mask)
    data = np.asarray(image.dataobj)
    if data.ndim == 4:
        inside = data[..., region] >= 30
    else:
        inside = data >= 0.3 if count == 1 else data == np.unique(data)[region + 1]
    inside = nib.Nifti1Image(np.uint8(inside), image.affine)
    inside = flat(resample_to_img(inside, lesion, "nearest")) > 0
    assert table.iloc[0, region] == pytest.approx(flat(lesion)[inside].mean(), abs=0.02)
