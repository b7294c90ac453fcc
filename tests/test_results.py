"""The folder, from the command line and from Python."""

import json
import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from conftest import flat

import lesionkit as lk
from lesionkit import folder

MAPS = ["stat", "z", "effect", "effect_low", "effect_high", "logp", "logp_corrected"]
MAPS += ["thresholded", "mask", "overlap"]
FLAGS = ["--score", "errors", "--deficit", "high", "--n-perm", "199"]


@pytest.fixture(scope="module")
def result(cohort):
    return lk.vlsm(cohort, score="errors", deficit="high", n_perm=199)


def names(path):
    return {item.name for item in path.iterdir()}


def test_the_command_writes_what_the_library_returns(run, files, result, synthetic, tmp_path):
    status, text = run("vlsm", *files, *FLAGS, "--out", tmp_path)
    assert status == 0
    assert result.summary["finding"] in text
    tables = {"clusters.tsv", "regions.tsv", "patients.tsv"}
    assert names(tmp_path) == {f"{x}.nii.gz" for x in MAPS} | tables | {
        "summary.json",
        "report.html",
    }
    for name in MAPS:
        image = nib.load(tmp_path / f"{name}.nii.gz")
        assert image.get_data_dtype() == np.float32
        assert np.array_equal(flat(image), flat(result.maps[name]))
        for affine, code in (image.get_sform(coded=True), image.get_qform(coded=True)):
            assert code == 4
            assert np.allclose(affine, synthetic.grid.affine)
        if name != "overlap":
            assert not flat(image)[flat(result.maps["mask"]) == 0].any()
    assert nib.load(tmp_path / "stat.nii.gz").header.get_intent()[:2] == ("t test", (67,))
    assert np.array_equal(flat(result.maps["overlap"]), synthetic.dense.sum(axis=0))
    summary = json.loads((tmp_path / "summary.json").read_text("utf-8"))
    assert summary["n_significant"] == np.count_nonzero(flat(result.maps["thresholded"]))
    assert summary["settings"]["shuffle"] == "within-volume"
    assert len(summary["checksums"]) == 71
    assert all(summary["seconds"][step] > 0 for step in ("load", "analysis", "report"))


def test_a_saved_result_opens_whole(result, tmp_path):
    opened = lk.load_result(result.save(tmp_path, report=False))
    assert opened.summary == result.summary
    assert all(np.array_equal(flat(opened.maps[x]), flat(result.maps[x])) for x in MAPS)
    for name, table in result.tables.items():
        pd.testing.assert_frame_equal(
            opened.tables[name], table, check_dtype=False, check_index_type=False
        )


def test_patients_without_a_value_are_counted_and_listed(run, files, synthetic, tmp_path, caplog):
    table = synthetic.table.astype({"errors": object, "age": object})
    table.loc[3, "errors"], table.loc[5, "age"], table.loc[8, "id"] = "NA", "", "P99"
    table.to_csv(tmp_path / "scores.csv", index=False)
    flags = [*FLAGS, "--covariate", "age", "--no-report", "--out", tmp_path / "out"]
    assert run("vlsm", files[0], tmp_path / "scores.csv", *flags)[0] == 0
    patients = lk.load_result(tmp_path / "out").tables["patients"].set_index("id")
    assert patients.reason[~patients.included].to_dict() == {
        "P03": "no value for errors",
        "P05": "no value for age",
        "P08_lesion": "no row in the table",
        "P99": "no mask",
    }
    assert "Left out, no value for age: 1 patient (P05)" in caplog.text


def test_several_scores_get_a_folder_each(run, files, result, tmp_path):
    flags = [*FLAGS, "--score", "noise", "--no-report", "--quiet", "--out", tmp_path]
    assert run("vlsm", *files, *flags) == (0, "")
    assert np.array_equal(flat(nib.load(tmp_path / "errors/z.nii.gz")), flat(result.maps["z"]))
    assert lk.load_result(tmp_path / "noise").summary["n_significant"] == 0


def test_overwriting_is_asked_for_and_spares_other_files(result, tmp_path):
    result.save(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(lk.InputError, match="--overwrite"):
        result.save(tmp_path)
    lk.label(result).save(tmp_path, overwrite=True, report=False)
    assert names(tmp_path) == {"notes.txt", "clusters.tsv", "regions.tsv", "summary.json"}


@pytest.mark.parametrize("name", ["mask.nii.gz", "summary.json", "report.html"])
def test_a_file_that_is_not_ours_is_never_replaced(result, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(lk.InputError, match=name):
        result.save(tmp_path, overwrite=True)
    assert names(tmp_path) == {name}
    assert (tmp_path / name).read_text() == "{}"


def test_a_summary_cannot_list_files_outside_its_folder(result, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    path = result.save(tmp_path / "out", report=False) / "summary.json"
    path.write_text(json.dumps(result.summary | {"files": ["../thesis.txt"]}))
    with pytest.raises(lk.InputError, match="did not write"):
        result.save(tmp_path / "out", overwrite=True, report=False)
    assert (tmp_path / "thesis.txt").exists()


def stop_with(error):
    def stop(*arguments):
        raise error

    return stop


def test_an_interrupted_run_keeps_the_earlier_result(result, tmp_path, monkeypatch):
    before = names(lk.label(result).save(tmp_path, report=False))
    monkeypatch.setattr("lesionkit.result.render", stop_with(KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        result.save(tmp_path, overwrite=True)
    assert names(tmp_path) == before
    assert lk.load_result(tmp_path).summary["command"] == "label"


def test_a_run_cut_off_while_moving_files_looks_unfinished(result, tmp_path, monkeypatch):
    move = folder.Path.replace
    with monkeypatch.context() as patch:
        patch.setattr(
            folder.Path, "replace", lambda a, b: 1 / 0 if "mask" in a.name else move(a, b)
        )
        with pytest.raises(ZeroDivisionError):
            result.save(tmp_path, report=False)
    assert "stat.nii.gz" in names(tmp_path)
    with pytest.raises(lk.InputError, match="no finished result"):
        lk.load_result(tmp_path)
    assert lk.load_result(result.save(tmp_path, report=False)).maps.keys() == set(MAPS)


def test_a_fault_in_the_report_does_not_cost_the_maps(result, tmp_path, monkeypatch):
    monkeypatch.setattr("lesionkit.result.render", stop_with(MemoryError))
    with pytest.raises(MemoryError):
        result.save(tmp_path)
    assert lk.load_result(tmp_path).maps.keys() == set(MAPS)


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+49", "-x", "@A1", "'=quoted", "'plain", "007", "NA", "a\tb", ""]
    table = pd.DataFrame({"=id": texts, "value": -1.5})
    folder.write_table(table, tmp_path / "t.tsv")
    cells = pd.read_csv(tmp_path / "t.tsv", sep="\t", header=None, dtype=str, keep_default_na=False)
    assert not cells[0].str.match(r"[=+\-@]").any()
    assert set(cells[1][1:]) == {"-1.5"}
    assert folder.read_table(tmp_path / "t.tsv", ["=id"]).to_dict() == table.to_dict()


def test_demo_finds_its_region_and_prints_the_command_that_repeats_it(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, text = run("demo")
    assert status == 0
    demo = lk.load_result("lesionkit-demo")
    found, truth = flat(demo.maps["thresholded"]), flat(demo.maps["truth"]) > 0
    assert np.mean(found[truth] > 0) > 0.5
    assert "synthetic" in (tmp_path / "lesionkit-demo/report.html").read_text("utf-8")
    command = next(line for line in text.splitlines() if line.startswith("  lesionkit vlsm"))
    assert run(*command.split()[1:], "--no-report")[0] == 0
    assert np.array_equal(flat(nib.load("naming/thresholded.nii.gz")), found)


def test_help_imports_no_numerical_library():
    words = [sys.executable, "-X", "importtime", "-m", "lesionkit", "vlsm", "--help"]
    done = subprocess.run(words, capture_output=True, encoding="utf-8", check=True)
    assert "--min-overlap" in done.stdout
    assert " numpy\n" not in done.stderr
