"""Every kind of slice: which rows it holds, what it is called, and where it comes."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError, EvalflowError
from tests import helpers
from tests.helpers import value


def slices(evaluate, slicing, **columns):
    """Each slice's name with its rows' positions, told by the sum of errors that are powers of two."""
    size = len(next(iter(columns.values())))
    rows = {"y": [0] * size, "p": [2**index for index in range(size)], **columns}
    result = evaluate(rows, task="regression", models={"m": "p"}, metrics=["mae"], slices=[slicing])
    return [
        (*each.slice.values(), [index for index in range(size) if round(each.value * each.rows) >> index & 1])
        for each in result.metrics
        if each.slice
    ]


def test_rows_without_a_value_form_a_slice(evaluate):
    rows = {"y": [1, 1, 1], "p": [1, 1, 0], "g": ["a", "a", None]}
    result = evaluate(rows, task="binary", models={"m": "p"}, slices=["g"])
    found = [value(result, "accuracy", **where) for where in ({}, {"g": "a"}, {"g": None})]
    assert found == pytest.approx([2 / 3, 1, 0])


def test_text_stays_as_typed(evaluate):
    found = slices(evaluate, "g", g=["NA", "007", "7", "1.10", "null", "10"])
    assert found == [("1.10", [3]), ("007", [1]), ("7", [2]), ("10", [5]), ("NA", [0]), ("null", [4])]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["TRUE", "true", "False", None], [("false", [2]), ("true", [0, 1]), (None, [3])]),
        (["Yes", "No"], [("No", [1]), ("Yes", [0])]),
        (["NO", "no", "SE"], [("NO", [0]), ("SE", [2]), ("no", [1])]),
    ],
)
def test_letter_case_parts_slices_but_for_truth_values(evaluate, values, expected):
    assert slices(evaluate, "g", g=values) == expected


def test_crossed_columns_give_the_combinations_that_occur(evaluate):
    found = slices(evaluate, ["a", "b", "c"], a=["x", "x", "z", None, "x"], b=[2, 1, 1, None, 2], c=["k"] * 5)
    assert found == [("x", "1", "k", [1]), ("x", "2", "k", [0, 4]), ("z", "1", "k", [2]), (None, None, "k", [3])]


def test_bins_are_closed_on_the_left(evaluate):
    found = slices(evaluate, {"column": "age", "bins": [30, 50]}, age=[50, 29.9, 30, None, 49.9, float("nan")])
    assert found == [("<30", [1]), ("30..50", [2, 4]), (">=50", [0]), (None, [3, 5])]


def test_a_float32_on_an_edge_is_in_the_bin_above(evaluate):
    found = slices(evaluate, {"column": "x", "bins": [-0.5, 0.7]}, x=pl.Series([0.7, 0.0], dtype=pl.Float32))
    assert found == [("-0.5..0.7", [1]), (">=0.7", [0])]


def test_bins_can_be_crossed(evaluate):
    found = slices(evaluate, ["g", {"column": "x", "bins": [1]}], g=["a", "a", "b"], x=[0, 1, 2])
    assert found == [("a", "<1", [0]), ("a", ">=1", [1]), ("b", ">=1", [2])]


@pytest.mark.parametrize(
    ("every", "expected"),
    [
        ("1w", [("2024-01-22", [0]), ("2024-01-29", [1, 2]), (None, [3])]),
        ("1mo", [("2024-01-01", [0, 1]), ("2024-02-01", [2]), (None, [3])]),
        ("1y", [("2024-01-01", [0, 1, 2]), (None, [3])]),
    ],
)
def test_a_period_is_named_by_its_start(evaluate, every, expected):
    days = [date(2024, 1, 28), date(2024, 1, 29), date(2024, 2, 4), None]
    assert slices(evaluate, {"column": "day", "every": every}, day=days) == expected


def test_a_period_shorter_than_a_day_has_its_time(evaluate):
    times = [datetime(2024, 1, 1, 0, 14), datetime(2024, 1, 1, 0, 15)]
    found = slices(evaluate, {"column": "at", "every": "15min"}, at=times)
    assert found == [("2024-01-01T00:00:00", [0]), ("2024-01-01T00:15:00", [1])]


def test_days_are_those_of_the_column_s_time_zone():
    times = pl.Series([datetime(2024, 3, 31, 0, 30), datetime(2024, 3, 31, 23, 30), datetime(2024, 4, 1, 0, 30)])
    found = slices(helpers.evaluate, {"column": "at", "every": "1d"}, at=times.dt.replace_time_zone("Europe/Berlin"))
    assert found == [("2024-03-31", [0, 1]), ("2024-04-01", [2])]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (pl.Series([False, True]), ["false", "true"]),
        (pl.Series([9, 10], dtype=pl.UInt8), ["9", "10"]),
        (pl.Series([1.0, 2.5]), ["1", "2.5"]),
        (pl.Series([0.1, 0.7], dtype=pl.Float32), ["0.1", "0.7"]),
        (pl.Series([Decimal("1.00"), Decimal("1.50")]), ["1", "1.5"]),
        (pl.Series(["a", "b"], dtype=pl.Categorical), ["a", "b"]),
        (pl.Series(["low", "high"], dtype=pl.Enum(["low", "mid", "high"])), ["low", "high"]),
        (pl.Series([date(2024, 1, 1), date(2024, 1, 2)]), ["2024-01-01", "2024-01-02"]),
        (pl.Series([time(8), time(9)]), ["08:00:00", "09:00:00"]),
        (pl.Series([timedelta(hours=1), timedelta(hours=2)]), ["1:00:00", "2:00:00"]),
        (pl.Series([1.0, float("nan")]), ["1", None]),
    ],
    ids=lambda each: str(getattr(each, "dtype", "")),
)
def test_values_of_any_type_name_slices(values, names):
    assert slices(helpers.evaluate, "g", g=values.reverse()) == [(names[0], [1]), (names[1], [0])]


def test_zero_has_no_sign():
    assert slices(helpers.evaluate, "g", g=[-0.0, 0.0, 1.0]) == [("0", [0, 1]), ("1", [2])]


@pytest.mark.parametrize("slicing", ["g", {"column": "g", "bins": [1]}], ids=str)
def test_a_column_of_nulls_is_one_slice(evaluate, slicing):
    assert slices(evaluate, slicing, g=[None, None]) == [(None, [0, 1])]


def test_the_target_and_the_score_can_be_sliced_by(evaluate):
    rows = {"y": [1, 1, 0, 0], "p": [0.9, 0.4, 0.2, 0.1]}
    result = evaluate(rows, task="binary", models={"m": "p"}, slices=["y", {"column": "p", "bins": [0.3]}])
    assert [value(result, "accuracy", **where) for where in ({"y": "0"}, {"y": "1"}, {"p": ">=0.3"})] == [1, 0.5, 0.5]


@pytest.mark.parametrize(
    ("slicing", "values", "message"),
    [
        ("g", [[1], [2]], "List"),
        ({"column": "g", "every": "1d"}, [1, 2], "`bins`"),
        ({"column": "g", "every": "1d"}, ["north", "south"], "north"),
        ({"column": "g", "bins": [1]}, ["north", "south"], "north"),
        ("gg", [1, 2], "Did you mean 'g'"),
    ],
)
def test_a_column_that_cannot_be_cut_so_is_refused(slicing, values, message):
    with pytest.raises(DataError, match=message):
        slices(helpers.evaluate, slicing, g=values)


def test_1m_is_ambiguous():
    with pytest.raises(ConfigError, match="1mo"):
        slices(helpers.evaluate, {"column": "g", "every": "1m"}, g=[date(2024, 1, 1)])


def test_a_million_slices_are_refused():
    numbers = np.arange(1_000_000)
    with pytest.raises(EvalflowError, match="'id' gives more than 50,000 slices"):
        helpers.evaluate(
            {"y": numbers, "p": numbers, "id": numbers}, task="regression", models={"m": "p"}, slices=["id"]
        )


def test_thousands_of_slices_each_get_their_own_rows():
    store = np.arange(9000) // 3
    rows = {"y": np.zeros(9000), "p": store, "store": store}
    result = helpers.evaluate(rows, task="regression", models={"m": "p"}, metrics=["mae"], slices=["store"])
    assert {each.slice["store"]: each.value for each in result.metrics[1:]} == {str(each): each for each in range(3000)}


def test_bins_on_a_series_column_do_not_join_its_series(evaluate):
    rows = {"y": [1, 2, 4, 3, 5, 1, 2, 8], "horizon": [1] * 4 + [2] * 4}
    slicing = {"column": "horizon", "bins": [7]}
    result = evaluate(rows, task="series", series="horizon", slices=[slicing], metrics=["acf(lag=1)"])
    found = [value(result, "acf(lag=1)", horizon=each) for each in ("1", "2", "<7")]
    assert found == [pytest.approx(0.75 / 5), pytest.approx(-5 / 30), None]


def test_a_date_beyond_the_calendar_is_refused(tmp_path):
    days = pl.Series([0, 5_000_000], dtype=pl.Int32).cast(pl.Date)
    pl.DataFrame({"y": [1, 2], "p": [1, 2], "day": days}).write_parquet(path := tmp_path / "rows.parquet")
    with pytest.raises(DataError, match="'day' has a date outside the years 1 to 9999"):
        helpers.evaluate(path, task="regression", models={"m": "p"}, slices=[{"column": "day", "every": "1y"}])
