import re

import pytest

from evalflow.errors import ConfigError
from tests.helpers import ROOT, record
from tests.ranking.support import evaluate

ROWS = {"query": [1, 1, 1, 2, 2], "item": [1, 2, 3, 1, 2], "y": [1, 0, 2, 0, 1], "old": [3.5, 2, 1, 5, 5]}
ROWS["new"] = [0.1, 0.2, 0.3, 0.1, 0.2]
OF_ARRAYS = """
import evalflow
from sklearn.metrics import mean_squared_error
mse = evalflow.array_metric("ranking")(mean_squared_error)
"""


def test_the_documented_plugin_averages_over_ties(tmp_path):
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "ranking.md").read_text("utf-8"), re.DOTALL)
    (path := tmp_path / "rbp.py").write_text(example)
    found = record(evaluate(ROWS, plugins=[str(path)], metrics=["rbp(persistence=0.5)"]), "rbp(persistence=0.5)", "old")
    assert found.low < found.value == pytest.approx((0.5 + 0.125 + (0.5 + 0.25) / 2) / 2)


def test_a_function_of_arrays_is_refused(tmp_path):
    (path := tmp_path / "arrays.py").write_text(OF_ARRAYS)
    with pytest.raises(ConfigError, match="a query has a list of items"):
        evaluate(ROWS, plugins=[str(path)], metrics=["mean_squared_error"])
