"""The examples of docs/plugins.md run, and give the values that they promise."""

import re

import polars as pl
import pytest
from sklearn import metrics as sk

import evalflow
from tests.helpers import ROOT, evaluate, value

PAGE = (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8")
SALES = {"units": [10, 20, 30, 40], "predicted": [11, 17, 36, 40], "store": list("aabb"), "unit_price": [1, 5, 1, 1]}


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def test_the_config_gates_on_the_first_example(tmp_path):
    (tmp_path / "shop_metrics.py").write_text(blocks("python")[0], encoding="utf-8")
    (tmp_path / "gate.yaml").write_text(blocks("yaml")[0], encoding="utf-8")
    pl.DataFrame(SALES).write_csv(tmp_path / "sales.csv")
    assert evalflow.run(tmp_path / "gate.yaml").gates.select("value", "status").rows() == [
        (0.5, "passed"),
        (3, "failed"),
    ]


def test_every_example_gives_its_value(tmp_path):
    (path := tmp_path / "examples.py").write_text("\n".join(blocks("python")), encoding="utf-8")
    arrays = SALES["units"], SALES["predicted"]
    expected = {
        "overshoot": 7 / 4,
        "within(tolerance=2)": 0.5,
        "lost_sales(price=unit_price)": 15 / 4,
        "d2_absolute_error_score": sk.d2_absolute_error_score(*arrays),
        "sk_tweedie(power=1.5)": sk.mean_tweedie_deviance(*arrays, power=1.5),
        "error_quantile(q=0.5)": 2,
        "gamma": sk.mean_gamma_deviance(*arrays),
    }
    settings = {"task": "regression", "target": "units", "models": {"m": "predicted"}, "metrics": list(expected)}
    result = evaluate(SALES, plugins=[str(path)], **settings)
    assert {each: value(result, each) for each in expected} == pytest.approx(expected)
