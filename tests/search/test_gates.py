"""Gates with `slices: found`."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from evalflow.data import groups
from evalflow.errors import ConfigError, DataError
from evalflow.reports import render_all
from tests.helpers import findings
from tests.search.support import ONE, features, labelled, run, searched

NORTH = pl.col("region") == "n"
OLD = pl.col("age") >= 70
GATE = {"metric": "f1", "max_degradation": 0.05, "slices": "found"}


@pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
def test_each_of_the_overlapping_slices_is_judged_on_all_its_rows(mode):
    rows = labelled(features(), NORTH | OLD)
    result = run(rows, gates=[GATE | {"mode": mode}])
    verdicts = result.evaluations[0].gates
    assert [each.status for each in verdicts] == ["failed"] * 2
    for verdict in verdicts:
        own = rows.filter(pl.sql_expr(verdict.slice["(found)"]))
        assert verdict.rows == len(own)
        assert verdict.value == pytest.approx(f1_score(own["y"], own["old"]) - f1_score(own["y"], own["new"]))
    assert all("region = " in text for text in render_all(result, None).values())
    assert all(not each.slice for each in result.evaluations[0].metrics)


def test_many_mild_slices_do_not_hide_a_severe_one():
    store = np.arange(24_000) % 24
    store[:40] = 99
    rows = labelled(
        pl.DataFrame({"store": store.astype(str)}),
        (store < 11) | (store == 99),
        bad=np.where(store == 99, 1, 0.5),
        usual=0,
        of_old=0,
    )
    evaluation = searched(rows, gates=[{"metric": "accuracy", "max_degradation": 0.7, "slices": "found"}])
    assert [each.slice for each in evaluation.gates if each.status == "failed"] == [{"(found)": "store = '99'"}]
    assert "search_unfinished" in findings(evaluation)


def test_finding_none_passes_and_says_that_the_whole_is_not_judged():
    evaluation = searched(labelled(features(), pl.col("age") > 0, bad=0.3), gates=[GATE])
    assert (evaluation.status, evaluation.found) == ("passed", [])
    assert findings(evaluation)["found_only"].prominent


@pytest.mark.parametrize(("rows", "keys"), [(40, {}), (500, {"slices": ["region", "age"]})])
def test_a_search_that_could_try_nothing_fails_the_gate(rows, keys):
    (verdict,) = searched(labelled(features(rows), NORTH), gates=[GATE], **keys).gates
    assert verdict.status == "failed"
    assert verdict.message.startswith("The search could try no slice.")


def test_a_model_cannot_soften_a_found_slice_by_abstaining():
    is_blank = NORTH & pl.Series(np.arange(3000) % 4 == 0)
    rows = labelled(features(), NORTH).with_columns(pl.when(~is_blank).then("new"))
    with pytest.raises(DataError, match="In the gated slice region = 'n', a prediction is missing"):
        run(rows, gates=[GATE], max_missing={"prediction": 0.1})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": None, "gates": [GATE]}, "Add `search: all`"),
        ({"gates": [GATE | {"max_gap": 0.1}]}, "found slices overlap"),
        ({"gates": [GATE | {"against": "pinned"}]}, "Found slices differ"),
        ({"target": None, "metrics": ["selection_rate"]}, "and so a `target`"),
        ({"search": ["y"]}, "is the target"),
        ({"search": True}, "Expected `all` or a list of columns"),
    ],
)
def test_what_could_not_work_is_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        run(labelled(features(100), NORTH), **keys)


def test_a_found_slice_keeps_its_series_whole_though_it_has_as_many_runs_as_the_dataset_has_series(monkeypatch):
    """Two exports, each by store, and a slice of half the stores."""
    monkeypatch.setattr(groups, "PORTION_BYTES", 5_000)
    random = np.random.default_rng(0)
    store, day = np.divmod(np.arange(24 * 80), 80)
    y = random.normal(size=len(day)) * np.where(day < 40, 1, 5)
    error = random.normal(size=len(day)) * np.where(store % 2, 9, 1)
    kind = np.where(store % 2, "odd", "even")
    rows = pl.DataFrame({"store": store, "t": day, "y": y, "new": y + error, "kind": kind})
    keys = {"task": "forecast", "time": "t", "series": "store", "search": ["kind"], "baseline": None, **ONE}
    gate = {"metric": "mase(season=1)", "max": 1, "slices": "found"}
    evaluation = searched(rows.sort(pl.col("t") >= 40, "store", "t"), gates=[gate], **keys)
    by_store = abs(error).reshape(24, 80).mean(axis=1) / abs(np.diff(y.reshape(24, 80))).mean(axis=1)
    assert [each.value for each in evaluation.gates] == [pytest.approx(by_store[1::2].mean())]
