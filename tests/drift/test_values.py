from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

from evalflow.tasks.drift import distances, levels, numbers, sorted_column
from evalflow.tasks.drift.tails import fisher_p, pearson_p
from tests.drift.support import by_hand, drift, in_share, trips, values_of
from tests.helpers import record, value

COLUMNS = ["distance", "stops", "carrier"]
REFERENCE = trips(1503, 0).with_columns(pl.when(~in_share(0.02, 1503)).then("distance"))
TODAY = trips(700, 1).with_columns(
    pl.when(~in_share(0.1, 700)).then(pl.col("distance") * 1.3),
    pl.col("stops") * 2 - 1,
    pl.col("carrier").replace({"WN": "ZZ", "UA": None}),
)


def assert_as_by_hand(found, today, reference):
    expected = {name: each for column in COLUMNS for name, each in by_hand(today, reference, column).items()}
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-10, abs=1e-13)


@pytest.fixture(params=["at once", "in pieces, on disk"])
def _pieces(request, monkeypatch):
    if request.param != "at once":
        monkeypatch.setattr(sorted_column, "_MOST_BATCH_ROWS", 300)
        monkeypatch.setattr(levels, "_BATCH_ROWS", 300)
        monkeypatch.setattr(distances, "_STRETCH_ROWS", 200)
        monkeypatch.setattr(numbers, "_SORT_MEMORY", 0)


@pytest.mark.usefixtures("_pieces")
def test_the_whole_and_each_slice_equal_scipy():
    result = drift(TODAY, REFERENCE, slices=["origin"])
    assert {each.model for each in result.metrics} == {None}
    assert_as_by_hand(values_of(result), TODAY, REFERENCE)
    for origin in ("EWR", "JFK"):
        assert_as_by_hand(
            values_of(result, origin=origin), TODAY.filter(origin=origin), REFERENCE.filter(origin=origin)
        )
    assert "ks_distance(column=carrier)" not in values_of(result)


@pytest.mark.usefixtures("_pieces")
@pytest.mark.parametrize(("key", "scale"), [("weight", 0.37), ("frequency", 1)])
def test_weighted_rows_equal_repeated_ones(key, scale):
    counts = [np.random.default_rng(2).integers(1, 5, len(each)) for each in (TODAY, REFERENCE)]
    weighted = [rows.with_columns(w=each * scale) for rows, each in zip((TODAY, REFERENCE), counts, strict=True)]
    repeated = [
        rows[np.repeat(np.arange(len(rows)), each)] for rows, each in zip((TODAY, REFERENCE), counts, strict=True)
    ]
    result = drift(*weighted, slices=["origin"], **{key: "w"})
    assert_as_by_hand(values_of(result), *repeated)
    assert_as_by_hand(values_of(result, origin="JFK"), *(each.filter(origin="JFK") for each in repeated))


def test_a_huge_frequency_is_so_many_rows():
    today, reference = ({"x": [1.0, 2.0], "n": counts} for counts in ([5_010_000, 4_990_000], [5_000_000, 5_000_000]))
    result = drift(today, reference, frequency="n")
    assert value(result, "ks_distance(column=x)") == pytest.approx(0.001)
    assert 1 < value(result, "drift_p") / stats.fisher_exact([today["n"], reference["n"]]).pvalue < 3


def test_a_slice_of_time_meets_the_whole_reference_and_a_new_slice_has_no_value():
    def dated(rows, first):
        return rows.with_columns(day=pl.Series([first + timedelta(row % 2) for row in range(len(rows))]))

    today = dated(TODAY, date(2030, 3, 1)).with_columns(pl.col("origin").replace({"EWR": "LGA"}))
    result = drift(today, dated(REFERENCE, date(2030, 1, 1)), slices=["day", ["day", "origin"]])
    of_the_day = today.filter(day=date(2030, 3, 2))
    assert_as_by_hand(values_of(result, day="2030-03-02"), of_the_day, REFERENCE)
    in_jfk = values_of(result, day="2030-03-02", origin="JFK")
    assert_as_by_hand(in_jfk, of_the_day.filter(origin="JFK"), REFERENCE.filter(origin="JFK"))
    assert "no rows in this slice" in record(result, "drift_p", day="2030-03-02", origin="LGA").undefined


@pytest.mark.parametrize(("common", "rare"), [(1, 0), (0, 1)])
def test_a_rare_value_beside_a_common_one_has_its_own_bin(common, rare):
    result = drift({"x": [common] * 50 + [rare] * 50}, {"x": [common] * 95 + [rare] * 5})
    assert value(result, "psi(column=x)") == pytest.approx(0.45 * np.log(0.95 / 0.5) + 0.45 * np.log(0.5 / 0.05))


def test_infinities_are_values_and_nan_is_missing():
    today = [np.inf, -np.inf, np.nan, None, 1.5, 2.5, 3.5, 9.5]
    result = drift({"x": today}, {"x": [1.0, 2.0, 4.0, -np.inf]})
    assert (value(result, "missing_share(column=x)"), value(result, "unseen_share(column=x)")) == (2 / 8, 2 / 8)
    expected = stats.ks_2samp([each for each in today if each and each == each], [1, 2, 4, -np.inf]).statistic
    assert value(result, "ks_distance(column=x)") == pytest.approx(expected)
    assert "infinite" in record(result, "wasserstein(column=x)").undefined


def test_more_new_levels_than_can_be_counted_are_all_unseen(monkeypatch):
    monkeypatch.setattr(levels, "MOST_LEVELS", 10)
    today = {"c": ["a"] * 40 + [None] * 10 + [f"id {index}" for index in range(50)]}
    result = drift(today, {"c": ["a", "b"] * 50})
    assert (value(result, "unseen_share(column=c)"), value(result, "missing_share(column=c)")) == (0.5, 0.1)


def test_a_p_value_is_no_smaller_than_the_exact_test_and_not_much_larger():
    result = drift({"c": ["a"] * 30 + ["b"] * 170}, {"c": ["a"] * 8 + ["b"] * 192})
    assert 1 <= value(result, "drift_p") / stats.fisher_exact([[30, 170], [8, 192]]).pvalue < 1.5


@pytest.mark.parametrize("p", [0.2, 1e-3, 1e-12])
@pytest.mark.parametrize("size", [2, 9, 60])
def test_the_bounds_on_tails_lie_just_above_scipy(p, size):
    most = 1.15 if p < 0.01 else 2
    assert p * 0.999999 <= pearson_p(stats.chi2.isf(p, size), size) < p * most
    drawn = stats.hypergeom(5000, 2000, 40 * size)
    hits = drawn.isf(p)
    found = fisher_p(*map(np.float64, (hits, 2000, 40 * size - hits, 3000)))
    assert drawn.sf(hits - 1) <= found < drawn.sf(hits - 1) * most
