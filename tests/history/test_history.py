import json
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.cli import execute
from evalflow.config.loader import load
from evalflow.core.report_files import FILES
from evalflow.history import History, RunFacts
from evalflow.history.trends import MOST_DATES
from tests.project import CONFIG, GATE, project, write_data

TOP = "history: kept/history.sqlite\nvars: {region: eu}\n"
OTHER = "  other: {task: binary, target: y, models: {m: new}, metrics: [f1]}\n"


@pytest.fixture
def nightly(tmp_path):
    """Runs on a day of January 2030, with that many wrong rows. Each wrong row costs 0.025 of accuracy."""

    def run(day, wrong, *, against=None, **options):
        gate = f"{{metric: accuracy, max_degradation: 0.03, against: {against}}}" if against else GATE
        config = project(tmp_path, CONFIG + OTHER, top=TOP, gate=gate, wrong=wrong)
        return evalflow.run(config, run_date=date(2030, 1, day), **options)

    return run


@pytest.mark.parametrize("against", ["pinned", "last_passed"])
def test_a_lost_history_does_not_pass_quietly(nightly, against):
    for day in (1, 2):
        result = nightly(day, 0, against=against)
        assert result.status == "failed"
        assert "--new-baseline" in result.gates["message"][0]


@pytest.mark.parametrize(("against", "last"), [("pinned", "failed"), ("last_passed", "passed")])
def test_only_a_pinned_run_stops_a_slow_decline(nightly, against, last):
    statuses = [nightly(day, day, against=against, new_baseline=day == 1).status for day in (1, 2, 3)]
    assert statuses == ["passed", "passed", last]


@pytest.mark.parametrize("against", ["pinned", "last_passed"])
def test_failures_errors_and_other_runs_are_no_reference(nightly, against):
    nightly(1, 0, against=against, new_baseline=True)
    assert nightly(2, 9, against=against).status == "failed"
    nightly(3, 9, against=against, new_baseline=True, only="other")
    nightly(3, 9, against=against, new_baseline=True, vars={"region": "us"})
    with pytest.raises(evalflow.DataError):
        nightly(3, 9, against=against, new_baseline=True, data={"holdout": "absent.csv"})
    assert nightly(4, 9, against=against).gates["value"].to_list() == pytest.approx([9 / 40])
    nightly(5, 9, against=against, new_baseline=True)
    assert nightly(6, 9, against=against).status == "passed"


def test_a_backfill_is_neither_judged_by_the_future_nor_the_measure_of_it(nightly):
    nightly(1, 5, against="last_passed", new_baseline=True)
    nightly(9, 0, against="last_passed")
    assert nightly(5, 6, against="last_passed").gates["value"].to_list() == pytest.approx([1 / 40])
    assert nightly(10, 6, against="last_passed").gates["value"].to_list() == pytest.approx([6 / 40])


def test_last_passed_looks_no_further_back_than_a_new_baseline(nightly):
    nightly(1, 0)
    assert nightly(2, 20, new_baseline=True).status == "failed"
    assert "--new-baseline" in nightly(3, 0, against="last_passed").gates["message"][0]


def test_a_run_whose_reports_cannot_be_written_is_kept_as_an_error(nightly, tmp_path):
    with pytest.raises(evalflow.EvalflowError, match="Cannot write"):
        nightly(1, 0, against="pinned", new_baseline=True, output=tmp_path / "data.csv")
    assert [(run.status, run.pinned) for run in History(load(tmp_path / "churn.yaml")[0]).runs()] == [("error", False)]
    assert nightly(2, 0, against="pinned").status == "failed"


def test_trends_follow_the_run_date_and_show_its_latest_run(nightly):
    assert nightly(1, 1).evaluations[0].trends == []
    for day, wrong in [(3, 20), (3, 3), (9, 9), (2, 2)]:
        nightly(day, wrong)
    nightly(2, 30, vars={"region": "us"})
    result = nightly(4, 4)
    (chart,) = result.evaluations[0].trends
    champion, candidate = chart.traces
    assert candidate.x == ["2030-01-01", "2030-01-02", "2030-01-03", "2030-01-04"]
    assert (champion.y, candidate.y) == ([0.8] * 4, pytest.approx([39 / 40, 38 / 40, 37 / 40, 36 / 40]))
    assert all(low < y < high for low, y, high in zip(candidate.low, candidate.y, candidate.high, strict=True))
    assert [rule.value for rule in chart.rules] == [0.8]


def test_a_relative_bound_is_drawn_where_it_would_be_breached(nightly):
    for day in (1, 2, 3):
        result = nightly(day, day, against="last_passed", new_baseline=day == 1)
    assert result.evaluations[0].trends[0].traces[-1].y == pytest.approx([None, 39 / 40 - 0.03, 38 / 40 - 0.03])


def test_a_trend_is_a_window(nightly, tmp_path):
    result = nightly(1, 1)
    history = History(load(tmp_path / "churn.yaml")[0])
    for back in range(MOST_DATES + 5):
        result.provenance.run_date = str(date(2029, 12, 31) - timedelta(days=back))
        history.add(result, RunFacts(False, [], None))
    dates = nightly(2, 1).evaluations[0].trends[0].traces[0].x
    assert (len(dates), dates[-1]) == (MOST_DATES, "2030-01-02")


def test_the_command_lists_runs_and_values_and_renders_a_run_again(nightly, tmp_path, capsys):
    def history(*arguments):
        return execute(["history", str(tmp_path / "churn.yaml"), *arguments]), "".join(capsys.readouterr())

    nightly(1, 1)
    nightly(2, 10, output=tmp_path / "then")
    nightly(2, 2)
    lines = history()[1].splitlines()
    assert [line.split()[:2] + line.split()[4:5] for line in lines[1:]] == [
        ["3", "2030-01-02", "passed"],
        ["2", "2030-01-02", "failed"],
        ["1", "2030-01-01", "passed"],
    ]
    values = json.loads(history("--metric", "accuracy", "--json")[1])
    assert [each["value"] for each in values if each["model"] == "candidate"] == pytest.approx([0.95, 0.75, 0.975])
    assert "0.975" in history("--metric", "accuracy")[1]
    assert "holds no run" in history("--var", "region=us")[1]
    assert history("--run", "2", "-o", str(tmp_path / "again"))[0] == 0
    for name in FILES[1:]:
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / "then" / name).read_bytes()
    assert (history("--run", "4")[0], history("--metric", "acuracy")[0]) == (2, 2)


def test_a_config_error_is_recorded(tmp_path):
    with pytest.raises(evalflow.ConfigError):
        evalflow.run(project(tmp_path, top=TOP, gate="{metric: accuracy, min: 1, min: 0}"), run_date="2030-01-01")
    (run,) = History(load(project(tmp_path, top=TOP))[0]).runs()
    assert (run.status, run.run_date, "is repeated" in run.reason) == ("error", "2030-01-01", True)


def _execute(file, statement):
    with closing(sqlite3.connect(file)) as database:
        database.execute(statement)


def _from_a_newer_version(file):
    evalflow.run(file.with_name("churn.yaml"))
    _execute(file, "PRAGMA user_version = 2")


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (_from_a_newer_version, "format version 2"),
        (lambda file: _execute(file, "CREATE TABLE runs (id)"), "not an evalflow history"),
        (write_data, "not an evalflow history"),
        (lambda file: file.write_text("\n"), "not an evalflow history"),
    ],
)
def test_a_file_that_is_not_for_this_version_is_refused_untouched(tmp_path, make, words):
    config = project(tmp_path, top="history: history.sqlite")
    make(file := tmp_path / "history.sqlite")
    before = file.read_bytes(), sorted(tmp_path.iterdir())
    with pytest.raises(evalflow.EvalflowError, match=words):
        evalflow.run(config)
    assert (file.read_bytes(), sorted(tmp_path.iterdir())) == before


def test_a_slice_that_the_pinned_run_had_does_not_vanish_quietly(tmp_path):
    gate = "{metric: accuracy, max_degradation: 0.5, against: pinned, slices: all}"
    config = project(tmp_path, top=TOP, gate=gate)

    def vanished(**options):
        found = evalflow.run(config, **options).evaluations[0].findings
        return [each for each in found if each.code == "slices_vanished"]

    assert vanished(new_baseline=True) == vanished() == []
    data = tmp_path / "data.csv"
    data.write_text(data.read_text().replace(",us", ",eu"))
    (finding,) = vanished()
    assert finding.prominent
    assert "left in region=us, which the pinned run had" in finding.message


class TestSlicesThatTheEarlierRunLacks:
    """The model errs by about 1, but by about 9 in a store that is `broken`."""

    @pytest.fixture
    def run(self, tmp_path):
        def of_stores(stores, gate, *, broken=None, new_baseline=False, **keys):
            store = np.repeat(np.arange(stores), 40)
            error = np.random.default_rng(0).uniform(0.9, 1.1, len(store)) + 8 * (store == broken)
            rows = pl.DataFrame({"store": store, "y": store * 1.0, "p": store + error})
            gates = [{"metric": "mae", "max_degradation": 2, "against": "pinned"} | gate]
            evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "gates": gates, **keys}
            config = {"name": "sales", "history": str(tmp_path / "runs.sqlite"), "evaluations": {"e": evaluation}}
            return evalflow.run(config, data={"d": rows}, new_baseline=new_baseline)

        return of_stores

    @pytest.mark.parametrize("excuse", [{"mode": "lenient"}, {"on_undefined": "skip"}])
    def test_a_whole_slicing_is_not_skipped(self, run, excuse):
        run(10, {}, new_baseline=True)
        failed = run(10, {"slices": "all"} | excuse, broken=3, slices=["store"]).gates.filter(status="failed")
        assert len(failed) == 10
        assert all(words in failed["message"][0] for words in ("did not measure it by store", "--new-baseline"))

    @pytest.mark.parametrize("mode", ["point", "strict", "lenient"])
    @pytest.mark.parametrize(("broken", "status"), [(None, "skipped"), (10, "failed")])
    def test_a_new_one_must_still_meet_the_maximum(self, run, mode, broken, status):
        gate = {"slices": ["store"], "max": 3, "on_undefined": "skip", "mode": mode}
        run(10, gate, new_baseline=True)
        assert run(11, gate, broken=broken).gates["status"].to_list() == ["passed"] * 10 + [status]
