"""Arithmetic, windows, times and missing values mean the same in every source."""

import uuid
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalflow.errors import ConfigError, DataError
from evalflow.sources import open_dataset
from evalflow.sources.dataset import Wanted
from evalflow.spec.sections import DatasetSpec
from tests.sources.tables import SOURCES, ask_sqlite, save


@pytest.fixture(params=SOURCES)
def read_table(request, read, tmp_path):
    def read_saved(table, kinds, **options):
        keys, frame = save(pl.DataFrame(table), request.param, tmp_path)
        return read(keys.pop("path", frame), kinds, **keys, **options)

    return read_saved


NUMBERS = pl.DataFrame(
    {
        "k": [1, 2, 3, 4, 5, 6],
        "age": [5, 11, 100, -128, 4, None],
        "u": [1, 70_000, 3, 4_000_000_000, 0, 9],
        "v": [2, 3, 70_000, 1, 0, 9],
        "pct": [70, 90, 10, 35, 57, 0],
        "p": [0.7, 0.1, 0.3, 0.07, 0.57, None],
        "g": ["a", "b", "a", "b", "a", "a"],
        "flag": [True, False, True, False, None, True],
    }
)
# Each with SQLite's spelling, where that differs.
FORMULAS = [
    "age * 12",
    "age * age * age",
    "-age",
    "abs(age)",
    "age + age - 1",
    "u - v",
    "u * 3 - v",
    "1.0 * v / pct",
    ("pct / 100", "pct / 100.0"),
    "pct / 100.0",
    "pct * 0.01",
    "p / 10",
    "1 - p",
    "p * 100",
    "CAST(u + 1 AS REAL) / 3",
    ("u::numeric / 7", "u / 7.0"),
    ("age // 7", "age / 7"),
    "age % 7",
    "u % v",
    ("pow(u, 3)", "1.0 * u * u * u"),
    ("pow(pct + 1, -1)", "1.0 / (pct + 1)"),
    "flag - 1",
    "flag * 200 + flag * 200",
    "CASE WHEN flag THEN 100 ELSE 200 END * 100000000",
    "CASE g WHEN 'a' THEN -1 ELSE 0.5 END / 3.0",
    "coalesce(age, 0.5) / 3.0",
    "coalesce(p, -1) + nullif(pct, 0)",
    "sum(age) OVER (PARTITION BY g)",
    "sum(pct) OVER (ORDER BY k ROWS BETWEEN 1 PRECEDING AND CURRENT ROW)",
    "pct - avg(pct) OVER ()",
    "1.0 * row_number() OVER (ORDER BY pct DESC) / count(*) OVER ()",
    "lag(pct) OVER (ORDER BY u) - pct",
    "length(g || pct) - 5",
]
CONDITIONS = [
    "age * 12 >= 60",
    "u - v > 0",
    ("pct / 100 <= 0.7", "pct / 100.0 <= 0.7"),
    ("pct / 100 = p", "pct / 100.0 = p"),
    "1.0 * u / v > 0.5",
    "NOT (1.0 * u / v > 0.5)",
    ("sqrt(age) > 2", "age > 4"),
    "p <= 0.7 AND p >= 0.1",
    "p > 0.3",
    "p IN (0.7, 0.1)",
    "p * 100 >= 70",
    "p BETWEEN 0.1 AND 0.57",
    "age < 200 AND u > -1",
    "age NOT IN (5, 300)",
    ("pct = '70'", "pct = 70"),
    ("pct IN ('70', '10')", "pct IN (70, 10)"),
    "pct LIKE '%7%'",
    "flag",
    "NOT flag OR age IS NULL",
    "flag = true",
    "flag = 0",
    "flag IS NOT TRUE",
]


def spellings(written):
    return (written, written) if isinstance(written, str) else written


def test_derived_columns_are_as_in_sqlite(read_table):
    columns = {f"c{at}": spellings(formula)[0] for at, formula in enumerate(FORMULAS)}
    found = read_table(NUMBERS, dict.fromkeys(columns, "number"), columns=columns)
    for column, formula in zip(columns, FORMULAS, strict=True):
        expected = [value for (value,) in ask_sqlite(NUMBERS, f"SELECT {spellings(formula)[1]} FROM t ORDER BY k")]
        # Digit for digit, but for the rounding of a power or a mean.
        is_rounded = "pow" in columns[column] or "avg" in columns[column]
        assert found[column] == (pytest.approx(expected, rel=1e-14) if is_rounded else expected), formula


def test_filters_are_as_in_sqlite(read_table):
    for condition in CONDITIONS:
        ours, sqlites = spellings(condition)
        expected = [k for (k,) in ask_sqlite(NUMBERS, f"SELECT k FROM t WHERE {sqlites}")]
        assert read_table(NUMBERS, {"k": "number"}, filter=ours)["k"] == expected, ours


def test_whole_numbers_keep_every_digit_past_64_bits(read_table):
    ids = [2**62 + 1, 2**62 + 3]
    columns = {"key": "id * 1000 + 7", "bucket": "id * 2654435761 % 100", "total": "sum(id) OVER ()"}
    found = read_table({"id": ids}, {"key": "text", "bucket": "text", "total": "number"}, columns=columns)
    assert found["key"] == [str(each * 1000 + 7) for each in ids]
    assert found["bucket"] == [each * 2654435761 % 100 for each in ids]
    assert found["total"] == [float(sum(ids))] * 2
    with pytest.raises(DataError, match="to `i128` failed"):
        read_table({"id": ids}, {"cube": "number"}, columns={"cube": "id * id * id"})


def test_decimals_are_divided_to_full_precision(read):
    frame = pl.DataFrame({"price": [Decimal("1.00"), Decimal("0.70")]})
    assert read(frame, {"x": "number"}, columns={"x": "price / 3"})["x"] == [1 / 3, 0.7 / 3]
    assert read(frame, {"price": "number"}, filter="price = 0.7")["price"] == [0.7]


def test_a_long_chain_of_conditions(read):
    condition = " OR ".join(f"pct = {each}" for each in range(60, 180))
    assert read(NUMBERS, {"k": "number"}, filter=condition)["k"] == [1, 2]


@pytest.mark.parametrize(
    "window",
    [
        "PERCENT_RANK() OVER (ORDER BY pct)",
        "ntile(2) OVER (ORDER BY pct)",
        "count(*) OVER (PARTITION BY flag)",
        "1.0 * pct / max(pct) OVER ()",
        "lag(pct) OVER (ORDER BY k)",
    ],
)
def test_a_window_sees_the_rows_that_pass_the_filter(read_table, window):
    columns = {"w": window, "twice": "2 * w", "is_a": "g = 'a'"}
    expected = ask_sqlite(NUMBERS, f"SELECT 2 * ({window}) FROM t WHERE g = 'a' ORDER BY k")
    found = read_table(NUMBERS, {"twice": "number"}, columns=columns, filter="is_a")
    assert found["twice"] == [value for (value,) in expected]


def test_a_window_that_the_filter_uses_sees_all_rows(read_table):
    columns = {"place": "rank() OVER (ORDER BY pct DESC)", "left_in": "count(*) OVER ()"}
    found = read_table(NUMBERS, {"place": "number", "left_in": "number"}, columns=columns, filter="place IN (2, 3)")
    assert found == {"place": [2, 3], "left_in": [2, 2]}


def test_a_column_that_the_filter_replaces_is_still_there_for_earlier_ones(read_table):
    found = read_table(NUMBERS, {"old": "number"}, columns={"old": "pct + 1", "pct": "pct / 100"}, filter="pct > 0.6")
    assert found["old"] == [71, 91]


@pytest.mark.parametrize("sql", ["score * 2", "score::double * 2", "CAST(trim(score) AS DOUBLE) * 2"])
def test_a_derived_column_ignores_the_cells_that_the_filter_leaves_out(read_table, sql):
    table = {"score": ["0.5", "failed", "0.25"]}
    assert read_table(table, {"x": "number"}, columns={"x": sql}, filter="score <> 'failed'")["x"] == [1, 0.5]


# Berlin's clocks go back from 03:00 to 02:00 on 25 October 2026.
INSTANTS = [
    datetime(2026, 9, 30, 22, 30),
    datetime(2026, 10, 25, 0, 45),
    datetime(2026, 10, 25, 1, 15),
    datetime(2026, 10, 31, 23, 30),
]
BERLIN_CLOCK = [
    datetime(2026, 10, 1, 0, 30),
    datetime(2026, 10, 25, 2, 45),
    datetime(2026, 10, 25, 2, 15),
    datetime(2026, 11, 1, 0, 30),
]
ZONED = pl.DataFrame({"k": [0, 1, 2, 3], "t": INSTANTS, "naive": BERLIN_CLOCK}).with_columns(
    t=pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin"),
    utc=pl.col("t").dt.replace_time_zone("UTC"),
)


@pytest.mark.parametrize("sql", ["t", "coalesce(t, t)", "t::timestamp + INTERVAL '0 days'"])
def test_the_clock_dates_a_row_and_the_instant_orders_it(read_table, sql):
    columns = {"a": sql, "b": "a"}
    assert read_table(ZONED, {"t": "clock", "b": "time"}, columns=columns) == {"t": BERLIN_CLOCK, "b": INSTANTS}
    found = read_table(ZONED, {"t": "time", "b": "clock"}, columns=columns)
    assert (pl.Series(found["t"]).dt.epoch() == pl.Series(INSTANTS).dt.epoch()).all()
    assert found["b"] == BERLIN_CLOCK


def test_timezone_moves_the_clock_of_times_that_have_a_zone(read_table):
    assert read_table(ZONED, {"t": "clock"}, timezone="UTC")["t"] == INSTANTS
    found = read_table(ZONED, {"utc": "clock", "naive": "clock"}, timezone="Europe/Berlin")
    assert found == {"utc": BERLIN_CLOCK, "naive": BERLIN_CLOCK}


@pytest.mark.parametrize(
    ("condition", "timezone", "rows"),
    [
        ("t >= '2026-11-01'", None, [3]),
        ("t >= '2026-11-01'", "UTC", []),
        ("utc >= DATE '2026-11-01'", "Europe/Berlin", [3]),
        ("t::date = '2026-10-01'", None, [0]),
        ("date(t) IN ('2026-10-01', '2026-11-01')", None, [0, 3]),
        ("EXTRACT(month FROM t) = 10", None, [0, 1, 2]),
        ("EXTRACT(epoch FROM t) = EXTRACT(epoch FROM utc)", None, [0, 1, 2, 3]),
        ("strftime(utc, '%H') = '00'", "Europe/Berlin", [0, 3]),
        ("t < '2026-10-25 02:30'", None, [0, 2]),
        ("t < '2026-10-25 02:00:00+01:00'", None, [0, 1]),
        ("t < '2026-10-25T01:00:00Z'", None, [0, 1]),
        ("t < '2026-10-25 01:00:00 UTC'", "Asia/Tokyo", [0, 1]),
        ("utc < TIMESTAMPTZ '2026-10-25 06:30:00+05:30'", None, [0, 1]),
        ("CAST(t AS TIMESTAMP) < '2026-10-25 10:00:00+09'::timestamptz", None, [0, 1]),
        ("t BETWEEN '2026-10-02' AND '2026-10-25 01:00:00Z'", None, [1]),
        ("t + INTERVAL '1 hour' < '2026-10-25 02:00:00Z'", None, [0, 1]),
        ("t - INTERVAL '1 month' >= '2026-10-01'", None, [3]),
        ("t::date + 1 = '2026-10-02'", None, [0]),
        ("t IN ('2026-10-25 01:15:00Z')", None, [2]),
        ("t = utc AND t = naive", None, [0, 1, 2, 3]),
        ("t - utc < INTERVAL '1 minute'", None, [0, 1, 2, 3]),
        ("naive >= '2026-11-01 08:00:00+09:00'", "Europe/Berlin", [3]),
        ("rank() OVER (ORDER BY t) = 2", None, [1]),
        ("t > now() - INTERVAL '36500 days'", None, [0, 1, 2, 3]),
    ],
)
def test_times_in_filters(read_table, condition, timezone, rows):
    assert read_table(ZONED, {"k": "number"}, filter=condition, timezone=timezone)["k"] == rows


def test_an_offset_cannot_be_compared_with_times_of_no_zone(read_table):
    with pytest.raises(ConfigError, match=r"has an offset from UTC.*Set `timezone`"):
        read_table(ZONED, {"k": "number"}, filter="naive >= '2026-11-01 08:00:00+09:00'")


def test_a_date_meets_a_time(read_table):
    table = {"k": [0, 1], "day": [date(2026, 1, 1), date(2026, 1, 2)]}
    assert read_table(table, {"k": "number"}, filter="day < '2026-01-01 12:00'")["k"] == [0]


@pytest.mark.parametrize(
    ("cell", "date_format"),
    [
        ("2026-02-01T00:30:00+05:30", None),
        ("2026-02-01 00:30:00.000+0530", None),
        ("2026-02-01 00:30 +05:30", None),
        ("1 Feb 2026 12:30 AM GMT+05:30", None),
        ("01/02/2026 00:30 +0530", "%d/%m/%Y %H:%M %z"),
        ("Sun Feb 01 00:30:00 +0530 2026", "%a %b %d %H:%M:%S %z %Y"),
        ("2026-02-01T00:30:00+05:30", "%d/%m/%Y"),
    ],
)
def test_offsets_as_they_are_written(read, saved, cell, date_format):
    path = saved(f"t,x\n{cell},1\n,2\n")
    assert read(path, {"t": "clock"}, date_format=date_format)["t"] == [datetime(2026, 2, 1, 0, 30), None]
    assert read(path, {"t": "time"}, date_format=date_format)["t"] == [datetime(2026, 1, 31, 19), None]


def test_seconds_since_1970_follow_the_timezone(read, saved):
    found = read(saved("t,x\n1767222000,1\n1767222060,1\n"), {"t": "clock"}, date_format="%s", timezone="Europe/Berlin")
    assert found["t"] == [datetime(2026, 1, 1), datetime(2026, 1, 1, 0, 1)]


def test_cells_with_and_without_offsets_need_the_timezone(read, saved):
    path = saved("t,x\n2026-01-01 09:30:00+09:00,1\n2026-01-01 10:00:00,2\n")
    with pytest.raises(DataError, match=r"line 3.*has no offset.*`timezone`"):
        read(path, {"t": "time"})
    found = read(path, {"t": "time"}, timezone="Asia/Tokyo")
    assert found["t"] == [datetime(2026, 1, 1, 0, 30), datetime(2026, 1, 1, 1)]


def test_a_pandas_frame_with_a_fixed_offset(tmp_path):
    frame = pd.DataFrame({"t": pd.to_datetime(["2026-02-01 00:30:00+05:30", None])})
    wanted = [Wanted("t", "clock"), Wanted("t", "time")]
    found = open_dataset("d", DatasetSpec(), wanted, scratch=tmp_path, frame=frame).frame.collect()
    assert found.drop("evalflow:row").rows() == [(datetime(2026, 2, 1, 0, 30), datetime(2026, 1, 31, 19)), (None, None)]


def test_missing_empties_labels_and_numbers(read_table):
    table = {"label": ["a", "?", "NA"], "x": ["1.5", ".", "NA"], "n": [-999, 3, 4], "f": [0.5, -999.0, -99.9]}
    kinds = {"label": "label", "x": "number", "n": "number", "f": "auto"}
    assert read_table(table, kinds, missing=["?", ".", "-999", "-99.9"]) == {
        "label": ["a", None, "NA"],
        "x": [1.5, None, None],
        "n": [None, 3, 4],
        "f": [0.5, None, None],
    }


@pytest.mark.parametrize(
    ("condition", "rows"),
    [("label IS NULL", [1]), ("label <> 'a'", [2]), ("x > 0", [0, 2]), ("n < 5", [1, 2]), ("coalesce(n, 9) = 9", [0])],
)
def test_missing_in_filters(read_table, condition, rows):
    table = {"k": [0, 1, 2], "label": ["a", "NA", "b"], "x": ["1.5", ".", "2"], "n": [-999, 3, 4]}
    assert read_table(table, {"k": "number"}, filter=condition, missing=["NA", ".", "-999"])["k"] == rows


def test_a_filter_finds_a_uuid_in_parquet(read, tmp_path):
    ids = [uuid.uuid5(uuid.NAMESPACE_OID, name) for name in "ab"]
    table = pa.table({"id": pa.array([each.bytes for each in ids], pa.uuid()), "k": [0, 1]})
    pq.write_table(table, tmp_path / "d.parquet")
    assert read(tmp_path / "d.parquet", {"k": "number"}, filter=f"id = '{ids[1]}'")["k"] == [1]


@pytest.mark.parametrize("frequency", ["Q", "M", "W", "W-MON", "W-SAT", "D", "h", "min", "s"])
def test_pandas_periods_in_parquet_are_dated_by_their_start(read, tmp_path, frequency):
    periods = pd.PeriodIndex(["1969-11-05", "2026-01-31 13:05:09"], freq=frequency)
    pd.DataFrame({"t": periods}).to_parquet(tmp_path / "d.parquet")
    starts = read(tmp_path / "d.parquet", {"t": "clock"})["t"]
    assert list(map(pd.Timestamp, starts)) == list(periods.start_time)
