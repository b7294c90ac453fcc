"""The manual's examples run, and its reference is current."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
from conftest import at_tested
from statsmodels.stats.multitest import multipletests

import lesionkit as lk
from lesionkit.inference.corrections import CORRECTIONS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks of Python, and lists of a command's words."""
    for kind, text in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        commands = re.findall(r"(?:^|&& )lesionkit (.*)", text, re.M)
        yield from [text] if kind == "python" else [shlex.split(x, comments=True) for x in commands]


def test_the_tutorial_and_all_python_examples_run(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tutorial = ROOT / "docs/tutorial.md"
    others = [x for page in PAGES if page != tutorial for x in examples(page) if isinstance(x, str)]
    for example in [*examples(tutorial), *others]:
        if isinstance(example, str):
            exec(example, {})
        else:
            assert run(*example)[0] == 0
    dice = lk.load_result("compared").tables["comparison"].set_index(["a", "b"]).dice
    assert dice["fine", "truth"] > dice["voxelwise", "truth"]
    assert Path("figure.pdf").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_is_understood(run, page, monkeypatch):
    monkeypatch.setattr("lesionkit.cli.app.run", lambda command, given: None)
    assert [x for x in examples(page) if isinstance(x, list) and run(*x)[0]] == []


def test_the_correction_in_the_guide_works(cohort, monkeypatch):
    monkeypatch.setitem(CORRECTIONS, "sidak", None)
    exec(next(examples(ROOT / "CONTRIBUTING.md")), {})
    options = {"correction": "sidak", "p_values": "parametric"}
    result = lk.vlsm(cohort, score="errors", deficit="high", **options)
    expected = multipletests(10.0 ** -at_tested(result, "logp").astype(float), method="sidak")[0]
    assert expected.any()
    assert np.array_equal(at_tested(result, "thresholded") > 0, expected)


def test_the_reference_is_current():
    written = runpy.run_path(str(ROOT / "docs/reference.py"))["reference"]()
    assert written == (ROOT / "docs/reference.md").read_text("utf-8")
