"""How plugins are found, and what is said of broken ones."""

import json
import os
import subprocess
import sys

import pytest

import evalflow
from evalflow.errors import ConfigError, PluginError
from tests.helpers import evaluate, value

ROWS = {"y": [1, 2, 3], "p": [1, 4, 2]}
SETTINGS = {"task": "regression", "models": {"m": "p"}, "metrics": ["overshoot"]}
HEAD = "import numpy as np\nfrom evalflow import array_metric, metric\n"
DECLARED = '@metric("regression", better="lower")\n'
SOURCE = f'''{HEAD}{DECLARED}def overshoot(data):
    """Mean of the errors above the target."""
    return data.mean(np.maximum(data.error, 0))
'''
PROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "shop-metrics"
version = "1.0"

[project.entry-points."evalflow.metrics"]
shop = "shop_metrics"
"""
CONFIG = """\
datasets: {rows: rows.csv}
evaluations:
  release: {task: regression, target: y, models: {m: p}, gates: [{metric: overshoot, max: 0.5}]}
"""


def write_config(folder, extra=""):
    (folder / "rows.csv").write_text("y,p\n1,1\n2,4\n3,2\n")
    (folder / "gate.yaml").write_text(CONFIG + extra)
    return folder / "gate.yaml"


def test_an_installed_package_is_found_through_its_entry_point(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    (project / "shop_metrics").mkdir(parents=True)
    (project / "shop_metrics" / "__init__.py").write_text(SOURCE)
    (project / "pyproject.toml").write_text(PROJECT)
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--target"]
    subprocess.run([sys.executable, "-m", *install, site, project], check=True, capture_output=True)

    def command(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        call = [sys.executable, "-m", "evalflow", *arguments]
        return subprocess.run(call, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)

    assert command("run", write_config(tmp_path)).returncode == 1
    (verdict,) = json.loads((tmp_path / "evalflow-report" / "results.json").read_text())["evaluations"][0]["gates"]
    assert (verdict["metric"], verdict["value"]) == ("overshoot", pytest.approx(2 / 3))
    assert "Mean of the errors above the target." in command("metrics", "overshoot").stdout

    (site / "shop_metrics" / "__init__.py").write_text("import not_installed\n")
    broken = command("run", "gate.yaml")
    assert broken.returncode == 3
    assert "shop (shop_metrics)" in broken.stderr and "not_installed" in broken.stderr
    assert "Traceback" not in broken.stderr


def test_a_plugin_can_use_the_parts_of_numpy_that_the_command_defers(tmp_path):
    uses = "np.testing.assert_equal(1, 1)\nfrom numpy.f2py.auxfuncs import isscalar\n"
    (tmp_path / "mine.py").write_text(SOURCE + uses)
    call = [
        sys.executable,
        "-m",
        "evalflow",
        "run",
        write_config(tmp_path, "plugins: [mine.py]\n"),
        "-o",
        tmp_path / "out",
    ]
    finished = subprocess.run(call, capture_output=True, text=True, check=False)
    assert (finished.returncode, finished.stderr) == (1, "")


def test_a_file_is_found_beside_the_config(tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE)
    assert evalflow.run(write_config(tmp_path, "plugins: [mine.py]\n")).gates["value"][0] == pytest.approx(2 / 3)


def test_a_module_is_found_by_name(tmp_path, monkeypatch):
    (tmp_path / "listed_metrics.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    assert value(evaluate(ROWS, plugins=["listed_metrics"], **SETTINGS), "overshoot") == pytest.approx(2 / 3)


def test_one_config_s_plugin_does_not_reach_another(with_plugin):
    with_plugin(SOURCE)(ROWS, **SETTINGS)
    with pytest.raises(ConfigError, match="no metric 'overshoot'"):
        evaluate(ROWS, **SETTINGS)


def test_an_edited_file_is_read_again(with_plugin):
    found = [
        value(with_plugin(SOURCE.replace(", 0)", f", {floor})"))(ROWS, **SETTINGS), "overshoot") for floor in (0, 5)
    ]
    assert found == pytest.approx([2 / 3, 5])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("def overshoot(:", "SyntaxError"),
        ("import not_installed", "not_installed"),
        ("raise SystemExit(0)", "SystemExit"),
        ("def overshoot(data): ...", "declares no metric"),
        ("@metric\ndef overshoot(data): ...", "needs the tasks"),
        ("@metric('regresion')\ndef overshoot(data): ...", "Did you mean 'regression'"),
        ("@metric('regression', better='low')\ndef overshoot(data): ...", "Did you mean 'lower'"),
        ("@metric('regression', better='lower', ideal=0)\ndef overshoot(data): ...", "not both"),
        (f"{DECLARED}def mae(data): ...", "already has a regression metric named 'mae'"),
        ("overshoot = array_metric('regression')(lambda y, p: 0)", "Give a `name`"),
        (f"{DECLARED}def overshoot(data, by: 'Missing' = 1): ...", "NameError"),
        (f"{DECLARED}def overshoot(data): raise KeyError('oops')", "oops"),
        (f"{DECLARED}def overshoot(data): raise SystemExit(0)", "SystemExit"),
        (f"{DECLARED}def overshoot(data): return 0.5", "data.mean"),
        (f"{DECLARED}def overshoot(data): return np.mean(data.error)", "data.mean"),
        (f"{DECLARED}def overshoot(data): return data.mean(max(data.error, 0))", "np.where"),
        (f"{DECLARED}def overshoot(data): return data.mean(data.error & 1)", "bitwise_and"),
        (f"{DECLARED}def overshoot(truth, prediction): return 0", "array_metric"),
        ("@array_metric('regression')\ndef overshoot(y, p): return y.median()", "AttributeError"),
        ("@array_metric('regression')\ndef overshoot(y, p): return None", "TypeError"),
    ],
)
def test_a_broken_plugin_is_named_with_the_cause(with_plugin, source, cause):
    with pytest.raises(PluginError) as caught:
        with_plugin(HEAD + source)(ROWS, **SETTINGS)
    assert "mine.py" in str(caught.value) and cause in str(caught.value)


@pytest.mark.parametrize("plugin", ["absent.py", "absent_module"])
def test_an_absent_plugin_is_named(plugin):
    with pytest.raises(evalflow.EvalflowError, match=plugin):
        evaluate(ROWS, plugins=[plugin], **SETTINGS)


@pytest.mark.parametrize("result", ["data.mean(data.error) * np.nan", "data.mean(data.error) / 0"])
def test_a_value_that_is_not_finite_fails_its_gate(with_plugin, result):
    run = with_plugin(f"{HEAD}{DECLARED}def overshoot(data): return {result}")
    assert run(ROWS, gates=[{"metric": "overshoot", "min": 0}], **SETTINGS).status == "failed"
