"""Casts, guards, rounding and comparisons across types mean what they do in SQL, or are refused."""

import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import ROUND_HALF_UP, Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from evalflow.errors import ConfigError, DataError
from tests.sources.tables import SOURCES, save


@pytest.fixture(params=SOURCES)
def read_table(request, read, tmp_path):
    def read_saved(table, kinds, **options):
        keys, frame = save(pl.DataFrame(table).with_row_index("k"), request.param, tmp_path)
        return read(keys.pop("path", frame), kinds, **keys, **options)

    return read_saved


@pytest.fixture
def kept(read_table):
    """The positions of the rows that pass a filter."""
    return lambda table, condition, **options: read_table(table, {"k": "number"}, filter=condition, **options)["k"]


@pytest.fixture
def derived(read_table):
    def derive(table, sql, kind="number", **options):
        return read_table(table, {"x": kind}, columns={"x": sql}, **options)["x"]

    return derive


DAYS = {
    "day": [date(2013, 1, 31), date(2013, 2, 1)],
    "ymd": [20130131, 20130201],
    "ymd_text": ["20130131", "20130201"],
    "seconds": [1359590400, 1359676800],
    "ms": [1359590400000, 1359676800000],
}


@pytest.mark.parametrize(
    "condition",
    [
        "ms >= DATE '2013-02-01'",
        "TIMESTAMP '2013-02-01 00:00:00' <= ms",
        "ymd >= DATE '2013-02-04' - INTERVAL '3 days'",
        "ymd BETWEEN DATE '2013-02-01' AND DATE '2013-03-01'",
        "ymd NOT IN (DATE '2013-02-01')",
        "ymd >= '2013-02-01'",
        "ymd_text >= '2013-02-01'",
        "ymd_text >= DATE '2013-02-01'",
        "ymd > day",
        "ms > now()",
        "ms > CURRENT_DATE",
        "coalesce(ms, 0) >= '2013-02-01'::date",
        "ymd::date >= DATE '2013-02-01'",
        "date(ms) >= '2013-02-01'",
        "CAST(ms AS TIMESTAMP) >= '2013-02-01'",
    ],
)
def test_a_column_of_numbers_is_not_taken_for_times(kept, condition):
    with pytest.raises(ConfigError, match=r"holds numbers, but is used as a date.*date_format"):
        kept(DAYS, condition)


@pytest.mark.parametrize(
    ("condition", "remedy"),
    [
        ("day::date < 20130201", "in quotes"),
        ("ms / 1000 >= DATE '2013-02-01'", "in quotes"),
        ("day - DATE '2013-01-01' > 30", "INTERVAL '7 days'"),
        ("seconds > INTERVAL '1 day'", "INTERVAL '7 days'"),
    ],
)
def test_a_number_has_no_unit_of_time(kept, condition, remedy):
    with pytest.raises(ConfigError, match=remedy):
        kept(DAYS, condition)


@pytest.mark.parametrize(
    ("condition", "date_format"),
    [
        ("ymd >= DATE '2013-02-01'", "%Y%m%d"),
        ("ymd >= '2013-02-01'", "%Y%m%d"),
        ("ymd::date >= '2013-02-01'", "%Y%m%d"),
        ("ymd >= 20130201", "%Y%m%d"),
        ("seconds >= DATE '2013-02-01'", "%s"),
        ("seconds >= '2013-02-01'", "%s"),
        ("CAST(\"ms\" * 1000 AS TIMESTAMP) >= DATE '2013-02-01'", None),
        ("day - DATE '2013-01-01' > INTERVAL '30 days'", None),
        ("day - DATE '2013-01-31' > 0", None),
    ],
)
def test_the_remedies_for_numbers_as_times(kept, condition, date_format):
    assert kept(DAYS, condition, date_format=date_format) == [1]


WORDS = {"w": ["1", "2", "unknown", "4"], "day": ["2013-01-30", "2013-01-31", "never", "2013-02-01"]}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("CASE WHEN w = 'unknown' THEN 0 ELSE CAST(w AS INT) END", [1, 2, 0, 4]),
        ("CASE w WHEN 'unknown' THEN 0 ELSE w::int * 2 END", [2, 4, 0, 8]),
        ("CASE WHEN w <> 'unknown' THEN abs(trim(w)::int) END", [1, 2, None, 4]),
        ("CASE WHEN w = 'unknown' THEN 9 WHEN w::int > 1 THEN 1 ELSE 0 END", [0, 1, 9, 1]),
        ("CASE WHEN w = 'unknown' THEN 0 ELSE w * 2 END", [2, 4, 0, 8]),
        ("if(w = 'unknown', 0, w::double)", [1, 2, 0, 4]),
        ("TRY_CAST(w AS INT)", [1, 2, None, 4]),
        ("coalesce(TRY_CAST(w AS DOUBLE), -1)", [1, 2, -1, 4]),
        ("EXTRACT(day FROM TRY_CAST(day AS DATE))", [30, 31, None, 1]),
        ("CASE WHEN day <> 'never' THEN EXTRACT(day FROM day::date) END", [30, 31, None, 1]),
    ],
)
def test_a_guarded_cast(derived, sql, expected):
    assert derived(WORDS, sql) == expected
    assert derived(WORDS, sql, filter="k > 0") == expected[1:]


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("w <> 'unknown' AND CAST(w AS INT) > 1", [1, 3]),
        ("w <> 'unknown' AND trim(w)::int > 1", [1, 3]),
        ("w = 'unknown' OR w::int > 2", [2, 3]),
        ("k <> 2 AND (k = 0 OR w > 2)", [0, 3]),
        ("day <> 'never' AND day::date > '2013-01-30'", [1, 3]),
        ("day <> 'never' AND day > DATE '2013-01-30'", [1, 3]),
    ],
)
def test_a_guarded_condition(kept, condition, rows):
    assert kept(WORDS, condition) == rows


@pytest.mark.parametrize(
    "sql",
    [
        "w::int",
        "CASE WHEN w = '1' THEN 0 ELSE w::int END",
        "CASE WHEN w = '1' THEN 0 ELSE trim(w)::int END",
        "CASE WHEN w <> 'unknown' THEN avg(w::int) OVER () END",
    ],
)
def test_a_cell_that_no_guard_covers_is_refused(derived, sql):
    with pytest.raises(DataError, match="unknown") as refusal:
        derived(WORDS, sql)
    assert "evalflow:" not in str(refusal.value)


def test_guarded_cells_take_the_decimal_mark_of_their_whole_column(derived):
    table = {"w": ["0,5", "1.250", "unknown"]}
    assert derived(table, "CASE WHEN k = 1 THEN w::double END") == [None, 1250, None]


NEW_YORK = [datetime(2013, month, 1, 22, tzinfo=ZoneInfo("America/New_York")) for month in (1, 7)]
ZONED = {"t": pl.Series([each.astimezone(UTC) for each in NEW_YORK]).dt.convert_time_zone("America/New_York")}


@pytest.mark.parametrize(
    "sql", ["CAST(t AS BIGINT) / 1000000", "t::double / 1e6", "strftime(t, '%s')::bigint", "date_part('epoch', t)"]
)
def test_a_zoned_time_as_a_number_is_its_instant(derived, sql):
    assert derived(ZONED, sql) == [each.timestamp() for each in NEW_YORK]


@pytest.mark.parametrize("sql", ["EXTRACT(timezone FROM t)", "date_part('timezone', coalesce(t, t))"])
def test_the_offset_of_a_zoned_time(derived, sql):
    assert derived(ZONED, sql) == [each.utcoffset().total_seconds() for each in NEW_YORK]


def test_a_zoned_time_as_text(derived):
    def written(time_format, **options):
        return derived(ZONED, f"strftime(t, '{time_format}')", "text", **options)

    assert written("%d %H:%M %z %%z") == [each.strftime("%d %H:%M %z %%z") for each in NEW_YORK]
    assert written("%+") == [each.isoformat() for each in NEW_YORK]
    assert written("%H %Z", timezone="America/New_York") == ["22 EST", "22 EDT"]
    assert written("%:z", timezone="Asia/Kolkata") == ["+05:30", "+05:30"]
    assert [datetime.fromisoformat(each) for each in derived(ZONED, "t::text", "text")] == NEW_YORK


def test_a_zone_is_named_only_where_it_is_known(read, saved):
    columns = {"x": "strftime(t, '%Z')"}
    assert read(pl.DataFrame(ZONED), {"x": "text"}, columns=columns)["x"] == ["EST", "EDT"]
    with pytest.raises(ConfigError, match="Set `timezone`"):
        read(saved("t,y\n2013-01-01 22:00:00-05:00,1\n"), {"x": "text"}, columns=columns)
    with pytest.raises(ConfigError, match="times that have none"):
        read(saved("t,y\n2013-01-01 22:00:00,1\n"), {"x": "text"}, columns=columns)


@pytest.mark.parametrize(
    ("sql", "places"),
    [("round(v)", 0), ("round(v, 1)", 1), ("round(v * 1, 2)", 2), ("CAST(v AS DECIMAL(20, 1))", 1)],
)
def test_halves_are_rounded_away_from_zero(derived, sql, places):
    cells = ["0.5", "2.5", "-2.5", "0.25", "-0.125", "1.005", "0.285", "0.49999999999999994", "-0.2", "1e16"]
    expected = [float(Decimal(cell).quantize(Decimal(10) ** -places, ROUND_HALF_UP)) for cell in cells]
    assert derived({"v": [*map(float, cells), None]}, sql) == [*expected, None]


def test_rounding_constants_and_whole_numbers(derived):
    assert derived({"n": [1, 5]}, "round(n * 0.5) + round(2.5) + round(n)") == [5, 11]


@pytest.mark.parametrize(
    "condition",
    [
        "store <> '2'",
        "store NOT IN ('2')",
        "store = '2'",
        "'2.0' = store",
        "store IN ('1', '2.00')",
        "store IS NOT '2'",
        "CASE store WHEN '2' THEN 1 ELSE 0 END = 1",
    ],
)
def test_a_quoted_whole_number_finds_the_float_that_pandas_wrote(kept, condition):
    stores = [1.0, None, 2.0, 20.0]
    with closing(sqlite3.connect(":memory:")) as connection:
        pd.DataFrame({"store": stores}).to_sql("t", connection, index_label="k")
        expected = [k for (k,) in connection.execute(f"SELECT k FROM t WHERE {condition} ORDER BY k")]
    assert kept({"store": stores}, condition.replace("IS NOT", "IS DISTINCT FROM")) == expected


def test_a_quoted_number_that_text_spells_otherwise(read, saved):
    path = saved("k,v\n0,1.1\n1,1.10\n2,0.5\n3,9007199254740993\n")
    assert read(path, {"k": "number"}, filter="v = '1.10'")["k"] == [1]
    assert read(path, {"k": "number"}, filter="v = '9007199254740992'")["k"] == []
    assert read(path, {"k": "number"}, filter="v::text = '0.50'")["k"] == []
    with pytest.raises(DataError, match=r"line 4.*'0.5' equals '0.50' as a number, but not as text"):
        read(path, {"k": "number"}, filter="v <> '0.50'")


@pytest.mark.parametrize("sql", ["log(2, n)", "LOG(n, 2)"])
def test_log_is_ambiguous(derived, sql):
    with pytest.raises(ConfigError, match=r"ambiguous.*ln\(x\) / ln\(b\)"):
        derived({"n": [4]}, sql)


def test_a_random_sample_is_refused(derived):
    with pytest.raises(ConfigError, match=r"other values in every run.*id % 10 = 0"):
        derived({"n": [4]}, "RANDOM() < 0.1")


def test_an_index_that_pandas_keeps_in_the_metadata(read, tmp_path):
    for part, ids in enumerate([range(10, 13), range(8, 2, -2)]):
        pd.DataFrame({"y": [1, 2, 3]}, index=pd.RangeIndex(ids, name="id")).to_parquet(tmp_path / f"{part}.parquet")
    assert read(tmp_path, {"id": "text"})["id"] == [10, 11, 12, 8, 6, 4]
    assert read(tmp_path, {"y": "number"}, filter="ID IN (11, 4)")["y"] == [2, 3]
    with pytest.raises(DataError, match="has no column 'other'"):
        read(tmp_path, {"other": "text"})


def test_an_index_that_no_longer_fits_the_rows(read, tmp_path):
    path = tmp_path / "d.parquet"
    pd.DataFrame({"y": [1, 2, 3]}, index=pd.RangeIndex(3, name="id")).to_parquet(path)
    pq.write_table(pq.read_table(path).slice(1), path)
    with pytest.raises(DataError, match=r"'id' only as a pandas index.*reset_index"):
        read(path, {"id": "text"})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [("d.csv", "g,y\na,1\n"), ("d.csv", '"g","y"\r\n"a",1\r\n'), ("d.jsonl", '{"g": "a", "y": 1}\n')],
)
def test_files_with_byte_order_marks_joined_end_to_end(read, saved, encoding, name, text):
    path = saved(text.encode(encoding) * 2, name)
    assert read(path, {"g": "text", "y": "number"}) == {"g": ["a", "a"], "y": [1, 1]}


def test_a_version_is_not_a_date(kept):
    assert kept({"v": ["10.1", "10.2", "10.1.15"]}, "v = '10.1.15'") == [2]


def test_hours_can_be_added_to_a_date(kept, derived):
    assert kept(DAYS, "day < TIMESTAMP '2013-01-31 00:00:00' + INTERVAL '3 hours'") == [0]
    assert kept(DAYS, "day + INTERVAL '1 day 12 hours' > '2013-02-01 06:00'") == [0, 1]
    assert derived(DAYS, "day + INTERVAL '1 day'", "clock") == [date(2013, 2, 1), date(2013, 2, 2)]
