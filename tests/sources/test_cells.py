import math
from datetime import date, datetime
from decimal import Decimal

import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError


@pytest.fixture
def cells(read, saved):
    def read_cells(kind, written, **options):
        lines = "".join(f"{row}\t{cell}\n" for row, cell in enumerate(written))
        return read(saved("row\tx\n" + lines), {"x": kind}, **options)["x"]

    return read_cells


@pytest.mark.parametrize("kind", ["number", "auto"])
@pytest.mark.parametrize(
    ("written", "numbers"),
    [
        (["1,234.5", "1,234", "-12"], [1234.5, 1234, -12]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1\xa0234,5", "12 000"], [1234.5, 12000]),
        (["1'234.5"], [1234.5]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["12,34,567.5"], [1234567.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["12.3%", "7 %", "100%"], [0.123, 0.07, 1]),
        (["12,3%"], [0.123]),
        (["(3.5)", "3.5-", "−3.5", "+2"], [-3.5, -3.5, -3.5, 2]),
        (["$1,200.50", "-$3", "4 €"], [1200.5, -3, 4]),
        (["１２.５", "1e-3", "1E3"], [12.5, 0.001, 1000]),
        (["1", "", "NA", "n/a", "NULL", "inf", "-Infinity"], [1, None, None, None, None, math.inf, -math.inf]),
    ],
)
def test_numbers_as_people_write_them(cells, kind, written, numbers):
    assert cells(kind, written) == numbers


@pytest.mark.parametrize("cell", ["12 kg", "1.2.3", "1,23,4", "#DIV/0!", "-", "1 2", "%", "--1", "(-1)", "0x1F"])
@pytest.mark.parametrize("kind", ["number", "auto"])
def test_other_text_among_numbers_is_refused(cells, kind, cell):
    with pytest.raises(DataError, match=r"line 4, column 'x'.* is not a number"):
        cells(kind, ["0.5", "0.25", cell])


def test_an_ambiguous_comma_is_settled_by_the_decimal_key_or_by_the_other_columns(cells, read, saved):
    with pytest.raises(DataError, match=r"line 3, column 'x': '1,234' is ambiguous.*`decimal"):
        cells("number", ["12", "1,234"])
    assert cells("number", ["12", "1,234"], decimal=".") == [12, 1234]
    assert cells("number", ["12", "1,234"], decimal=",") == [12, 1.234]
    assert read(saved("x;p\n1,234;0,5\n"), {"x": "number"}) == {"x": [1.234]}
    assert read(saved("x;p\n1.234;0,5\n"), {"x": "number"}) == {"x": [1234]}
    assert read(saved('x,p\n"1,234",0.5\n'), {"x": "number"}) == {"x": [1234]}
    with pytest.raises(DataError, match="ambiguous"):
        read(saved("x;p\n1.234;2.500\n"), {"x": "number"})


def test_a_late_cell_settles_the_mark_of_the_whole_column(cells):
    assert cells("number", ["1.234"] * 2000 + ["1.234,5"])[-2:] == [1234, 1234.5]


def test_two_decimal_marks_in_one_column_are_refused(cells):
    with pytest.raises(DataError, match="'0,7' is not a number where the decimal mark is"):
        cells("number", ["0.5", "0.6", "0,7"])


@pytest.mark.parametrize(
    "written",
    [
        ["2026-01-31", "2026-02-01"],
        ["2026/1/31", "2026/2/1"],
        ["31/01/2026", "01/02/2026"],
        ["1/31/2026", "2/1/2026"],
        ["1/31/26", "2/1/26"],
        ["31.01.2026", "01.02.2026"],
        ["31 Jan 2026", "1 February 2026"],
        ["31-JAN-26", "01-FEB-26"],
        ["January 31st, 2026", "Sun, Feb 1, 2026"],
        ["2026-01-31 00:00:00", " 2026-02-01 "],
    ],
)
def test_dates_as_people_write_them(cells, written):
    assert cells("time", [*written, ""]) == [date(2026, 1, 31), date(2026, 2, 1), None]


@pytest.mark.parametrize(
    "cell",
    [
        "2026-01-31 13:05:00",
        "2026-01-31T13:05:00.000Z",
        "2026-01-31T14:05:00+01:00",
        "2026-01-31 07:35-0530",
        "1/31/2026 1:05 PM",
        "31.01.2026 13:05",
    ],
)
def test_times(cells, cell):
    assert cells("time", [cell]) == [datetime(2026, 1, 31, 13, 5)]


def test_ambiguous_dates_are_settled_by_date_format(cells):
    written = ["01/01/2026", "01/02/2026"]
    with pytest.raises(DataError, match=r"line 3.*'01/02/2026' is ambiguous.*`date_format`.*%d/%m/%Y.*%m/%d/%Y"):
        cells("time", written)
    assert cells("time", written, date_format="%m/%d/%Y")[1] == date(2026, 1, 2)
    assert cells("time", ["20260131"], date_format="%Y%m%d") == [date(2026, 1, 31)]
    with pytest.raises(DataError, match="does not fit `date_format"):
        cells("time", written, date_format="%d.%m.%Y")
    with pytest.raises((ConfigError, DataError), match="date_format"):
        cells("time", written, date_format="%Q")


def test_a_day_that_does_not_exist_is_refused(cells):
    with pytest.raises(DataError, match=r"line 3.*'2026-02-30' is not a date"):
        cells("time", ["2026-01-31", "2026-02-30"])


def test_time_may_be_a_number_or_a_month(cells):
    assert cells("time", ["1767225600000000001", "2"]) == [1767225600000000001, 2]
    assert cells("time", ["1871.25"]) == [1871.25]
    assert cells("time", ["2026-01", "2026-02"]) == [date(2026, 1, 1), date(2026, 2, 1)]


def test_vectors(cells):
    assert cells("vector", ["[0.1, 0.9]", "[0.2 0.8]", "{1,0}", ""]) == [[0.1, 0.9], [0.2, 0.8], [1, 0], None]
    assert cells("vector", ["0.1"]) == [0.1]
    for cell in ("[0.1, x]", "[0.1", "[0.1,,0.9]"):
        with pytest.raises(DataError, match="is not a list of numbers"):
            cells("vector", [cell])


def test_typed_columns_are_converted_as_text_would_be(read):
    frame = pl.DataFrame(
        {
            "text": ["1,200.5", None],
            "decimal": [Decimal("1.25"), Decimal("2.50")],
            "flag": [True, False],
            "small": pl.Series([3, 35], dtype=pl.UInt8),
            "day": ["31/01/2026", "01/02/2026"],
            "ones": [[1, 0], [0, 1]],
        }
    )
    kinds = dict.fromkeys(["text", "decimal", "flag", "small"], "number") | {"day": "time", "ones": "vector"}
    assert read(frame, kinds) == {
        "text": [1200.5, None],
        "decimal": [1.25, 2.5],
        "flag": [1, 0],
        "small": [3, 35],
        "day": [date(2026, 1, 31), date(2026, 2, 1)],
        "ones": [[1, 0], [0, 1]],
    }
    with pytest.raises(DataError, match=r"'ones' holds List.* needs numbers"):
        read(frame, {"ones": "number"})
    with pytest.raises(DataError, match=r"dataset 'scored', row 1, column 'day' \(and 1 more cell\)"):
        read(frame, {"day": "number"})


@pytest.mark.parametrize(
    ("written", "first_day"),
    [
        ("2004Q3", date(2004, 7, 1)),
        ("2004-Q4", date(2004, 10, 1)),
        ("2020-W01", date.fromisocalendar(2020, 1, 1)),
        ("2020-W53", date.fromisocalendar(2020, 53, 1)),
        ("2026-01-26/2026-02-01", date(2026, 1, 26)),
    ],
)
def test_a_period_is_read_as_its_first_day(read, saved, written, first_day):
    (found,) = read(saved(f"t,x\n{written},1\n"), {"t": "time"})["t"]
    assert found.timetuple()[:3] == first_day.timetuple()[:3]


def test_a_time_column_without_one_date_is_not_said_to_have_others(read, saved):
    with pytest.raises(DataError, match="'2004Q5' is not a date or a number"):
        read(saved("t,x\n2004Q5,1\nspring,2\n"), {"t": "time"})
