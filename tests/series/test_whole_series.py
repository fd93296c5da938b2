"""Series are measured a batch at a time. However the rows lie and however many series there are, none is cut."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa.stattools import acf

from evalflow.data import adjacent, groups, shuffling, slices
from evalflow.engine import ordered, series_states
from evalflow.errors import ConfigError, DataError
from evalflow.pipeline import slicing
from evalflow.tasks.series import diagnostics, each_series
from tests.helpers import evaluate, record, value
from tests.series.test_backtests import CALENDARS, backtest

MASE = "mase(season=7)"
SHARE = "white_noise_share(lags=5)"
METRICS = ["mae", MASE, "rmsse", "acf(lag=2)", "ljung_box_p(lags=5)", "constant_variance_p", "jarque_bera", SHARE]
FORECAST = {"task": "forecast", "target": "y", "time": "t", "series": "store", "models": {"a": "a", "b": "b"}}
FORECAST |= {"baseline": "a", "metrics": METRICS}
LAYOUTS = {
    "by series": lambda rows: rows,
    "by time": lambda rows: rows.sort("t", "store"),
    "shuffled": lambda rows: rows.sample(fraction=1, shuffle=True, seed=0),
    "one row astray": lambda rows: pl.concat([rows[1:], rows[:1]]),
}


def stores(count=24, gaps=0.1):
    """Of unequal lengths, levels and weights, with shocks that they share. Every third has gaps."""
    random, parts = np.random.default_rng(0), []
    shocks = random.normal(size=100)
    for store in range(count):
        days = np.arange(random.integers(5), random.integers(40, 100))
        days = days[random.random(len(days)) >= gaps * (store % 3 == 0)]
        y = 50 * store + random.normal(size=len(days)).cumsum()
        a, b = y + shocks[days] + random.normal(size=(2, len(days)))
        columns = {"store": f"store {store}", "t": np.datetime64("2024-01-01") + days, "y": y, "a": a, "b": b}
        parts.append(pl.DataFrame(columns | {"w": 1.0 + store % 4, "late": days > 25, "kind": store % 2}))
    return pl.concat(parts)


def numbers_of(found):
    records = [*found.metrics, *found.comparisons]
    traces = [trace for chart in found.figures for trace in chart.traces]
    numbers = [number for each in records for number in (each.value, each.low, each.high)]
    return np.array([*numbers, *(y for trace in traces for y in trace.y)], dtype=float)


def assert_same(found, expected):
    np.testing.assert_allclose(numbers_of(found), numbers_of(expected), rtol=1e-8, atol=1e-11)
    assert [each.undefined for each in found.metrics] == [each.undefined for each in expected.metrics]
    assert found.findings == expected.findings


@pytest.fixture
def in_portions(monkeypatch):
    """From its call on, rows come in small portions, of which most wait on disk. It gives their lengths."""

    def start():
        lengths = []
        of_series = ordered.Segments.of_series
        monkeypatch.setattr(groups, "PORTION_BYTES", 20_000)
        monkeypatch.setattr(shuffling, "MEMORY_BYTES", 30_000)
        monkeypatch.setattr(
            ordered.Segments, "of_series", lambda series, times: lengths.append(len(times)) or of_series(series, times)
        )
        return lengths

    return start


@pytest.mark.parametrize("layout", LAYOUTS)
def test_portions_give_what_all_rows_at_once_do(layout, in_portions):
    rows = LAYOUTS[layout](stores())
    evaluation = FORECAST | {"weight": "w", "slices": ["late", "kind"]}
    expected = evaluate(rows, **evaluation)
    lengths = in_portions()
    assert_same(evaluate(rows, **evaluation), expected)
    assert sum(lengths) == len(rows)  # one pass serves all metrics, models, slicings and charts
    assert max(lengths) < len(rows) / 2


def test_a_backtest_takes_one_pass_for_all_its_kinds_of_bucket(in_portions):
    names = ["days", "business days"] * 6
    rows = pl.concat(backtest(CALENDARS[name], range(9), range(1, 8), str(at), at) for at, name in enumerate(names))
    evaluation = {"task": "forecast", "time": "ds", "cutoff": "cutoff", "series": "unique_id", "models": {"m": "m"}}
    expected = evaluate(rows, **evaluation, slices=["horizon"])
    assert any(each.code == "short_backtest" for each in expected.findings)
    lengths = in_portions()
    assert_same(evaluate(rows, **evaluation, slices=["horizon"]), expected)
    assert sum(lengths) == len(rows) > max(lengths)


def test_ids_that_differ_in_leading_zeros_keep_their_own_calendars():
    rows = pl.concat(
        backtest(CALENDARS[calendar], range(20), [1, 2], name)
        for calendar, name in (("days", "7"), ("month starts", "007"))
    )
    found = evaluate(
        rows, task="forecast", time="ds", cutoff="cutoff", series="unique_id", models={"m": "m"}, slices=["horizon"]
    )
    assert [record(found, "mae", horizon=horizon).rows for horizon in "12"] == [40, 40]


def test_without_time_alternating_series_are_numbered_across_portions(in_portions):
    rows = stores(gaps=0).sort("t", "store").drop("t")
    evaluation = {"task": "series", "series": "store"}
    expected = evaluate(rows, **evaluation)
    in_portions()
    assert_same(evaluate(rows, **evaluation), expected)


def test_spellings_that_make_one_series_are_brought_together(in_portions):
    y = np.random.default_rng(0).normal(size=3000)
    rows = pl.DataFrame({"y": y, "t": range(3000), "open": np.repeat(["true", "false", "TRUE"], 1000)})
    in_portions()
    found = evaluate(rows, task="series", time="t", series="open", metrics=["durbin_watson"])
    own = np.r_[y[:1000], y[2000:]]
    assert value(found, "durbin_watson", open="true") == pytest.approx((np.diff(own) ** 2).sum() / (own**2).sum())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_repeated_time_is_found_in_any_portion(layout, in_portions):
    rows = stores(60)
    in_portions()
    with pytest.raises(DataError, match=r"repeated time within one 'store' in 2 rows: .*store=store 0"):
        evaluate(LAYOUTS[layout](pl.concat([rows, rows[3]])), **FORECAST)


def test_groups_as_long_as_a_batch_are_not_piled_up():
    frame = pl.LazyFrame({"key": np.repeat(np.arange(5), 100)})
    assert [len(each) for each in adjacent.portions(frame, ["key"], 800)] == [100] * 5


class TestManySeries:
    def test_more_than_can_be_slices_are_still_told_apart(self, monkeypatch, in_portions):
        rows = stores(gaps=0).sample(fraction=1, shuffle=True, seed=0)
        listed = evaluate(rows, **FORECAST)
        monkeypatch.setattr(slices, "MAX_SLICES", 10)
        in_portions()
        found = evaluate(rows, **FORECAST)

        each = [part.sort("t") for part in rows.partition_by("store")]
        ratios = [(one["y"] - one["a"]).abs().mean() / one["y"].diff(7).abs().mean() for one in each]
        passed = [acorr_ljungbox((one["y"] - one["a"]).to_numpy(), [5]).lb_pvalue.item() >= 0.05 for one in each]
        assert value(found, MASE, "a") == pytest.approx(np.mean(ratios))
        assert value(found, SHARE, "a") == pytest.approx(np.mean(passed))
        for metric in MASE, SHARE:
            assert record(found, metric, "b").high == pytest.approx(record(listed, metric, "b").high)
        assert not any(each.slice for each in found.metrics)
        assert "too_many_series" in [each.code for each in found.findings]

    @pytest.mark.parametrize(
        "asking", [{"slices": ["store"]}, {"gates": [{"metric": MASE, "max": 9, "slices": ["store"]}]}]
    )
    def test_so_many_cannot_be_asked_for(self, monkeypatch, asking):
        monkeypatch.setattr(slices, "MAX_SLICES", 10)
        with pytest.raises(ConfigError, match="more than 10 slices"):
            evaluate(stores(), **FORECAST | asking)

    def test_one_without_a_name_is_pointed_out_by_its_row(self, monkeypatch):
        monkeypatch.setattr(slices, "MAX_SLICES", 10)
        rows = stores(gaps=0)
        found = evaluate(pl.concat([rows, rows.head(2).with_columns(store=pl.lit("new"))]), **FORECAST)
        message = next(each.message for each in found.findings if each.code == "untestable_series")
        assert message.startswith("1 of 25 series") and f"{len(rows) + 1}" in message.replace(",", "")
        assert "fewer than 8 rows" in record(found, MASE, "a").undefined

    @pytest.mark.parametrize(
        ("asking", "has_interval"),
        [
            ({}, False),
            ({"keep_slices": "all"}, True),
            ({"slices": ["store"]}, True),
            ({"gates": [{"metric": MASE, "max": 9, "slices": {"store": "store 3"}}]}, True),
        ],
    )
    def test_thousands_have_intervals_only_if_asked_for(self, monkeypatch, asking, has_interval):
        monkeypatch.setattr(slicing, "MOST_UNLISTED", 10)
        found = evaluate(stores(), **FORECAST | {"metrics": [MASE]} | asking)
        assert (record(found, MASE, "a", store="store 3").low is not None) == has_interval
        assert record(found, MASE, "a").low is not None


def test_a_sample_of_many_times_is_the_same_in_any_portions(monkeypatch, in_portions):
    monkeypatch.setattr(series_states, "_MOST_TIMES", 30)
    monkeypatch.setattr(series_states, "_FEWEST_TIMES", 10)
    rows = stores()
    evaluation = FORECAST | {"slices": ["kind"]}
    expected = evaluate(rows, **evaluation)
    chart = next(each for each in expected.figures if each.title == "The series and its forecasts")
    means = dict(rows.group_by(pl.col("t").cast(pl.String)).agg(pl.mean("y")).rows())
    assert "picked at random" in chart.caption and 5 < len(chart.traces[0].x) <= 30
    assert chart.traces[0].y == pytest.approx([means[day] for day in chart.traces[0].x], rel=1e-3)
    in_portions()
    assert_same(evaluate(rows, **evaluation), expected)


def test_autocorrelations_of_many_series_are_drawn_from_a_sample(monkeypatch, in_portions):
    monkeypatch.setattr(each_series, "_MOST_CHARTED_SERIES", 2)
    rows = stores(gaps=0)
    in_portions()
    found = evaluate(rows, task="series", time="t", series="store", metrics=[SHARE])
    chart = next(each for each in found.figures if each.title == "Autocorrelation")
    bars = chart.traces[1].y
    of_each = [acf(one["y"], nlags=len(bars))[1:] for one in rows.partition_by("store")]
    assert "a random sample of the series" in chart.caption
    assert any(np.allclose(bars, (one + other) / 2, atol=1e-3) for one, other in product(of_each, of_each))


@pytest.mark.parametrize(("metric", "is_drawn"), [("mae", False), ("mase", True)])
def test_an_enormous_series_is_not_held_for_its_charts_alone(monkeypatch, in_portions, metric, is_drawn):
    monkeypatch.setattr(diagnostics, "_LONGEST_FOR_CHARTS", 50)
    lengths = in_portions()
    found = evaluate(stores(), **FORECAST | {"metrics": [metric]})
    assert ("Residuals over time" in [each.title for each in found.figures]) == bool(lengths) == is_drawn
