"""Data with a row for each id and model gives exactly what the wide table gives."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import evalflow
from evalflow.data import groups
from evalflow.errors import ConfigError, DataError
from evalflow.runner.run import Run
from tests.helpers import evaluate, value

IDS = 60
MODELS = ("a", "b", "c")


def make_long(seed=0):
    random = np.random.default_rng(seed)
    shared = pl.DataFrame(
        {
            "id": [f"r{each}" for each in range(IDS)],
            "y": random.integers(2, size=IDS),
            "kind": random.integers(3, size=IDS),
            "group": random.choice(["north", "south"], IDS),
            "w": random.integers(1, 4, IDS),
            "day": np.arange(IDS) // 2,
            "shop": np.arange(IDS) % 2,
        }
    )

    def outputs(model):
        shares = random.dirichlet(np.ones(3), IDS)
        columns = {"p": shares[:, 0], "low": shares[:, 0] - 0.4, "high": shares[:, 0] + 0.4, "vector": shares}
        by_class = {f"p_{each}": shares[:, each] for each in range(3)}
        return pl.DataFrame(columns | by_class).with_columns(model=pl.lit(model))

    return shared, {model: outputs(model) for model in MODELS}


SHARED, OUTPUTS = make_long()
LONG = pl.concat(SHARED.hstack(each) for each in OUTPUTS.values())
WIDE = SHARED.with_columns(
    column.alias(f"{model}.{column.name}") for model, each in OUTPUTS.items() for column in each.drop("model")
)
BINARY = {"task": "binary", "id": "id", "long": "model", "models": {"*": "p"}, "baseline": "a"}
# The keys, and the form of a model with `@` for its prefix in the wide table.
CASES = {
    "binary": ({"task": "binary", "id": "id", "weight": "w", "cluster": "day"}, {"score": "@p"}),
    "intervals": ({"task": "regression", "id": "id"}, {"prediction": "@p", "lower": "@low", "upper": "@high"}),
    "count": ({"task": "count", "id": ["day", "shop"], "frequency": "w"}, {"prediction": "@p"}),
    "pattern": ({"task": "multiclass", "id": "id", "target": "kind"}, {"probabilities": "@p_{class}"}),
    "list": ({"task": "multiclass", "id": "id", "target": "kind"}, {"probabilities": "@vector", "classes": [0, 1, 2]}),
    "multilabel": ({"task": "multilabel", "id": "id", "target": "kind"}, {"probabilities": "@p_{class}"}),
    "ranking": ({"task": "ranking", "query": "kind", "id": "id", "slices": []}, {"score": "@p"}),
    "quantiles": ({"task": "regression", "id": "id"}, {"quantiles": {0.1: "@low", 0.5: "@p", 0.9: "@high"}}),
    "forecast without id": ({"task": "forecast", "time": "day", "series": "shop"}, {"prediction": "@p"}),
}


def prefixed(form, prefix):
    if isinstance(form, dict):
        return {key: prefixed(each, prefix) for key, each in form.items()}
    return form.replace("@", prefix) if isinstance(form, str) else form


def numbers(result):
    return [asdict(each) for each in (*result.metrics, *result.comparisons, *result.gates, *result.figures)]


def wide_result(rows=WIDE, **keys):
    return evaluate(
        rows, **{"task": "binary", "id": "id", "models": {m: f"{m}.p" for m in MODELS}, "baseline": "a"} | keys
    )


@pytest.mark.parametrize("case", CASES)
def test_every_task_and_form_gives_the_wide_result(case):
    keys, form = CASES[case]
    keys = {"baseline": "a", "slices": ["group"]} | keys
    wide = evaluate(WIDE, **keys, models={model: prefixed(form, f"{model}.") for model in MODELS})
    long = evaluate(LONG, **keys, long="model", models={"*": prefixed(form, "")})
    assert (long.models, long.rows) == (list(MODELS), wide.rows)
    assert numbers(long) == numbers(wide)


def test_any_order_of_rows_in_many_portions(monkeypatch):
    monkeypatch.setattr(groups, "PORTION_BYTES", 2000)
    expected = [(each.value, each.low) for each in wide_result(metrics=["log_loss"]).metrics]
    for rows in LONG.sample(fraction=1, shuffle=True, seed=0), LONG.sort("id"):
        found = [(each.value, each.low) for each in evaluate(rows, **BINARY, metrics=["log_loss"]).metrics]
        assert np.array(found) == pytest.approx(np.array(expected), rel=1e-12)


def test_named_models_pick_their_rows_and_may_have_their_own_forms():
    models = {"c": {"score": "p", "threshold": 0.2}, "a": "p"}
    wide = wide_result(models={"c": {"score": "c.p", "threshold": 0.2}, "a": "a.p"})
    assert numbers(evaluate(LONG, **BINARY | {"models": models})) == numbers(wide)
    mixed = evaluate(LONG, **BINARY | {"models": {"*": "p", "c": models["c"]}})
    assert sorted(mixed.models) == list(MODELS)
    assert value(mixed, "recall", "c") == value(wide, "recall", "c")


def test_labels_a_model_and_a_fit_from_elsewhere():
    models = {"d": {"prediction": "c.p", "dataset": "wide"}, "line": {"fit": "ols", "features": ["w"]}}
    keys = {"task": "regression", "target": {"column": "y", "dataset": "wide"}, "id": "id", "others": {"wide": WIDE}}
    long = evaluate(LONG.drop("y"), **keys, long="model", models={"a": "p", **models})
    assert numbers(long) == numbers(evaluate(WIDE.drop("y"), **keys, models={"a": "a.p", **models}))


def config_of(path, dataset=None, **keys):
    evaluation = {"target": "y", "dataset": "d", **BINARY, **keys}
    return {"datasets": {"d": {"path": str(path), **(dataset or {})}}, "evaluations": {"e": evaluation}}


@pytest.fixture
def saved(tmp_path):
    def save(rows=LONG):
        rows.drop("vector").write_csv(path := tmp_path / "long.csv")
        return path

    return save


def test_a_filter_may_leave_out_far_more_rows_than_a_joined_dataset_has(tmp_path):
    rows = pl.DataFrame({"id": np.tile(np.arange(2000), 2), "model": np.repeat(["a", "b"], 2000), "p": 1.0})
    rows.write_parquet(path := tmp_path / "long.parquet")
    labels = pl.DataFrame({"id": range(20), "y": range(1, 21)}).reverse()
    config = config_of(path, {"filter": "id < 10"}, task="regression", target={"column": "y", "dataset": "labels"})
    (result,) = evalflow.run(config, data={"labels": labels}).evaluations
    assert value(result, "mae", "a") == pytest.approx(np.mean(range(10)))


def test_a_bad_value_is_found_on_its_own_row_where_one_models_name_begins_anothers(tmp_path):
    rows = pl.DataFrame({"id": [1, 2, 1, 2], "model": ["a/b", "a/b", "a", "a"], "p": [np.inf, 1, 2, 3], "y": 1.0})
    rows.write_csv(path := tmp_path / "long.csv")
    with pytest.raises(DataError, match=r"'a/b' is infinite in 1 row: .*line 2 "):
        evalflow.run(config_of(path, task="regression", models={"a/b": "p", "a": "p"}))


def test_a_filter_picks_models_and_rows_and_a_joined_model_may_have_the_rest(saved):
    models = {"*": "p", "d": {"score": "c.p", "dataset": "wide"}}
    config = config_of(saved(), {"filter": "model <> 'c' AND day >= 5"}, models=models, metrics=["brier"])
    (result,) = evalflow.run(config, data={"wide": WIDE}).evaluations
    kept = WIDE.filter(pl.col("day") >= 5)
    expected = {
        name: ((kept[f"{source}.p"] - kept["y"]) ** 2).mean() for name, source in zip("abd", "abc", strict=True)
    }
    assert {each.model: each.value for each in result.metrics} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("names", "baseline", "expected"),
    [([1, 2, 10], 2, ["2", "1", "10"]), ([1.0, 1.5, 2.0], "2.0", ["2.0", "1", "1.5"])],
)
def test_models_may_be_named_by_numbers(names, baseline, expected):
    rows = LONG.with_columns(pl.col("model").replace_strict(list(MODELS), names))
    result = evaluate(rows, **BINARY | {"baseline": baseline}, metrics=["brier"])
    assert result.models == expected
    assert value(result, "brier", expected[1]) == pytest.approx(((WIDE["a.p"] - WIDE["y"]) ** 2).mean())


def test_ids_that_a_model_lacks_fall_under_max_missing():
    rows = LONG.filter((pl.col("model") != "b") | (pl.col("day") != 3))
    with pytest.raises(DataError, match=r"model 'b' has no row for 2 ids of 60: r6, r7.*max_missing"):
        evaluate(rows, **BINARY)
    blank = WIDE.with_columns(pl.when(pl.col("day") != 3).then("b.p"))
    allowed = {"max_missing": {"prediction": "5%"}}
    assert numbers(evaluate(rows, **BINARY, **allowed)) == numbers(wide_result(blank, **allowed))


def changed(column, cell):
    """In the row of model b and id r2, which is line 64 of the file. That of model a is line 4."""
    return LONG.with_columns(
        pl.when(pl.int_range(pl.len()) == IDS + 2).then(pl.lit(cell)).otherwise(column).alias(column)
    )


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (changed("group", "west"), r"'group' must agree .* for r2 it is '.o..h' at .*line 4 and 'west' at .*line 64"),
        (changed("y", None), r"'y' must agree .* and empty at .*line 64"),
        (changed("model", "a"), r"r2 is repeated for the model 'a', at .*line 4 and at .*line 64"),
        (changed("model", None), r"'model' is empty in 1 row, first at .*line 64"),
        (changed("id", None), r"'id' is empty in 1 row, first at .*line 64"),
        (changed("p", np.inf), r"Column 'p' of the model 'b' is infinite in 1 row: .*line 64"),
        (changed("p", None), r"Column 'p' of the model 'b' has no value in 1 row: .*line 64"),
    ],
)
def test_bad_rows_are_refused_at_their_line(saved, rows, message):
    with pytest.raises(DataError, match=message):
        evalflow.run(config_of(saved(rows), slices=["group"]))


GATE = {"metric": "brier", "max": 1}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"baseline": "prod"}, "no row of the model 'prod'"),
        ({"gates": [GATE | {"models": ["bb"]}]}, "no row of the model 'bb'"),
        ({"models": {"a": "p", "z": "p"}}, "no row of the model 'z'"),
        ({"dataset_keys": {"filter": "model = 'a'"}, "gates": [GATE]}, "but the baseline 'a'"),
        ({"models": {"*": "prob"}}, "no column 'prob'"),
    ],
)
def test_names_are_checked_against_the_data_by_run_and_by_validate(saved, keys, message):
    keys = dict(keys)
    config = config_of(saved(), keys.pop("dataset_keys", None), **keys)
    with pytest.raises(DataError, match=message):
        evalflow.run(config)
    with pytest.raises(DataError, match=message):
        Run(source=config).validate(columns=True)
    assert Run(source=config).validate(columns=False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"id": []}, "Add `id`"),
        ({"id": ["id", "model"]}, "no part of it"),
        ({"slices": ["model"]}, "cannot slice too"),
        ({"long": None}, "Add `long: COLUMN`"),
        ({"models": {"*": {"score": "p", "dataset": "other"}}}, "takes no `dataset`"),
        ({"models": {"*": {"label": "p"}}, "gates": [{"metric": "roc_auc", "min": 0.5}]}, "needs scores"),
    ],
)
def test_configs_that_cannot_work_are_refused(keys, message):
    with pytest.raises(ConfigError, match=message):
        evaluate(LONG, **{key: each for key, each in (BINARY | keys).items() if each is not None})


def test_a_change_to_every_model_is_seen_against_an_earlier_run(saved, tmp_path):
    def status(threshold, **options):
        gates = [{"metric": "recall", "max_degradation": 1, "against": "pinned"}]
        config = config_of(saved(), models={"*": {"score": "p", "threshold": threshold}}, gates=gates)
        return evalflow.run(config | {"history": str(tmp_path / "history.sqlite")}, **options).status

    assert [status(0.5, new_baseline=True), status(0.5), status(0.1)] == ["passed", "passed", "failed"]
