import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import flat
from nilearn.datasets import load_mni152_template
from playwright.sync_api import sync_playwright

import lesionkit as lk
from lesionkit.data.template import template
from lesionkit.report import brain
from lesionkit.report.references import REFERENCES

HOSTILE = "<script>window.ran = 1</script> $x_$"


@pytest.fixture(scope="module")
def browse():
    """Open a report offline. Fails on any request or error."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not on the PATH")
    trouble = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium).new_context(offline=True)

        def browse(result, out):
            page, address = context.new_page(), (result.save(out) / "report.html").as_uri()
            page.on("request", lambda r: r.url == address or trouble.append(r.url))
            page.on("console", lambda message: trouble.append(message.text))
            page.on("pageerror", lambda error: trouble.append(error))
            page.goto(address)
            page.wait_for_function("() => document.querySelector('output').textContent")
            assert trouble == []
            return page

        yield browse


def test_the_viewer_shows_the_map_with_left_on_the_left(browse, cohort, synthetic, tmp_path):
    result = lk.vlsm(cohort, score="errors", deficit="high", n_perm=199)
    page = browse(result, tmp_path)
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 500).length") == 7

    def check_readout(name):
        *point, value = map(float, re.findall(r"-?[\d.]+", page.inner_text("output")))
        expected = flat(result.maps[name])[synthetic.grid.nearest(np.array(point))]
        assert value == pytest.approx(expected, abs=0.02)
        return point, value

    assert check_readout("thresholded")[1] == pytest.approx(
        result.tables["clusters"].peak.max(), abs=0.02
    )
    page.select_option("select", "patients lesioned")
    axial = page.locator("canvas").nth(2)
    box = axial.bounding_box()
    axial.click(position={"x": 0.25 * box["width"], "y": 0.5 * box["height"]})
    point, patients = check_readout("overlap")
    assert point[0] < -40
    assert patients > 5


def test_users_text_stays_text(browse, synthetic, tmp_path):
    synthetic.image(synthetic.planted).to_filename(tmp_path / "atlas.nii")
    (tmp_path / "atlas.csv").write_text(f"index,name\n1,{HOSTILE}\n")
    ids = [HOSTILE, *synthetic.table.id[1:]]
    cohort = synthetic.cohort({HOSTILE: synthetic.table.errors, "id": ids}, id_column="id")
    mapped = lk.vlsm(cohort, score=HOSTILE, deficit="high", atlas=tmp_path / "atlas.nii", n_perm=99)
    for name, result in {"vlsm": mapped, "check": lk.check(cohort)}.items():
        page = browse(result, tmp_path / name)
        assert page.evaluate("window.ran") is None
        assert HOSTILE in "".join(page.locator("td").all_inner_texts())


def test_check_shows_every_lesion_and_warns_against_sharing(browse, cohort, tmp_path):
    page = browse(lk.check(cohort, groups="site"), tmp_path)
    assert page.inner_text("body").startswith("Not for sharing.")
    drawn = "[...document.querySelectorAll('.thumbnails img')].filter(i => i.naturalWidth).length"
    assert page.evaluate(drawn) == 70


def test_the_report_names_no_patient_or_path(files, tmp_path):
    cohort = lk.load_cohort(*files, exclude=["P11"], where="id != 'P12'")
    result = lk.vlsm(cohort, score="errors", deficit="high", n_perm=99)
    text = (result.save(tmp_path) / "report.html").read_text("utf-8")
    text = re.sub(r"[\w+/]{200,}", "", text)  # pictures
    assert not re.search(r"P\d\d", text)
    assert files[0].parent.name not in text
    assert "Nichols TE, Holmes AP" in text


@pytest.mark.parametrize(
    "options",
    [
        {"score": "noise"},
        {"two_sided": True, "deficit": "low", "correction": "fdr"},
        {"test": "subtraction", "cutoff": 9, "correction": "cluster"},
        {
            "test": "fisher",
            "cutoff": 9,
            "p_values": "parametric",
            "correction": "rft",
            "volume_control": "none",
        },
    ],
    ids=str,
)
def test_other_runs_have_whole_reports(cohort, options, tmp_path):
    result = lk.vlsm(cohort, **{"score": "errors", "deficit": "high", "n_perm": 199} | options)
    text = (result.save(tmp_path) / "report.html").read_text("utf-8")
    assert "Corrections side by side" in text
    assert not re.search(r"\b(nan|None|inf)\b", re.sub(r"[\w+/]{200,}", "", text))
    assert ("larger lesions do better" in text) == (options.get("deficit") == "low")
    assert ("Parametric p-values trust" in text) == ("p_values" in options)


def test_maps_are_drawn_in_place_however_they_are_stored(synthetic):
    image = synthetic.image(synthetic.planted)
    volume = brain.upright(image)
    assert np.array_equal(volume, brain.upright(image.as_reoriented([[1, -1], [2, 1], [0, -1]])))
    drawn = template()[1].world(np.flatnonzero(volume.ravel(order="F"))).mean(axis=0)
    assert drawn == pytest.approx(
        synthetic.grid.world(np.flatnonzero(synthetic.planted)).mean(0), abs=0.51
    )


def test_the_template_is_nilearns():
    theirs, (ours, grid) = load_mni152_template(1), template()
    assert np.allclose(theirs.affine, grid.affine)
    assert np.allclose(theirs.get_fdata(), ours / ours.max(), atol=1e-6)


def test_every_citation_has_a_reference():
    source = " ".join(path.read_text("utf-8") for path in Path(lk.__file__).parent.rglob("*.py"))
    source = re.sub(r'"\s+f?"', "", source)
    cited = set(re.findall(r"[A-Z][\w-]+(?: et al\.| & \w+)?, (?:19|20)\d\d", source))
    assert cited <= set(REFERENCES)


def test_no_part_of_a_name_passes_for_a_kind_of_note(synthetic):
    rows = dict(zip(synthetic.table.id, synthetic.dense, strict=True))
    rows |= dict.fromkeys(["Doe; Jane", "Roe; Rick"], synthetic.planted)
    cohort = lk.load_cohort({name: synthetic.image(row) for name, row in rows.items()})
    (caution,) = lk.power(cohort, effect=1, n_perm=99).summary["cautions"][1:]
    assert caution.endswith("patients.tsv: identical mask (2).")
