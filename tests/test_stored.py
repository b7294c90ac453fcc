"""What each released format holds must still open. The folders are from a synthetic cohort."""

from pathlib import Path

import numpy as np
from conftest import flat
from test_connectome import scan, series_of, stored_r

import lesionkit as lk

FIRST = Path(__file__).parent / "stored/format-1"


def test_a_result_opens_whole_and_serves_later_commands(synthetic, tmp_path):
    stored = lk.load_result(FIRST / "result")
    now = lk.vlsm(synthetic.cohort(rows=slice(24)), score="errors", deficit="high", n_perm=99)
    assert stored.maps.keys() == now.maps.keys()
    assert np.allclose(flat(stored.maps["stat"]), flat(now.maps["stat"]), atol=1e-4)
    assert list(stored.tables["patients"].id) == list(synthetic.table.id[:24])
    assert lk.compare([stored, now]).tables["comparison"].correlation[0] > 0.9999
    assert lk.paper(stored).summary["methods"].endswith("ran in lesionkit 0.1.0.")
    assert lk.load_result(stored.save(tmp_path)).summary["finding"] == stored.summary["finding"]


def test_a_model_predicts_as_it_did(synthetic):
    table = lk.predict_apply(FIRST / "model", synthetic.cohort()).tables["predictions"]
    assert np.allclose(table.predicted[24:27], [4.838145, 12.339964, 6.627721], atol=1e-4)


def test_a_connectome_keeps_its_correlations():
    assert np.allclose(stored_r(FIRST / "store", 1), np.corrcoef(series_of(scan(1, 40))), atol=1e-3)
