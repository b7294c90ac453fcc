"""Results that last: repeating, showing and drawing them."""

import json
import shutil

import numpy as np
import pytest
from conftest import flat

import lesionkit as lk

FLAGS = ["--score", "errors", "--deficit", "high", "--n-perm", 99]
QUIET = ["--no-report", "--quiet"]


@pytest.fixture
def study(files, synthetic, tmp_path, monkeypatch):
    """A study with relative paths, as the working folder."""
    shutil.copytree(files[0].parent, tmp_path / "study")
    monkeypatch.chdir(tmp_path / "study")
    synthetic.image(synthetic.planted).to_filename("atlas.nii")
    return tmp_path / "study"


def assert_same(one, other):
    one, other = map(lk.load_result, (one, other))
    assert one.summary["finding"] == other.summary["finding"]
    assert all(np.array_equal(flat(x), flat(other.maps[k]), True) for k, x in one.maps.items())
    assert all(x.equals(other.tables[name]) for name, x in one.tables.items())


@pytest.mark.parametrize(
    "words",
    [
        ["vlsm", *FLAGS, "--atlas", "atlas.nii", "--where", "age < 85", "--covariate", "site"],
        ["vlsm", *FLAGS, "--p-values", "parametric", "--correction", "bonferroni"],
        ["svr", *FLAGS, "--seed", 3],
        ["power", "--effect", 1, "--n-perm", 99],
        ["discriminate", "--at", -50, -30, 18],
        ["simulate", "recovery", "--balls", 1, "--method", "vlsm --test welch", "--n-jobs", 1],
    ],
    ids=lambda words: words[0],
)
def test_a_result_is_repeated_from_anywhere(run, study, tmp_path, monkeypatch, words):
    count = 1 + (words[0] == "simulate")
    first = [*words[:count], "masks", "scores.csv", *words[count:], *QUIET, "--out", "first"]
    assert run(*first) == (0, "")
    monkeypatch.chdir(tmp_path)
    assert run("rerun", "study/first", "--out", "second", "--n-jobs", 1, *QUIET) == (0, "")
    assert_same(study / "first", "second")


def test_results_of_results_are_repeated(run, study):
    assert run("vlsm", "masks", "scores.csv", *FLAGS, *QUIET, "--out", "map")[0] == 0
    assert run("predict", "fit", "masks", "scores.csv", *FLAGS[:2], *QUIET, "--out", "fit")[0] == 0
    for words in (
        ["label", "map"],
        ["compare", "map", "atlas.nii"],
        ["predict", "apply", "fit", "masks"],
    ):
        assert run(*words, *QUIET, "--out", words[0])[0] == 0
        lk.rerun(words[0], out=f"{words[0]}2", report=False)
        assert_same(words[0], f"{words[0]}2")


def test_changed_and_moved_inputs_are_named(run, study, synthetic, tmp_path, monkeypatch):
    assert (
        run("vlsm", "masks", "scores.csv", *FLAGS, "--mask", "atlas.nii", "--out", "../a", *QUIET)[
            0
        ]
        == 0
    )
    monkeypatch.chdir(tmp_path)
    moved, again = (
        study.rename("elsewhere"),
        ["rerun", "a", "--no-report", "--overwrite", "--out", "b"],
    )
    assert "Moved or missing" in run(*again)[1]
    again += ["--moved", "study", "elsewhere"]
    assert run(*again)[0] == 0
    assert_same("a", "b")
    shutil.copy(moved / "atlas.nii", moved / "masks/P77.nii")
    assert "New among the inputs" in run(*again)[1]
    synthetic.image(np.roll(synthetic.planted, 1)).to_filename(moved / "atlas.nii")
    status, text = run(*again)
    assert (status, "Changed since" in text, "atlas.nii" in text) == (2, True, True)
    again.remove("--no-report")
    assert "Caution: Changed since" in run(*again, "--allow-changes")[1]
    report = (tmp_path / "b/report.html").read_text("utf-8")
    assert "Changed since the first run: 1 input file." in report
    assert "P77.nii" not in report


def test_any_collection_of_maps_is_recorded(study):
    shutil.copy("atlas.nii", "other.nii")
    summary = lk.compare({1: "atlas.nii", 2: "other.nii"}.values()).summary
    assert (summary["inputs"], len(summary["checksums"])) == ([["atlas.nii", "other.nii"]], 2)


def test_what_cannot_be_repeated_or_opened_says_why(cohort, tmp_path):
    lk.vlsm(cohort, score="errors", deficit="high", n_perm=19).save(tmp_path, report=False)
    with pytest.raises(lk.InputError, match="in memory"):
        lk.rerun(tmp_path, out=tmp_path / "new")
    summary = json.loads((tmp_path / "summary.json").read_bytes())
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"format_version": 99}))
    with pytest.raises(lk.InputError, match="later lesionkit"):
        lk.load_result(tmp_path)


def test_a_stored_result_plots_and_shows_itself(synthetic, tmp_path):
    cohort = synthetic.cohort(
        {"<b>": synthetic.table.errors, "id": ["<b>", *synthetic.table.id[1:]]}
    )
    stored = lk.vlsm(cohort, score="<b>", deficit="high", n_perm=99).save(tmp_path, report=False)
    result = lk.load_result(stored)
    figure = result.plot()
    assert (figure.dpi, figure.get_figwidth() * 25.4) == (300, pytest.approx(180))
    assert {"L", "R"} <= {text.get_text() for text in figure.axes[0].texts}
    assert figure.axes[1].get_xlabel() == "t"
    result.plot("overlap", glass=True).savefig(tmp_path / "figure.pdf")
    assert "<img" in result._repr_html_()
    assert all("&lt;b&gt;" in own._repr_html_() for own in (cohort, result))
