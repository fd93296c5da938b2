"""Models of quantiles, against scoringrules and utilsforecast."""

import numpy as np
import polars as pl
import pytest
import scoringrules
from scipy import stats
from utilsforecast import losses

import evalflow
from evalflow.config.loader import load
from evalflow.errors import ConfigError
from tests.helpers import evaluate, findings, record, value

SHARES = [0.025, 0.1, 0.5, 0.9, 0.975]
RANDOM = np.random.default_rng(0)
MEAN = RANDOM.uniform(5, 20, 1500)
Y = MEAN + RANDOM.normal(size=len(MEAN))
SPREADS = {"right": 1, "narrow": 0.4, "wide": 3}
ROWS = pl.DataFrame(
    {"unique_id": "a", "y": Y, "mean": MEAN + 0.1}
    | {f"{name} {q}": MEAN + spread * stats.norm.ppf(q) for name, spread in SPREADS.items() for q in SHARES}
)


def model(name, shares=SHARES, **keys):
    return {"quantiles": {share: f"{name} {share}" for share in shares}, **keys}


def judge(models, rows=ROWS, task="regression", **keys):
    return evaluate(rows, task=task, models=models, **keys)


@pytest.mark.parametrize("task", ["regression", "count", "forecast"])
def test_values_equal_the_oracles(task):
    columns = [f"narrow {share}" for share in SHARES]
    nixtla = ROWS.rename({"narrow 0.1": "m-lo-80", "narrow 0.9": "m-hi-80"})
    expected = {
        "crps": scoringrules.crps_quantile(Y, ROWS[columns].to_numpy(), np.array(SHARES)).mean(),
        "weighted_quantile_loss": losses.scaled_crps(ROWS, {"m": columns}, np.array(SHARES))["m"].item(),
        "pinball(quantile=0.975)": losses.quantile_loss(ROWS, {"m": "narrow 0.975"}, q=0.975)["m"].item(),
        "pinball": losses.quantile_loss(ROWS, {"m": "narrow 0.5"})["m"].item(),
        "coverage(level=0.8)": losses.coverage(nixtla, ["m"], 80)["m"].item(),
        "interval_score(level=0.8)": losses.winkler_score(nixtla, ["m"], 80)["m"].item(),
        "interval_score(level=0.95)": scoringrules.interval_score(Y, *ROWS[columns[::4]].to_numpy().T, 0.05).mean(),
        "interval_width(level=0.95)": 0.8 * stats.norm.ppf(0.975),
        "mae": np.mean(abs(Y - MEAN - 0.1)),
    }
    expected["weighted_quantile_loss(quantile=0.975)"] = 2 * expected["pinball(quantile=0.975)"] / abs(Y).mean()
    result = judge({"m": model("narrow", prediction="mean")}, task=task, metrics=list(expected))
    assert {name: value(result, name) for name in expected} == pytest.approx(expected, rel=1e-9)


def test_without_a_prediction_the_median_serves_and_the_defaults_are_probabilistic():
    result = judge({"m": model("right")})
    assert value(result, "mae") == pytest.approx(np.mean(abs(Y - MEAN)))
    assert {"crps", "weighted_quantile_loss", "coverage(level=0.8)", "interval_score(level=0.95)"} < {
        *result.metric_info
    }
    assert result.metric_info["coverage(level=0.95)"].ideal == 0.95


@pytest.mark.parametrize("task", ["regression", "count", "forecast"])
def test_without_a_median_only_the_quantiles_are_scored(task):
    models = {"m": model("right", [0.1, 0.9])}
    assert {each.partition("(")[0] for each in judge(models, task=task).metric_info} == {
        *("crps", "weighted_quantile_loss", "coverage", "interval_width", "interval_score")
    }
    for metric in "rmse", "jarque_bera":
        with pytest.raises(ConfigError, match="no `prediction`"):
            judge(models, task=task, metrics=[metric])


def test_the_median_of_a_count_may_be_zero():
    rows = {"y": [0, 0, 3, 1], "a": [0, 0, 0, 0], "b": [0, 0, 1, 1], "c": [1, 0, 2, 4]}
    result = judge({"m": {"quantiles": {"10%": "a", "0.50": "b", 0.9: "c"}}}, rows, "count")
    assert (value(result, "mae"), value(result, "coverage(level=0.8)")) == (0.5, 0.75)
    assert "miscalibrated_quantiles" not in findings(result)


def test_a_width_needs_no_target():
    metric = "interval_width(level=0.8)"
    evaluation = {"task": "regression", "models": {"m": model("right")}, "metrics": [metric]}
    (result,) = evalflow.run({"evaluations": {"e": evaluation}}, data={"d": ROWS.drop("y")}).evaluations
    assert value(result, metric) == pytest.approx(2 * stats.norm.ppf(0.9))


def test_an_interval_with_a_level_is_the_same_as_its_two_quantiles():
    interval = {"prediction": "mean", "lower": "right 0.1", "upper": "right 0.9", "level": 0.8}
    metrics = ["crps", "coverage", "coverage(level=0.8)", "interval_score", "pinball(quantile=0.1)"]
    result = judge({"a": interval, "b": model("right", [0.1, 0.9])}, metrics=metrics)
    assert [value(result, each, "a") for each in metrics] == [value(result, each, "b") for each in metrics]


@pytest.mark.parametrize("metric", ["crps", "interval_score(level=0.8)", "coverage(level=0.8)"])
@pytest.mark.parametrize(("old", "new"), [("right", "narrow"), ("right", "wide"), ("wide", "right")])
def test_only_the_right_spread_passes(metric, old, new):
    gates = [{"metric": metric, "max_degradation": "1%", "mode": "strict"}]
    result = judge({old: model(old), new: model(new)}, baseline=old, metrics=[], gates=gates)
    assert result.status == ("passed" if new == "right" else "failed")


def test_a_few_rows_without_a_miss_prove_no_interval_score():
    rows = {"y": np.zeros(12), "low": np.linspace(-2, -1.9, 12), "high": np.full(12, 2.0)}
    gates = [{"metric": "interval_score", "max": 4.5, "mode": "strict"}]
    assert judge({"m": {"quantiles": {0.025: "low", 0.975: "high"}}}, rows, gates=gates).status == "failed"


def test_selection_by_coverage_aims_at_the_level():
    result = judge({name: model(name) for name in reversed(SPREADS)}, metrics=[], select="coverage(level=0.8)")
    assert result.selected == "right"


INTERVAL = {"prediction": "mean", "lower": "wide 0.1", "upper": "wide 0.9"}
UNFAIR = [
    ("crps", model("wide", [0.025, 0.975]), "quantiles differ"),
    ("weighted_quantile_loss", model("wide", SHARES[1:]), "quantiles differ"),
    ("crps", "mean", "no `quantiles`"),
    ("coverage(level=0.95)", model("wide", [0.1, 0.9]), "needs the quantiles 0.025, 0.975"),
    ("interval_score(level=0.95)", INTERVAL | {"level": 0.8}, "needs the quantiles 0.025, 0.975"),
    ("interval_width(level=0.8)", INTERVAL, "no `level`"),
    ("interval_score", model("wide"), "name one"),
    ("pinball(quantile=0.025)", model("wide", [0.1, 0.5, 0.9]), "only the quantiles 0.1, 0.5, 0.9"),
]


@pytest.mark.parametrize(("metric", "new", "message"), UNFAIR)
def test_an_unfair_comparison_is_refused_before_any_row_is_read(metric, new, message):
    evaluation = {"task": "regression", "target": "y", "models": {"old": model("right"), "new": new}, "baseline": "old"}
    evaluation["gates"] = [{"metric": metric, "max_degradation": 0}]
    with pytest.raises(ConfigError, match=message):
        load({"datasets": {"d": "absent.csv"}, "evaluations": {"e": evaluation}})


@pytest.mark.parametrize("metric", ["interval_score", "interval_width"])
def test_intervals_of_two_levels_are_not_set_side_by_side(metric):
    with pytest.raises(ConfigError, match="levels differ"):
        judge({"a": model("right", [0.025, 0.975]), "b": model("right", [0.1, 0.9])}, metrics=[metric])


def test_widths_of_unknown_levels_are_not_compared():
    models = {"old": INTERVAL, "new": INTERVAL | {"lower": "narrow 0.1"}}
    with pytest.raises(ConfigError, match="Add `level`"):
        judge(models, baseline="old", gates=[{"metric": "interval_width", "max_degradation": 0}])


def test_by_default_models_with_other_quantiles_get_what_they_share():
    result = judge({"a": model("right"), "b": model("wide", [0.1, 0.5, 0.9]), "point": "mean"})
    assert {"crps", "coverage(level=0.95)"}.isdisjoint(result.metric_info)
    assert record(result, "interval_score(level=0.8)", "b").value > value(result, "interval_score(level=0.8)", "a")
    assert "quantiles_differ" in findings(result)


def test_crossed_quantiles_are_found_and_score_no_better():
    is_crossed = pl.int_range(pl.len()) < 300
    rows = ROWS.with_columns(
        pl.when(is_crossed).then(f"right {other}").otherwise(f"right {share}").alias(f"crossed {share}")
        for share, other in zip(SHARES, reversed(SHARES), strict=True)
    )
    result = judge({"right": model("right"), "crossed": model("crossed")}, rows)
    for metric in "crps", "weighted_quantile_loss", "interval_score(level=0.8)", "interval_width(level=0.8)":
        assert value(result, metric, "crossed") >= value(result, metric, "right")
    found = findings(result)["crossed_quantiles"]
    assert (found.model, found.prominent) == ("crossed", True)
    assert found.message.startswith("In 300 rows")


def test_calibration_is_drawn_and_a_miss_is_pointed_out():
    result = judge({name: model(name) for name in ("right", "narrow")})
    (chart,) = (each for each in result.figures if each.title == "Calibration of the quantiles")
    assert chart.traces[2].y == pytest.approx([np.mean(ROWS[f"narrow {q}"].to_numpy() >= Y) for q in SHARES], abs=1e-4)
    assert [each.model for each in result.findings if each.code == "miscalibrated_quantiles"] == ["narrow"]


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({"quantiles": {10: "a", 90: "b"}}, "above 0 and below 1"),
        ({"quantiles": {"0.1": "a", "0.10": "b"}}, "given twice"),
        ({"quantiles": ["a", "b"]}, "each quantile with its column"),
        ({"quantiles": {0.5: "a"}, "level": 0.8}, "does not go with `quantiles`"),
    ],
)
def test_a_faulty_form_is_refused(form, message):
    with pytest.raises(ConfigError, match=message):
        judge({"m": form})


def test_fewer_quantiles_do_not_pass_against_an_earlier_run(tmp_path):
    def run(shares, **options):
        gates = [{"metric": "crps", "max_degradation": 0, "against": "last_passed"}]
        evaluation = {"task": "regression", "target": "y", "models": {"m": model("right", shares)}, "gates": gates}
        config = {"history": str(tmp_path / "history.sqlite"), "evaluations": {"e": evaluation}}
        return evalflow.run(config, data={"d": ROWS}, **options).evaluations[0]

    assert run(SHARES, new_baseline=True).status == "passed"
    (verdict,) = run([0.025, 0.975]).gates
    assert verdict.status == "failed"
    assert "`quantiles` changed" in verdict.message
