"""What goes into a paper: figures, the methods section, and words on who was analysed."""

import io

import numpy as np
import pytest
from PIL import Image

import lesionkit as lk

OPTIONS = {"score": "errors", "deficit": "high", "n_perm": 99}


@pytest.fixture(scope="module")
def mapped(cohort):
    return lk.vlsm(cohort, **OPTIONS)


def test_a_saved_figure_has_300_dpi_and_loses_nothing_at_its_edges(mapped):
    figure = mapped.plot(label="probability", slices=[-4, 18])
    figure.savefig(file := io.BytesIO(), format="png")
    image = Image.open(file).convert("L")
    assert image.width == pytest.approx(180 / 25.4 * 300, abs=1)
    assert (np.asarray(image)[[0, -1]] == 255).all()
    assert {"z = −4", "z = 18"} <= {text.get_text() for text in figure.axes[0].texts}
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert b"/Type3" not in file.getvalue()
    with pytest.raises(lk.InputError, match="--slices"):
        mapped.plot(slices=[200])


def test_results_become_one_methods_section_and_figures(run, synthetic, cohort, mapped, tmp_path):
    fewer = lk.vlsm(synthetic.cohort(rows=slice(60)), **OPTIONS)
    results = {"a": mapped, "b": lk.svr(cohort, **OPTIONS), "c": fewer, "d": mapped}
    folders = [own.save(tmp_path / name, report=False) for name, own in results.items()]
    assert run("paper", *folders, "--slices", 10, 20, "--out", tmp_path / "paper")[0] == 0
    paragraphs = (tmp_path / "paper/methods.txt").read_text("utf-8").split("\n\n")
    assert paragraphs[0] + f" {paragraphs[4]}" == mapped.summary["methods"]
    assert paragraphs[1].startswith("Damage was related to higher errors by support vector")
    assert ["of 60 patients" in paragraphs[2], "of 70 patients" in paragraphs[3]] == [True, True]
    assert any(own.startswith("Zhang Y") for own in paragraphs[5:])
    assert len(list((tmp_path / "paper").glob("figure-*.pdf"))) == 5
    assert "no finished result" in run("paper", tmp_path, "--out", tmp_path / "other")[1]
    with pytest.raises(lk.InputError, match="No result has the map"):
        lk.paper(mapped, map="absent")


def test_compare_says_what_else_differs(cohort, mapped):
    assert lk.compare([mapped, mapped]).summary["cautions"] == []
    other = lk.vlsm(cohort, volume_control="dtlvc", covariates=["age"], **OPTIONS)
    cautions = " ".join(lk.compare({"a": mapped, "b": other}).summary["cautions"])
    assert "(a: none; b: age)" in cautions
    assert "(a: both; b: dtlvc)" in cautions


def test_a_recoded_value_keeps_its_patients_and_is_reported(run, synthetic, files, tmp_path):
    table = synthetic.table
    capped = {"age": table.age.astype(str).mask(table.age > 80, "80+")}
    plain = synthetic.cohort({"age": table.age.mask(table.age > 80, 85)})
    expected, found, dropped = (
        lk.vlsm(own, covariates=["age"], **OPTIONS)
        for own in (
            plain,
            synthetic.cohort(capped, recode=["Age", "80+", 85]),
            synthetic.cohort(capped, missing="80+"),
        )
    )
    assert np.array_equal(found.maps["stat"].dataobj, expected.maps["stat"].dataobj)
    assert "Age “80+” as 85" in found.summary["methods"]
    assert f"left out {sum(table.age > 80)} with no value for age" in dropped.summary["methods"]
    assert "“80+” as no value" in dropped.summary["methods"]
    words = ["check", *files, "--no-report", "--out", tmp_path, "--recode", "site", "north", "N"]
    assert "never holds '-1'" in run(*words, "--recode", "age", -1, 90)[1]
    assert "the old value and the new one" in run(*words, "--recode", "age", 1)[1]
