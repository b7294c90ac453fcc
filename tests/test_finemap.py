"""`finemap`: its parts against brute force, and the whole on planted causes."""

import nibabel as nib
import numpy as np
import pytest
import statsmodels.api as sm
from conftest import CENTRE, flat
from nibabel.affines import apply_affine
from scipy import linalg, special, stats

import lesionkit as lk
from lesionkit.data.sample import choose_sample
from lesionkit.inference.design import Design
from lesionkit.inference.fine import chain, guard, model
from lesionkit.inference.fine.cells import cells_of, find_loads, find_spans, span_buffer
from lesionkit.methods.finemap import Fit, prepare
from lesionkit.options.analyses import Finemap
from lesionkit.simulation.scores import NULL_SCORES

BASE = {"score": "errors", "deficit": "high", "n_perm": 199, "steps": 4000}
FRONT = (-42, 18, 0)


@pytest.fixture(scope="module")
def laid_out(cohort, synthetic):
    voxels = np.flatnonzero(synthetic.dense.sum(axis=0) >= 5)
    return *cells_of(choose_sample(cohort).lesions, voxels), voxels


def design_of(synthetic, score):
    return Design(score, synthetic.table[["age"]].to_numpy(float), synthetic.volumes, "both")


def ball(synthetic, centre):
    return (
        np.linalg.norm(synthetic.grid.world(np.arange(synthetic.grid.size)) - centre, axis=1) < 10
    )


@pytest.mark.parametrize("seed", range(10))
def test_an_ellipsoids_load_equals_brute_force(laid_out, synthetic, seed):
    (cells, _, to_world, voxels), rng = laid_out, np.random.default_rng(seed)
    centre, (a, b, c, d, e) = (
        rng.choice(cells.points) + rng.uniform(-2, 2, 3),
        rng.normal(0, 0.3, 5),
    )
    shape = np.array([*centre, np.log(rng.uniform(8, 20)), a, b, c, d, e])
    stretch = np.array([[a + b / 3**0.5, c, d], [c, b / 3**0.5 - a, e], [d, e, -2 * b / 3**0.5]])
    form = np.linalg.matrix_power(np.eye(3) - stretch / 8, 16) / np.exp(2 * shape[3])
    assert np.allclose(form * np.exp(2 * shape[3]), linalg.expm(-2 * stretch), atol=0.3, rtol=0.2)
    offsets = synthetic.grid.world(voxels) - apply_affine(to_world, centre)
    inside = voxels[np.einsum("ij,jk,ik->i", offsets, form, offsets) < 1]
    loads, spans = np.empty(70, np.float32), span_buffer(cells)
    assert find_loads(cells, shape, spans, loads) == 255 * len(inside)
    assert np.allclose(loads, synthetic.dense[:, inside].mean(axis=1), atol=1e-6)
    assert find_spans(cells, shape + np.eye(9)[0] * 200, 40, spans) == 0


def test_the_likelihoods_equal_statsmodels_and_scipy(synthetic):
    rng, volumes, y = np.random.default_rng(0), synthetic.volumes, synthetic.table.errors.to_numpy()
    deficits, precision = (
        np.float32(synthetic.dense[:, synthetic.planted].mean(axis=1)),
        rng.uniform(0.5, 2, 70),
    )
    columns = [np.ones(70), synthetic.table.age, deficits, volumes, volumes**0.5, np.log(volumes)]
    left = [sm.WLS(y, np.transpose(columns[:k]), precision).fit().ssr for k in (2, 3, 6)]
    logs = [-34 * np.log(1 - 0.98 * (1 - own / left[0])) for own in left[1:]]
    ours = model.graded_likelihood(deficits, model.scores_of(design_of(synthetic, y), precision))
    assert ours == pytest.approx(special.logsumexp(logs, b=[1, 0.03]), abs=0.05)
    ill, spared = 1.0 * (y > 10), np.float32(rng.uniform(0.5, 0.99, 70))
    scores = model.scores_of(design_of(synthetic, ill), np.ones(70))
    expected = stats.bernoulli.logpmf(ill, 1 - spared * (1 - 0.8 * deficits)).sum()
    assert model.yes_no_likelihood(deficits, scores, spared, 0.8) == pytest.approx(expected, 1e-5)


def test_without_information_the_chain_gives_the_prior(laid_out, synthetic):
    scores = model.scores_of(design_of(synthetic, synthetic.table.noise.to_numpy()), np.ones(70))
    blank = scores._replace(score=0 * scores.score, along=0 * scores.along)
    states = np.vstack(
        [chain.run_chain(laid_out[0], blank, 10_000, [x], np.zeros(1, bool)) for x in range(40)]
    )
    counts = np.bincount(states[:, model.RULE, model.COUNT].astype(int))[1:] / len(states)
    assert counts == pytest.approx(0.5 ** np.arange(5) / 1.9375, abs=0.04)
    assert states[:, 0, :3].mean(axis=0) == pytest.approx(laid_out[0].points.mean(axis=0), abs=2)
    assert states[:, 0, 3].mean() == pytest.approx(0.1 * np.log(6) + 0.8 * np.log(10), abs=0.06)
    assert states[:, 0, 4:10].std() == pytest.approx(0.3, abs=0.015)


def test_the_guard_equals_a_loop(cohort, synthetic):
    options = Finemap(**BASE | {"n_perm": 19})
    fit = Fit(prepare(cohort, options), options)
    loads, log_priors = guard._balls(fit.cells[0])
    assert np.exp(log_priors).sum() == pytest.approx(1)
    nuisance = sm.add_constant(synthetic.volumes)
    scores = np.column_stack([synthetic.table.errors, fit.plan.shuffles.blocks[0]()])
    x, y = (own - nuisance @ np.linalg.lstsq(nuisance, own)[0] for own in (loads, scores))
    r = stats.zscore(x).T @ stats.zscore(y) / 70
    factors = np.exp(log_priors)[:, None] * (1 - 0.9 * r**2) ** (-67 / 2) * (r * 67**0.5 > 1)
    assert np.allclose(fit.evidence, np.log(1 + factors.sum(axis=0)), atol=0.01)


def test_one_cause_is_found_more_closely_than_by_vlsm(run, files, synthetic, tmp_path):
    flags = ["--score", "errors", "--deficit", "high", "--covariate", "age", "--out", tmp_path]
    assert run("finemap", *files, *flags)[0] == 0
    result, truth = lk.load_result(tmp_path), synthetic.planted
    (effect,) = result.tables["effects"].itertuples()
    assert effect.size_low < 12 < effect.size_high
    assert (
        np.linalg.norm(np.subtract([effect.centre_x, effect.centre_y, effect.centre_z], CENTRE)) < 6
    )
    assert flat(result.maps["credible"])[synthetic.grid.nearest(np.array(CENTRE))] == 1
    chances, marked = flat(result.maps["probability"]), flat(result.maps["thresholded"]) > 0
    assert np.array_equal(marked, chances >= result.summary["threshold"] - 1e-7)
    maps = marked, flat(result.maps["vlsm"]) > 0
    ours, theirs = (2 * (x & truth).sum() / (x.sum() + truth.sum()) for x in maps)
    assert ours > max(1.3 * theirs, 0.5)
    assert "validated by simulation only" in (tmp_path / "report.html").read_text("utf-8")


def test_either_of_two_causes_of_a_yes_no_deficit(synthetic):
    lost = [synthetic.dense[:, ball(synthetic, x)].mean(axis=1) for x in (CENTRE, FRONT)]
    cohort = synthetic.cohort({"errors": np.where(np.max(lost, axis=0) > 0.4, "yes", "no")})
    effects = lk.finemap(cohort, **BASE).tables["effects"].sort_values("centre_y")
    assert (
        np.linalg.norm(effects.filter(like="centre_") - np.array([CENTRE, FRONT]), axis=1).max()
        < 12
    )
    assert effects["size"].between(0.6, 1).all()


def test_places_that_are_always_damaged_together_are_both_named(synthetic, tmp_path):
    twins = synthetic.dense.reshape(70, *synthetic.grid.shape[::-1])
    twins = np.maximum(twins, twins[..., ::-1]).reshape(70, -1)
    cohort = lk.load_cohort(
        dict(zip(synthetic.table.id, map(synthetic.image, twins), strict=True)), synthetic.table
    )
    result = lk.finemap(cohort, **BASE)
    sides = synthetic.grid.nearest(np.array([CENTRE, np.multiply(CENTRE, (-1, 1, 1))]))
    assert flat(result.maps["credible"].slicer[..., 0])[sides].all()
    assert "cannot tell where effect 1 lies" in " ".join(result.summary["cautions"])


def test_under_the_null_little_is_found(synthetic, cohort, tmp_path):
    rng, found, options = np.random.default_rng(0), [], Finemap(**BASE)
    for null in [*NULL_SCORES.values()] * 20:
        drawn = dict(zip(synthetic.table.id, null(synthetic.volumes, rng), strict=True))
        found.append(Fit(prepare(cohort.with_columns(errors=drawn), options), options).p <= 0.05)
    assert sum(found) <= 10
    nothing = lk.load_result(lk.finemap(cohort, **BASE | {"score": "noise"}).save(tmp_path))
    assert not any(flat(nothing.maps[x]).any() for x in ("probability", "thresholded", "credible"))
    assert nothing.tables["effects"].empty


def test_cores_and_axis_order_change_nothing(synthetic, cohort):
    turn = [[1, -1], [2, 1], [0, -1]]
    images = [synthetic.image(row).as_reoriented(turn) for row in synthetic.dense]
    turned = lk.load_cohort(images, synthetic.table, ids=list(synthetic.table.id))
    one, two = lk.finemap(cohort, n_jobs=1, **BASE), lk.finemap(turned, n_jobs=2, **BASE)
    upright = nib.as_closest_canonical(two.maps["probability"])
    assert np.array_equal(flat(one.maps["probability"]), flat(upright))
    assert one.tables["effects"].equals(two.tables["effects"])
