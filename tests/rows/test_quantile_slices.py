import numpy as np
import polars as pl
import pytest
from scipy import stats

import evalflow
from evalflow.errors import ConfigError, DataError
from tests.diagnostics.reading import figure
from tests.helpers import evaluate, value, verdicts

DECILES = {"column": "x", "quantiles": 10}


def regression(x, *, more=None, **keys):
    rows = {"x": x, "y": np.zeros(len(x)), "p": np.arange(len(x), dtype=float), **(more or {})}
    settings = {"slices": [DECILES], "metrics": ["mae"], "intervals": False} | keys
    return evaluate(rows, task="regression", models={"m": "p"}, **settings)


def sizes(found):
    return {each.slice["x"]: each.rows for each in found.metrics if each.slice}


VALUES = {
    "both signs": lambda random: random.normal(size=3000),
    "long tails": lambda random: random.standard_cauchy(3001) ** 5,
    "last bits": lambda random: 1 + random.permutation(2999) * 2.0**-52,
    "float32": lambda random: random.random(3000).astype(np.float32),
    "ties and both zeros": lambda random: random.normal(0, 4, 3000).round(),
    "integers": lambda random: random.integers(300, 850, 3000),
}


@pytest.mark.parametrize("kind", VALUES)
def test_a_row_goes_to_the_decile_of_its_mid_rank(kind):
    x = VALUES[kind](np.random.default_rng(0))
    decile = ((2 * stats.rankdata(x) - 1) * 10 // (2 * len(x))).astype(int)
    found = regression(x)
    assert [each.value for each in found.metrics if each.slice] == pytest.approx(
        [np.flatnonzero(decile == each).mean() for each in np.unique(decile)]
    )
    ranges = [[x[decile == each].min(), x[decile == each].max()] for each in np.unique(decile)]
    assert [row[1:3] for row in figure(found, "Quantiles of x").rows] == ranges


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([0] * 14 + [1, 2, 3, 4, 5, 6], {"Q1-7 of 10": 14, "Q8 of 10": 2, "Q9 of 10": 2, "Q10 of 10": 2}),
        ([0] * 99 + [1], {"Q1-9 of 10": 99, "Q10 of 10": 1}),
        ([5, 5, None, float("nan")], {"Q1-10 of 10": 2, None: 2}),
        ([float("nan")] * 2, {None: 2}),
        ([2, 1], {"Q1-5 of 10": 1, "Q6-10 of 10": 1}),
    ],
)
def test_names_say_which_quantiles_a_slice_stands_for(x, expected):
    assert sizes(regression(pl.Series(x, dtype=pl.Float64, strict=False))) == expected


@pytest.mark.parametrize("key", ["weight", "frequency"])
def test_weights_and_frequencies_count(key):
    found = regression([1, 2, 3, 4], more={"w": [3, 1, 1, 1]}, slices=[DECILES | {"quantiles": 2}], **{key: "w"})
    assert figure(found, "Quantiles of x").rows == [["Q1 of 2", 1, 1, 0.5], ["Q2 of 2", 2, 4, 0.5]]


def test_a_crossed_slicing_keeps_the_quantiles_of_all_rows():
    found = regression(range(8), more={"g": list("aaaaaabb")}, slices=[["g", DECILES | {"quantiles": 2}]])
    rows = {tuple(each.slice.values()): each.rows for each in found.metrics if each.slice}
    assert rows == {("a", "Q1 of 2"): 4, ("a", "Q2 of 2"): 2, ("b", "Q2 of 2"): 2}


@pytest.mark.parametrize("where", [["x"], {"x": "Q10 of 10"}, DECILES])
def test_a_gate_means_the_declared_quantiles(where):
    found = regression(range(100), gates=[{"metric": "mae", "max": 90, "slices": where}])
    assert [name for name, status in verdicts(found).items() if status == "failed"] == [("Q10 of 10",)]
    assert value(found, "mae", x="Q10 of 10") == 94.5


def test_an_earlier_run_is_compared_rank_by_rank(tmp_path):
    gate = {"metric": "mae", "max_degradation": 0, "against": "pinned", "slices": ["x"]}
    evaluation = {"task": "regression", "target": "y", "models": {"m": "p"}, "slices": [DECILES], "gates": [gate]}
    config = {"history": str(tmp_path / "history.sqlite"), "evaluations": {"e": evaluation}}
    rows = pl.DataFrame({"x": np.arange(100), "y": 0.0, "p": 1.0})
    assert evalflow.run(config, data={"rows": rows}, new_baseline=True)
    later = rows.with_columns(x=pl.col("x") * 3, p=pl.col("p") + (pl.col("x") >= 90))
    found = verdicts(evalflow.run(config, data={"rows": later}).evaluations[0])
    assert list(found.values()) == ["passed"] * 9 + ["failed"]


def test_what_cannot_be_cut_is_refused():
    with pytest.raises(ConfigError, match="`bins` and `quantiles` are two ways to cut"):
        regression([1, 2], slices=[DECILES | {"bins": [1]}])
    with pytest.raises(ConfigError, match="greater than or equal to 2"):
        regression([1, 2], slices=[DECILES | {"quantiles": 1}])
    with pytest.raises(DataError, match="number"):
        regression(["low", "high"])
