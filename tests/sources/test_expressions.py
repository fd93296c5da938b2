import polars as pl
import pytest

from evalflow.errors import ConfigError, DataError

PEOPLE = """id,age,zip,code,month,day,active,unit price,score
a,9,010,10,01,31/01/2026,TRUE,"1,200.5",0.5
b,31,10,20,02,01/02/2026,false,3,failed
c,100,020,30,11,15/02/2026,true,NaN,0.25
d,,,,,,,,
"""


@pytest.mark.parametrize(
    ("condition", "ids"),
    [
        ("age > 30", "bc"),
        ("Age > 30", "bc"),
        ("age >= '30'", "bc"),
        ("'30' < age", "bc"),
        ("age > '-0.5' AND age < '1e2'", "ab"),
        ("age BETWEEN '5' AND '50'", "ab"),
        ("age NOT BETWEEN 5 AND '50'", "c"),
        ("coalesce(age, 0) < '10'", "ad"),
        ("age > '10' AND id > '5' AND code = '20'", "b"),
        ("age > '10' AND code LIKE '3%'", "c"),
        ("age > '10' AND code IN ('10', '30')", "c"),
        ("age::text > '5'", "a"),
        ("age > avg(age) OVER ()", "c"),
        ("age > '5' AND age <> '31'", "ac"),
        ("day >= '15 Feb 2026'", "c"),
        ("zip > 2.5", "abc"),
        ("month > .5 AND month < 10.5", "ab"),
        ("zip < '03'", "ac"),
        ("zip BETWEEN '01' AND '03'", "ac"),
        ("EXTRACT(month FROM day) > '1'", "bc"),
        ("day > '2'", "a"),
        ("id > '0.5'", "abcd"),
        ("age IS NULL", "d"),
        ("zip = '010'", "a"),
        ("code = '10'", "a"),
        ("code IN ('10', '30')", "ac"),
        ("code IN (10, 30)", "ac"),
        ("zip IN (10)", "ab"),
        ("month > 1 AND code <> '30' AND age > 10", "b"),
        ("day >= '2026-02-01'", "bc"),
        ("day BETWEEN DATE '2026-01-01' AND DATE '2026-02-01'", "ab"),
        ("day LIKE '%/02/%'", "bc"),
        ("EXTRACT(month FROM day) = 1", "a"),
        ("active", "ac"),
        ("active = false", "b"),
        ('"unit price" > 1000', "a"),
        ("id <> 'x.y' -- a comment", "abcd"),
        ("true", "abcd"),
    ],
)
def test_filters_on_text(read, saved, condition, ids):
    assert read(saved(PEOPLE), {"id": "text"}, filter=condition)["id"] == list(ids)


def test_rows_that_the_filter_leaves_out_may_hold_anything(read, saved):
    assert read(saved(PEOPLE), {"score": "number"}, filter="active")["score"] == [0.5, 0.25]


def test_derived_columns_build_on_each_other_and_may_replace_their_input(read, saved):
    columns = {"age": "age / 2", "band": "CASE WHEN age > 10 THEN 'old' ELSE 'young' END", "key": "id || zip"}
    found = read(saved(PEOPLE), {"age": "number", "key": "text"}, columns=columns, filter="band = 'old'")
    assert found == {"age": [15.5, 50], "key": ["b10", "c020"]}


def test_expressions_on_typed_data(read):
    frame = pl.DataFrame({"n": [1.0, 2.0, float("nan")], "s": ["9", "10", "11"], "r": [{"k": 1}, {"k": 2}, {"k": 3}]})
    assert read(frame, {"s": "text"}, filter="n > 1")["s"] == ["10"]
    assert read(frame, {"s": "text"}, filter="n > '1'")["s"] == ["10"]
    assert read(frame, {"s": "text"}, filter="s > '5'")["s"] == ["9"]
    assert read(frame, {"s": "text"}, filter="s > 9.5")["s"] == ["10", "11"]
    assert read(frame, {"s": "text"}, filter="s > 9 AND r.k < 3")["s"] == ["10"]
    assert read(frame, {"t": "number"}, columns={"t": "r.k * 2"})["t"] == [2, 4, 6]


@pytest.mark.parametrize(
    ("condition", "error", "message"),
    [
        ("age >", ConfigError, "`filter` of dataset 'scored' is not a SQL expression"),
        ("id::int > 1", DataError, "line 2, column 'id'.*'a' is not a number"),
        ("trim(id)::int > 1", DataError, "Check the dataset's `filter`"),
        ("age > avg(age)", ConfigError, r"Put OVER \(\) after"),
        ("age > 'five'", ConfigError, "cannot be computed"),
        ("day >= '01/02/2026'", ConfigError, "'01/02/2026' is not clearly a date"),
        ("age", DataError, "line 2, column 'age'.*neither true nor false"),
        ("age + 1", ConfigError, "must be a condition"),
        ("agee > 1", DataError, "no column 'agee'. Did you mean 'age'"),
        ("score > 0", DataError, "line 3, column 'score': 'failed' is not a number"),
    ],
)
def test_faulty_filters(read, saved, condition, error, message):
    with pytest.raises(error, match=message):
        read(saved(PEOPLE), {"id": "text"}, filter=condition)


def test_a_column_may_be_named_user(read, saved):
    assert read(saved("user,x\n3,a\n10,b\n"), {"x": "text"}, filter="user > 5")["x"] == ["b"]
