"""`lnm` and `iclm`, on synthetic scans with planted networks."""

from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
import statsmodels.api as sm
from conftest import at_tested, flat
from picard import amari_distance, picard
from picard.densities import Tanh
from scipy import stats

import lesionkit as lk
from lesionkit.data.template import in_brain
from lesionkit.inference.agreement import correlation_gap
from lesionkit.inference.networks.components import decompose, isi, knee
from lesionkit.simulation.scores import NULL_SCORES

NODES = [(-50, -30, 18), (-40, 15, 5), (-52, -8, -16), (-28, -8, 40)]
TEST = {"score": "errors", "deficit": "high", "n_perm": 199}


@pytest.fixture(scope="module")
def rest(synthetic, tmp_path_factory):
    """Each network joins a ball with its mirror image."""
    root, rng, grid = tmp_path_factory.mktemp("rest"), np.random.default_rng(0), synthetic.grid
    points = grid.world(np.arange(grid.size))
    brain = in_brain(points) | synthetic.dense.any(axis=0)
    points[:, 0] = -np.abs(points[:, 0])
    networks = np.array([brain & (np.linalg.norm(points - node, axis=1) < 19) for node in NODES])
    series = []
    for person in range(5):
        own = networks[:, brain].T @ rng.normal(size=(4, 100)) + rng.normal(size=(brain.sum(), 100))
        series.append(own * rng.uniform(0.5, 2, (len(own), 1)))
        data = np.zeros((grid.size, 100), np.float32)
        data[brain] = 100 + series[-1]
        image = nib.Nifti1Image(data.reshape((*grid.shape, -1), order="F"), grid.affine)
        image.to_filename(root / f"sub-{person}.nii")
    lk.connectome(root, root / "store", report=False)
    return SimpleNamespace(store=root / "store", brain=brain, series=series, networks=networks)


def volumes(result, name, rest):
    return (
        np.asarray(result.maps[name].dataobj).reshape(len(rest.brain), -1, order="F")[rest.brain].T
    )


def fisher_z(weights, rest):
    pairs = ((weights[:, rest.brain] @ own, own) for own in rest.series)
    return np.arctanh([stats.zscore(a, 1) @ stats.zscore(b, 1).T / 100 for a, b in pairs])


def test_connectivity_equals_numpy(run, files, synthetic, rest, tmp_path):
    flags = ["--connectome", rest.store, "--t-threshold", 6, "--out", tmp_path]
    assert run("lnm", files[0], *flags)[0] == 0
    result, z = lk.load_result(tmp_path), fisher_z(synthetic.dense, rest)
    assert np.abs(volumes(result, "connectivity", rest) - z.mean(axis=0)).max() < 1e-4
    t = stats.ttest_1samp(z, 0).statistic
    assert np.allclose(volumes(result, "connectivity_t", rest), t, rtol=0.02, atol=0.01)
    assert nib.load(tmp_path / "connectivity_t.nii.gz").header.get_intent()[:2] == ("t test", (4,))
    for name, sign in (("share_positive", 1), ("share_negative", -1)):
        assert np.allclose(at_tested(result, name), (sign * t > 6).mean(axis=0), atol=0.015)
    stat = at_tested(result, "stat")
    assert np.array_equal(at_tested(result, "share_70") != 0, np.abs(stat) > 0.699)
    alike = np.corrcoef(stat, at_tested(result, "degree"))[0, 1]
    assert result.summary["degree_r"] == pytest.approx(alike, abs=1e-4)
    assert alike > 0.5
    assert "hubs" in result.summary["cautions"][0]


def test_the_default_threshold_is_rens_and_cores_change_nothing(synthetic, rest):
    one, two = (lk.lnm(synthetic.cohort(), connectome=rest.store, n_jobs=n) for n in (1, 2))
    assert np.array_equal(flat(one.maps["connectivity_t"]), flat(two.maps["connectivity_t"]))
    cut = stats.t.isf(1e-6 / rest.brain.sum() / 2, 4)
    assert one.summary["t_threshold"] == pytest.approx(cut)
    assert "too small" in one.summary["cautions"][0]


def test_a_tiny_lesion_stays_and_one_outside_is_named(synthetic, rest, caplog):
    affine = np.eye(4)
    affine[:3, 3] = -95, -40, 0
    masks = {name: np.zeros((60, 20, 30), np.uint8) for name in ("air", "tiny")}
    masks["air"][0, 0, 29] = masks["tiny"][46, 11, 18] = 1
    cohort = lk.load_cohort({name: nib.Nifti1Image(data, affine) for name, data in masks.items()})
    result = lk.lnm(cohort, connectome=rest.store)
    assert list(result.tables["patients"].reason) == ["lesion lies outside the connectome", ""]
    assert list(result.tables["patients"].volume_mm3) == [1, 1]
    assert "outside the connectome: 1 patient (air)" in caplog.text
    (z,) = volumes(result, "connectivity", rest)
    assert np.isfinite(z).all()
    assert np.median(z[rest.networks[0][rest.brain]]) > 0.3


def test_the_test_of_a_score_equals_statsmodels(synthetic, cohort, rest, tmp_path):
    result = lk.lnm(cohort, connectome=rest.store, covariates=["age"], **TEST)
    z, table = volumes(result, "connectivity", rest), synthetic.table
    for voxel in (0, 1500, 4000):
        columns = sm.add_constant(np.column_stack([z[:, voxel], table.age, synthetic.volumes]))
        fit = sm.OLS(table.errors.to_numpy(), columns).fit()
        assert at_tested(result, "stat")[voxel] == pytest.approx(fit.tvalues[1], abs=1e-3)
    found = flat(result.maps["thresholded"]) > 0
    far_side = synthetic.grid.world(np.arange(len(found)))[:, 0] > 0
    assert found[rest.networks[0] & far_side].mean() > 0.8
    # In five people, a few voxels follow the network by chance.
    assert found[rest.brain & far_side & ~rest.networks.any(axis=0)].mean() < 0.1
    assert "Connectivity was related" in (result.save(tmp_path) / "report.html").read_text("utf-8")


def test_under_the_null_little_is_found(synthetic, cohort, rest):
    rng, found = np.random.default_rng(0), []
    for null in [*NULL_SCORES.values()] * 12:
        scores = dict(zip(synthetic.table.id, null(synthetic.volumes, rng), strict=True))
        result = lk.lnm(cohort.with_columns(errors=scores), connectome=rest.store, **TEST)
        found.append(result.summary["n_significant"] > 0)
    assert sum(found) <= 7


@pytest.fixture(scope="module")
def components(synthetic, cohort, rest, tmp_path_factory):
    path = tmp_path_factory.mktemp("known") / "known.nii"
    synthetic.image(rest.networks[0] + 2 * (rest.networks[1] & ~rest.networks[0])).to_filename(path)
    options = {"references": [f"{path}:1"], "groups": "site", "splits": 2, "n_jobs": 1}
    return lk.iclm(cohort, connectome=rest.store, n_components=4, **options, **TEST)


def test_planted_networks_are_recovered(components, rest, tmp_path):
    maps, tables = volumes(components, "components", rest), components.tables
    assert np.allclose([maps.mean(axis=1), maps.std(axis=1) - 1], 0, atol=1e-3)
    assert (stats.skew(maps, axis=1) > 0).all()
    alike = np.corrcoef(rest.networks[:, rest.brain], maps)[:4, 4:]
    assert alike.max(axis=1).min() > 0.7
    assert components.summary["component"] == alike[0].argmax() + 1
    chosen = tables["components"].iloc[alike[0].argmax()]
    assert chosen.p_corrected < 0.05
    assert components.summary["split_half_dice"] > 0.7
    assert set(tables["groups"].group) == {"north", "south", "west"}
    assert set(tables["specificity"].rival) == {"known:region 1"}
    opened = lk.load_result(components.save(tmp_path))
    assert np.array_equal(volumes(opened, "components", rest), maps)


def test_damage_scores_follow_the_paper(components, synthetic, rest):
    maps, table = volumes(components, "components", rest), components.tables["damage_scores"]
    inside = synthetic.dense[:, rest.brain] > 0
    expected = {
        "component_2": [np.where(maps[1] > 1, maps[1], 0)[own].max() for own in inside],
        "map_known:region 1": synthetic.dense @ rest.networks[0],
    }
    for name, damage in expected.items():
        left = sm.OLS(np.array(damage, float), sm.add_constant(synthetic.volumes)).fit().resid
        assert np.allclose(table[name], left, atol=1e-5)
    r = stats.pearsonr(table.component_2, synthetic.table.errors)[0]
    assert components.tables["components"].r[1] == pytest.approx(r)


def test_the_same_seed_gives_the_same_components(components, synthetic, rest):
    again = lk.iclm(synthetic.cohort(), connectome=rest.store, splits=0, n_components=4)
    assert np.array_equal(flat(again.maps["components"]), flat(components.maps["components"]))
    more = lk.iclm(synthetic.cohort(), connectome=rest.store, splits=0, seed=1)
    matches = lk.compare([components, more]).tables["components"]
    assert list(matches.component_a) == [1, 2, 3, 4]
    assert matches.correlation.min() > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_ica_equals_one_run_of_infomax_on_all_voxels(seed):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(20, 5)) @ rng.exponential(size=(5, 6000)) + rng.normal(
        0, 0.2, (20, 6000)
    )
    rows = np.float32(stats.zscore(rows, axis=1))
    ours = decompose(rows, None, seed)
    theirs = picard(
        np.float64(rows), Tanh({"alpha": 0.5}), n_components=5, ortho=False, random_state=0
    )[2]
    assert np.abs(np.corrcoef(ours.maps, theirs)[:5, 5:]).max(axis=1).min() > 0.9999
    assert knee(ours.explained) == 5


def test_isi_is_zero_only_for_scaled_permutations():
    swap = np.array([[0, -3, 0], [2, 0, 0], [0, 0, 1.0]])
    assert isi(swap) == amari_distance(swap, np.eye(3)) == 0
    assert isi(np.ones((3, 3))) == 1


def test_the_gap_between_correlations_keeps_its_error_rate():
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        a, b = rng.gamma(2, size=(2, 100))
        y = (a + b) * rng.normal(1, 0.7, 100)
        found.append([correlation_gap(x, a, b)[1] < 0.05 for x in (y, y + 3 * a)])
    assert correlation_gap(y, a, b)[0] == pytest.approx(np.corrcoef([y, a, b])[0] @ [0, 1, -1])
    assert 0.03 < np.mean(found, axis=0)[0] < 0.08
    assert np.mean(found, axis=0)[1] > 0.9


@pytest.mark.parametrize(
    ("method", "options", "said"),
    [
        (lk.lnm, {"covariates": ["age"]}, "--covariate would have no effect"),
        (lk.lnm, {"connectome": "nowhere"}, "no finished connectome"),
        (lk.lnm, TEST | {"correction": "rft"}, "--correction fwe"),
        (lk.iclm, {"n_components": 80}, "take 80"),
        (lk.iclm, {"references": ["speech"]}, "no region of --atlas"),
        (lk.iclm, {"groups": "ward"}, "ward"),
    ],
)
def test_refused(cohort, rest, method, options, said):
    with pytest.raises(lk.InputError, match=said):
        method(cohort, **{"connectome": rest.store} | options)
