"""Files that store one column in different types: equal values stay equal, and others apart."""

from datetime import date

import polars as pl
import pytest

import evalflow
from evalflow.errors import DataError

HUGE = 2**60


@pytest.fixture
def files(tmp_path):
    def write(*columns):
        for number, column in enumerate(columns):
            pl.DataFrame({"x": column}).with_columns(y=0.0, p=9.0).head(len(column)).write_parquet(
                tmp_path / f"{number}.parquet"
            )
        return tmp_path

    return write


def test_a_slice_is_not_split_by_the_width_of_its_floats(files):
    folder = files(pl.Series([0.2] * 30, dtype=pl.Float32), pl.Series([0.2] * 30, dtype=pl.Float64))
    evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "metrics": ["mae"], "slices": ["x"]}
    gate = {"metric": "mae", "max": 1, "slices": ["x"], "min_rows": 50}
    result = evalflow.run({"evaluations": {"e": evaluation | {"gates": [gate]}}}, data={"rows": folder})
    assert result.gates.select("status", "value").rows() == [("failed", 9)]


def test_narrow_floats_that_are_measured_keep_their_exact_value(read, files):
    folder = files(pl.Series([0.2], dtype=pl.Float32), pl.Series([0.2]))
    assert read(folder, {"x": "number"})["x"] == [13421773 / 2**26, 0.2]


@pytest.mark.parametrize("blanks", [[], [None], [float("nan")]])
@pytest.mark.parametrize("values", [[HUGE, HUGE + 1], ["a"], [date(2026, 1, 31)], [True]])
def test_a_file_without_values_does_not_decide_the_type(read, files, blanks, values):
    folder = files(pl.Series(blanks, dtype=pl.Float64), pl.Series(values))
    assert read(folder, {"x": "text"})["x"] == [None] * len(blanks) + values


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (["1"], [1.0], "String in .*0.parquet but Float64 in .*1.parquet. One value could be taken for two"),
        ([True], ["1"], "String in .*1.parquet but Boolean in .*0.parquet. One value could be taken for two"),
        ([HUGE, HUGE + 1], [1.0], "Int64 in .*0.parquet but Float64 in .*1.parquet. Floats cannot tell"),
        ([[1.0]], [{"a": 1.0}], r"List\(Float64\) in .*0.parquet but Struct.* in .*1.parquet"),
    ],
)
def test_types_that_leave_equality_in_doubt_are_refused(read, files, first, second, cause):
    with pytest.raises(DataError, match=f"Column 'x' is {cause}.*Save the files with the same types"):
        read(files(pl.Series(first), pl.Series(second)), {"x": "text"})


@pytest.mark.parametrize(("first", "kind"), [(["1"], "number"), ([1], "number"), ([1], "text")])
def test_numbers_that_are_in_no_doubt_are_read(read, files, first, kind):
    assert read(files(pl.Series(first), pl.Series([2.5])), {"x": kind})["x"] == [1, 2.5]
