"""With thousands of slices, a result keeps what was asked for and sums up the rest."""

from datetime import date

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.exporters.mlflow_names import metrics_of
from evalflow.pipeline import keeping, slicing
from evalflow.reports import render_all
from evalflow.reports.terminal import render_terminal
from tests.helpers import findings

STORES = 300
DAYS = 12
PARTIAL = "keeps only some slices by store"
BY_STORE = {"metric": "mae", "slices": ["store"]}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(keeping, "MOST_UNLISTED", 100)
    monkeypatch.setattr(keeping, "MOST_LISTED", 200)


def sales(stores=STORES):
    rng = np.random.default_rng(0)
    y = rng.normal(50, 5, stores * DAYS)
    noise = rng.normal(0, 2, (2, len(y)))
    store = np.repeat(np.arange(stores), DAYS)
    day = np.tile(np.arange(DAYS), stores)
    return pl.DataFrame({"store": store, "day": day, "y": y, "old": y + noise[0], "new": y + noise[1]})


def run(rows=None, *, top=None, options=None, task="forecast", **keys):
    evaluation = {"task": task, "target": "y", "models": {"old": "old", "new": "new"}, "baseline": "old"}
    if task == "forecast":
        evaluation |= {"time": "day", "series": "store", "metrics": ["mae", "mase"]}
    config = {"name": "sales", "evaluations": {"e": {"dataset": "d", **evaluation, **keys}}, **(top or {})}
    return evalflow.run(config, data={"d": sales() if rows is None else rows}, **(options or {}))


def stores_of(records, metric, model="new"):
    return {int(each.slice["store"]) for each in records if each.slice and (each.metric, each.model) == (metric, model)}


def mase_by_store(rows, model):
    mase = (pl.col(model) - pl.col("y")).abs().mean() / pl.col("y").diff().abs().mean()
    return rows.group_by("store").agg(mase=mase).sort("store")["mase"].to_numpy()


def test_series_are_summed_up_and_their_extremes_kept():
    (evaluation,) = run().evaluations
    old, new = (mase_by_store(sales(), model) for model in ("old", "new"))
    _, of_new, of_difference = evaluation.summaries
    for summary, values, records in (
        (of_new, new, evaluation.metrics),
        (of_difference, new - old, evaluation.comparisons),
    ):
        figures = [summary.minimum, summary.p05, summary.p25, summary.median, summary.p75, summary.p95, summary.maximum]
        assert figures == pytest.approx(np.percentile(values, [0, 5, 25, 50, 75, 95, 100]))
        assert summary.mean == pytest.approx(values.mean())
        kept = stores_of(records, "mase")
        assert {*np.argsort(values)[:5], *np.argsort(values)[-20:]} <= kept
        assert (summary.slices, summary.kept, summary.undefined) == (STORES, len(kept), 0)
        assert len(kept) < STORES / 2
    assert (of_difference.baseline, of_difference.columns) == ("old", ["store"])
    assert (of_difference.better, of_difference.worse) == ((new < old).sum(), (new > old).sum())


def test_what_is_kept_is_what_the_full_result_has():
    keys = {"task": "regression", "slices": ["store"], "gates": [{**BY_STORE, "max": 2.3, "max_gap": 1}]}
    (short,) = run(**keys).evaluations
    (full,) = run(**keys, keep_slices="all").evaluations
    assert not full.summaries
    assert stores_of(full.metrics, "rmse") == set(range(STORES))
    assert short.gates == full.gates
    assert {*map(repr, short.metrics)} < {*map(repr, full.metrics)}
    assert {*map(repr, short.comparisons)} < {*map(repr, full.comparisons)}
    assert [each for each in short.findings if each.code != "slices_summarised"] == full.findings

    failed = {int(each.slice["store"]) for each in short.gates if each.slice and each.status == "failed"}
    assert stores_of(short.metrics, "mae") == stores_of(short.comparisons, "mae") == set(range(STORES))
    assert set() < failed < stores_of(short.metrics, "r2", "old") < set(range(STORES))


@pytest.mark.parametrize(
    ("stores", "keys"),
    [(100, {}), (200, {"task": "regression", "slices": ["store"]}), (STORES, {"slices": ["store"]})],
    ids=["few series", "a listed slicing", "listed slices and metrics"],
)
def test_nothing_is_left_out_of(stores, keys):
    (evaluation,) = run(sales(stores), **keys).evaluations
    assert not evaluation.summaries
    assert "slices_summarised" not in findings(evaluation)
    for metric in {each.metric for each in evaluation.metrics if each.slice}:
        assert stores_of(evaluation.metrics, metric) == set(range(stores))


def test_slices_that_the_config_names_are_kept():
    named = sorted(
        set(range(STORES)) - stores_of(run(task="regression", slices=["store"]).evaluations[0].metrics, "r2")
    )
    waiver = {"slice": {"store": str(named[1])}, "reason": "New", "until": "2099-01-01"}
    gates = [
        {"metric": "mae", "max": 99, "slices": {"store": str(named[0])}},
        {**BY_STORE, "max": 99, "waivers": [waiver]},
        {**BY_STORE, "max_gap": 99, "relative_to": str(named[2])},
    ]
    (evaluation,) = run(task="regression", gates=gates).evaluations
    kept = stores_of(evaluation.metrics, "r2")
    assert set(named[:3]) <= kept
    assert named[3] not in kept


def test_the_worst_regression_is_found_among_all_slices():
    # Others differ by far more, but by chance: one row of theirs is off.
    store = pl.col("store")
    worse = pl.col("old") + (pl.col("old") - pl.col("y")).sign() * (2 + pl.col("day") % 2 / 100)
    new = pl.when(store == 7).then(worse).when((store > 150) & (pl.col("day") == 3)).then(900).otherwise("new")
    rows = sales().with_columns(new=new)
    (short,), (full,) = (
        run(rows, task="regression", slices=["store"], keep_slices=each).evaluations for each in ("asked", "all")
    )
    assert "store=7 " in findings(short)["worst_regression"].message
    assert findings(short)["worst_regression"] == findings(full)["worst_regression"]
    assert 7 in stores_of(short.comparisons, "mae")


def test_undefined_slices_and_dropped_rows_are_counted():
    y = pl.when(pl.col("day") == DAYS - 1).then(None).when(pl.col("store") < 50).then(1.0).otherwise("y")
    (evaluation,) = run(sales().with_columns(y=y), max_missing={"target": 0.1}).evaluations
    assert {each.undefined for each in evaluation.summaries} == {50}
    assert any(each.undefined for each in evaluation.metrics if each.slice)
    whole, *by_store = evaluation.dropped
    assert whole.rows == STORES
    assert 20 <= len(by_store) < STORES


def test_the_reference_keeps_the_gated_metric_whole():
    keys = {"task": "regression", "target": "y", "models": {"new": "new"}, "dataset": "d", "reference": "r"}
    gates = [{**BY_STORE, "max_degradation": 1, "against": "reference"}]
    config = {"name": "sales", "evaluations": {"e": {**keys, "gates": gates}}}
    (evaluation,) = evalflow.run(config, data={"d": sales(), "r": sales().with_columns(new="old")}).evaluations
    assert stores_of(evaluation.reference_metrics, "mae") == set(range(STORES))
    assert set() < stores_of(evaluation.reference_metrics, "r2") <= stores_of(evaluation.metrics, "r2")
    assert len(stores_of(evaluation.metrics, "r2")) < STORES


def test_python_names_the_key_for_a_slice_that_was_left_out():
    result = evalflow.Result.from_json(run().to_json())
    kept = stores_of(result.evaluations[0].metrics, "mase")
    absent = f"store={min(set(range(STORES)) - kept)}"
    with pytest.warns(UserWarning, match=PARTIAL) as caught:
        metrics, comparisons = result.metrics, result.comparisons
    assert caught[0].filename == __file__
    for table in metrics, comparisons, metrics.filter(model="new"):
        with pytest.raises(evalflow.DataError, match="keep_slices: all"):
            table.filter(metric="mase", slice=absent)
    assert len(metrics.filter(metric="mase", model="new", slice=f"store={min(kept)}")) == 1
    assert len(metrics.filter(metric="mase", slice="overall")) == 2
    assert metrics.filter(metric="mae", slice=absent).is_empty()  # as it is not measured by series
    assert metrics.group_by("metric").len().height == 2
    assert result.summaries.select("columns", "slices").unique().rows() == [("store", STORES)]


@pytest.mark.filterwarnings(f"ignore:.*{PARTIAL}")
def test_a_kept_slice_is_found_after_other_steps():
    result = run()
    records = result.evaluations[0].metrics
    kept = stores_of(records, "mase", "old") & stores_of(records, "mase", "new")
    wanted = f"store={min(kept)}"
    of_new = result.metrics.filter(pl.col("model") == "new")
    assert of_new.filter(slice=wanted)["model"].to_list() == ["new"]
    assert result.metrics.head(3)[["slice"]].filter(slice=wanted).is_empty()
    with pytest.raises(evalflow.DataError, match="keep_slices: all"):
        of_new.filter(slice=f"store={min(set(range(STORES)) - stores_of(records, 'mase'))}")


def test_reports_count_all_slices():
    result = run()
    files = render_all(result)
    summary = result.evaluations[0].summaries[-1]
    for words in f"By store: {STORES} slices", f"20 of {STORES} slices", f"better in {summary.better}, worse in":
        assert words in files["report.html"]
    for text in files["report.html"], files["report.md"].replace("\\", ""), render_terminal(result):
        assert "keep_slices: all" in text


class TestAgainstTheHistory:
    @pytest.fixture
    def nightly(self, tmp_path):
        def on_day(day, rows=None, **keys):
            options = {"run_date": date(2030, 1, day), "new_baseline": day == 1}
            return run(rows, top={"history": str(tmp_path / "runs.sqlite")}, options=options, **keys)

        return on_day

    @pytest.fixture
    def ordinary(self):
        """A store that is no extreme."""
        return min(set(range(STORES)) - stores_of(run().evaluations[0].metrics, "mase"))

    @staticmethod
    def gate(**keys):
        return [{"metric": "mase", "slices": ["store"], "max_degradation": 0.01, "against": "pinned", **keys}]

    @pytest.mark.parametrize("is_gated_from_the_start", [True, False])
    def test_every_slice_is_compared(self, nightly, ordinary, is_gated_from_the_start):
        nightly(1, **({"gates": self.gate()} if is_gated_from_the_start else {"keep_slices": "all"}))
        rows = sales().with_columns(new=pl.col("new") + 30 * (pl.col("store") == ordinary))
        checks = nightly(2, rows, gates=self.gate()).gates
        assert checks.filter(status="failed")["slice"].to_list() == [f"store={ordinary}"]
        assert len(checks.filter(status="passed")) == STORES - 1

    @pytest.mark.parametrize("excuse", [{}, {"on_undefined": "skip"}, {"mode": "lenient"}, {"max_failed_share": 0.99}])
    def test_a_run_that_left_slices_out_cannot_serve(self, nightly, excuse):
        nightly(1)
        result = nightly(2, gates=self.gate(**excuse))
        assert result.status == "failed"
        assert set(result.gates["status"]) == {"failed"}
        assert all(words in result.gates["message"][0] for words in ("keep_slices: all", "--new-baseline"))

    def test_a_gate_on_one_slice_needs_only_that(self, nightly, ordinary):
        gates = self.gate(slices={"store": str(ordinary)}, on_undefined="skip")
        nightly(1)
        assert "kept only some" in nightly(2, gates=gates).gates["message"][0]
        assert nightly(1, gates=gates).evaluations[0].summaries
        assert nightly(2, gates=gates).gates["status"].to_list() == ["passed"]


def test_mlflow_gets_no_slices_that_were_picked_for_being_extreme():
    names = metrics_of(run())
    assert "e/new/mase" in names
    assert not any("store:" in name for name in names)


def test_series_without_intervals_are_said_to_be_untested(monkeypatch):
    assert "regression" not in findings(run().evaluations[0])["slices_summarised"].message
    monkeypatch.setattr(slicing, "MOST_UNLISTED", 100)
    assert "none was tested for a regression" in findings(run().evaluations[0])["slices_summarised"].message
