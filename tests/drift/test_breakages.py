"""What is broken fails its gates and is named. What is only stored another way is no drift."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.errors import ConfigError, DataError
from tests.drift.support import ANY_COLUMN, drift, in_share, trips, values_of
from tests.helpers import findings, value

ROWS = 1000
REFERENCE, TODAY = trips(3000, 0), trips(ROWS, 1)
DISTANCE, CARRIER = pl.col("distance"), pl.col("carrier")
OF_A_COLUMN = ["psi", "js_distance", "ks_distance", "wasserstein", "missing_share", "unseen_share"]


def spoiled(share, by, column=DISTANCE):
    return pl.when(~in_share(share, ROWS)).then(column).otherwise(by)


def saved(rows, path):
    (rows.write_csv if path.suffix == ".csv" else rows.write_parquet)(path)
    return path


@pytest.mark.parametrize(
    ("change", "sentence"),
    [
        (spoiled(0.3, None), "distance is missing in 30% of rows, against 0%."),
        (spoiled(0.3, np.nan), "distance is missing in 30% of rows, against 0%."),
        (spoiled(0.02, np.inf), "distance is infinite in 2% of rows."),
        (spoiled(0.05, 1e6), "distance is outside the reference's range ("),
        (pl.lit(None).alias("distance"), "distance is missing in 100% of rows, against 0%."),
        (pl.lit(None, pl.String).alias("distance"), "distance is missing in 100% of rows, against 0%."),
        (DISTANCE * 0, "distance is always 0, against"),
        (DISTANCE * 1.609, "a median of"),
        ((DISTANCE / 200).round() * 200, "distance"),
        (spoiled(0.02, pl.lit("ZZ"), CARRIER), "carrier has the new level 'ZZ' in 2% of rows."),
        (spoiled(0.3, pl.lit("WN"), CARRIER), "carrier is 'WN' in 3"),
    ],
)
def test_a_breakage_fails_and_the_gate_says_what_changed(change, sentence):
    result = drift(TODAY.with_columns(change), REFERENCE, gates=[ANY_COLUMN])
    (verdict,) = result.gates
    assert (verdict.status, sentence in verdict.message) == ("failed", True), verdict.message
    assert result.figures[0].rows[0][:2] == [change.meta.output_name(), "yes"]


@pytest.mark.parametrize(
    ("change", "suffix", "words"),
    [
        (lambda rows: rows.drop("distance"), ".parquet", "the column distance is absent"),
        (lambda rows: rows.rename({"distance": "miles"}), ".csv", "the column distance is absent"),
        (lambda rows: rows.cast({"distance": pl.String}), ".parquet", "it holds text, against numbers"),
        (lambda rows: rows.with_columns(pl.concat_list("distance")), ".parquet", "it holds lists"),
        (
            lambda rows: rows.with_columns(spoiled(0.001, pl.lit("n/a?"), DISTANCE.cast(pl.String))),
            ".csv",
            "text in place of a number in 1 row, first in",
        ),
    ],
)
def test_a_missing_column_or_a_changed_type_fails_every_gate_that_reads_it(change, suffix, words, tmp_path):
    gates = [{"metric": f"{each}(column=*)", "max": 1, "on_undefined": "skip"} for each in OF_A_COLUMN]
    gates += [ANY_COLUMN, {"metric": "drift_p(column=distance)", "min": 1e-9}]
    result = drift(saved(change(TODAY), tmp_path / f"today{suffix}"), REFERENCE, gates=gates)
    reading_it = [each for each in result.gates if "distance)" in each.metric or each.metric == "drift_p"]
    assert [(each.status, words in each.message) for each in reading_it] == [("failed", True)] * 8
    assert value(result, "psi(column=carrier)") < 0.02
    assert "n/a?" not in repr(result)


@pytest.mark.parametrize("part", ["stops", {"column": "stops", "bins": [3]}, {"column": "stops", "quantiles": 2}])
def test_a_missing_column_that_is_sliced_by_fails_the_gates_on_its_slices(part):
    gate = {"metric": "missing_share(column=distance)", "max": 0.1, "slices": "all", "on_undefined": "skip"}
    result = drift(TODAY.drop("stops"), REFERENCE, slices=[part], gates=[gate])
    assert [each.status for each in result.gates] == ["passed", "failed"]
    assert "the column stops, by which it is sliced, is absent" in result.gates[1].message


def test_levels_that_became_numbers_are_a_changed_type(tmp_path):
    coded = saved(TODAY.with_columns(CARRIER.rank("dense")), tmp_path / "today.csv")
    result = drift(coded, REFERENCE, gates=[{"metric": "missing_share(column=carrier)", "max": 0.1}])
    assert "it holds numbers, against text" in result.gates[0].message


def with_more_types(rows):
    position = pl.int_range(pl.len())
    return rows.with_columns(
        rate=(position % 4 + 1) / 10,
        paid=position % 3 == 0,
        zone=(position % 5 + 10).cast(pl.String),
        region=pl.when(position % 7 > 0).then(pl.when(position % 2 == 0).then(pl.lit("NA")).otherwise(pl.lit("EU"))),
    )


@pytest.mark.parametrize(
    ("types", "today_suffix", "reference_suffix"),
    [
        ({"stops": pl.Float64, "carrier": pl.Categorical, "rate": pl.Float32}, ".parquet", ".parquet"),
        ({"stops": pl.UInt8, "origin": pl.Enum(["JFK", "EWR"]), "paid": pl.Int8}, ".parquet", ".parquet"),
        ({}, ".csv", ".parquet"),
        ({}, ".parquet", ".csv"),
        ({"stops": pl.Float64}, ".csv", ".csv"),
    ],
)
def test_another_storage_is_no_drift(types, today_suffix, reference_suffix, tmp_path):
    rows = with_more_types(TODAY)
    today = saved(rows.cast(types), tmp_path / f"today{today_suffix}")
    result = drift(today, saved(rows, tmp_path / f"reference{reference_suffix}"))
    found = values_of(result)
    assert found.pop("missing_share(column=region)") == pytest.approx(0.143)
    assert {name: each for name, each in found.items() if each != name.startswith("drift_p")} == {}
    assert {"same_as_reference"} <= set(findings(result)) and "columns_left_out" not in findings(result)


def test_the_na_of_r_is_missing(tmp_path):
    rows = TODAY.with_columns(spoiled(0.2, None, CARRIER))
    rows.write_csv(tmp_path / "today.csv", null_value="NA")
    result = drift(tmp_path / "today.csv", rows)
    assert (value(result, "missing_share(column=carrier)"), value(result, "psi(column=carrier)")) == (0.2, 0)


def with_private_columns(rows, start):
    number = pl.int_range(start, start + len(rows), eager=True)
    return rows.with_columns(
        row=number,
        user_id=number % 400 + start,
        email=pl.format("secret{}@example.org", number),
        note=pl.format("please call secret {} about the late parcel", number % 50),
        day=pl.Series([date(2030, 1, 1) + timedelta(start // 100 + row % 3) for row in range(len(rows))]),
        w=1.0,
    )


def test_ids_and_free_text_are_left_out_and_named_and_never_shown(tmp_path):
    today, reference = with_private_columns(TODAY, 5000), with_private_columns(REFERENCE, 0)
    result = drift(today, saved(reference, tmp_path / "reference.csv"), weight="w", gates=[ANY_COLUMN])
    assert result.status == "passed"
    assert findings(result)["columns_left_out"].message == (
        "Left out of `all`: row, user_id (ids); email (ids or free text); note (free text); day (times); w (`weight`)."
    )
    leaked = today.with_columns(carrier=pl.col("email"))
    listed = drift(leaked, reference, columns=["email", "note", "day", "carrier"], gates=[ANY_COLUMN])
    assert "carrier has new levels in 100% of rows" in listed.gates[0].message
    assert (value(listed, "drift_p(column=email)"), value(listed, "drift_p(column=day)")) == (1, 1)
    assert "secret" not in repr(result) + repr(listed)


def test_a_column_that_only_a_metric_names_is_not_among_all():
    today, reference = with_private_columns(TODAY, 5000), with_private_columns(REFERENCE, 0)
    result = drift(today, reference, ignore=["stops"], metrics=["psi(column=*)", "missing_share(column=email)"])
    watched = [f"psi(column={each})" for each in ("distance", "carrier", "origin", "w")]
    assert list(values_of(result)) == [*watched, "missing_share(column=email)"]


def test_an_empty_file_does_not_pass(tmp_path):
    with pytest.raises(DataError, match="has no rows"):
        drift(saved(TODAY.clear(), tmp_path / "today.csv"), REFERENCE, gates=[ANY_COLUMN])


def test_a_damaged_number_in_the_reference_is_refused(tmp_path):
    damaged = TODAY.with_columns(spoiled(0.001, pl.lit("?"), DISTANCE.cast(pl.String)))
    with pytest.raises(DataError, match=r"In the reference, column 'distance' holds numbers, but text in 1 row"):
        drift(TODAY, saved(damaged, tmp_path / "reference.csv"))


@pytest.mark.parametrize(
    ("keys", "error", "words"),
    [
        ({"columns": ["distnce"]}, DataError, "Did you mean 'distance'"),
        ({"metrics": ["psi(column=distnce)"]}, DataError, "Did you mean 'distance'"),
        ({"ignore": ["distnce"]}, DataError, "neither dataset has"),
        ({"ignore": TODAY.columns}, DataError, "no column to compare"),
        ({"columns": []}, ConfigError, "names no column"),
        ({"metrics": ["ks_distance(column=carrier)"]}, ConfigError, "the column holds levels"),
        ({"columns": "carrier", "gates": [{"metric": "ks_distance(column=*)", "max": 1}]}, ConfigError, "none of"),
        ({"period": "1d"}, ConfigError, "Add `time`"),
        ({"target": "stops"}, ConfigError, "not for drift"),
        ({"gates": [ANY_COLUMN | {"mode": "strict"}]}, ConfigError, "Use `mode: point`"),
        ({"gates": [{"metric": "psi(column=*)", "against": "reference", "max_degradation": 1}]}, ConfigError, "min or"),
    ],
)
def test_refusals(keys, error, words):
    with pytest.raises(error, match=words):
        drift(TODAY, REFERENCE, **keys)


def test_a_reference_is_needed():
    with pytest.raises(ConfigError, match="needs `reference`"):
        evalflow.run({"name": "x", "evaluations": {"e": {"task": "drift"}}}, data={"today": TODAY})
