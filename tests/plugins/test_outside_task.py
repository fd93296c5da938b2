"""The task of docs/new-tasks.md, installed as a package, gets all that a built-in task has."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import polars as pl
import pytest
from jsonschema import Draft202012Validator
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from benchmarks.loopback_cluster import RunningCluster
from evalflow.errors import ConfigError, DataError
from tests.helpers import ROOT, findings, value
from tests.test_docs import blocks

PAGE = ROOT / "docs" / "new-tasks.md"
SOURCE, WITH_TWO_OUTPUTS = blocks(PAGE, "python")
(PROJECT,) = blocks(PAGE, "toml")
(CONFIG,) = blocks(PAGE, "yaml")


def deliveries(count=3000):
    """The champion promises the median. The candidate promises the 90th percentile, except in Lyon."""
    random = np.random.default_rng(0)
    usual = random.uniform(20, 40, count)
    city = random.choice(["Lille", "Lyon", "Nice"], count, p=[0.45, 0.1, 0.45])
    promised = usual + np.where(city == "Lyon", 2, 5 * stats.norm.ppf(0.92))
    minutes = usual + random.normal(0, 5, count)
    return pl.DataFrame({"minutes": minutes, "promised_v1": usual, "promised_v2": promised, "city": city})


ROWS = deliveries()


class Installed:
    """A folder with the config and its data, and the command line with the package on its path."""

    def __init__(self, folder):
        self.folder = folder
        (project := folder / "project").mkdir()
        (project / "quantile_task.py").write_text(SOURCE, encoding="utf-8")
        (project / "pyproject.toml").write_text(PROJECT, encoding="utf-8")
        install = ["pip", "install", "--no-index", "--no-build-isolation", "--disable-pip-version-check", "--target"]
        subprocess.run([sys.executable, "-m", *install, folder / "site", project], check=True, capture_output=True)
        (folder / "gate.yaml").write_text(CONFIG, encoding="utf-8")
        ROWS.write_csv(folder / "deliveries.csv")

    def __call__(self, *arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(self.folder / "site"), str(ROOT)])}
        call = [sys.executable, "-m", "evalflow", *arguments]
        return subprocess.run(call, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)

    def evaluation(self, output, *options):
        finished = self("run", "gate.yaml", "--output", output, *options)
        assert finished.returncode == 1, finished.stderr
        return json.loads((self.folder / output / "results.json").read_text(encoding="utf-8"))["evaluations"][0]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("outside"))


@pytest.fixture(scope="module")
def evaluation(installed):
    return installed.evaluation("local")


def by_city(records, metric):
    return {
        each["slice"].get("city"): each for each in records if (each["model"], each["metric"]) == ("candidate", metric)
    }


def rows_of(city):
    return ROWS.filter(city=city) if city else ROWS


def test_every_slice_has_its_values_and_intervals(evaluation):
    losses = by_city(evaluation["metrics"], "quantile_loss")
    shares = by_city(evaluation["metrics"], "share_below")
    assert set(losses) == set(shares) == {None, "Lille", "Lyon", "Nice"}
    for city, share in shares.items():
        rows = rows_of(city)
        assert losses[city]["value"] == pytest.approx(
            mean_pinball_loss(rows["minutes"], rows["promised_v2"], alpha=0.9)
        )
        exact = stats.binomtest((rows["minutes"] <= rows["promised_v2"]).sum(), len(rows)).proportion_ci()
        assert (share["low"], share["high"]) == pytest.approx(exact, abs=0.005)


def test_gates_judge_the_comparison_and_the_slices(evaluation):
    assert by_city(evaluation["gates"], "quantile_loss")[None]["status"] == "passed"
    statuses = {city: each["status"] for city, each in by_city(evaluation["gates"], "share_below").items()}
    assert statuses == {None: "passed", "Lille": "passed", "Lyon": "failed", "Nice": "passed"}


def test_the_reports_show_its_metrics_and_its_chart(installed, evaluation):
    (chart,) = evaluation["figures"]
    shares = [(ROWS["minutes"] <= ROWS[column]).mean() for column in ("promised_v1", "promised_v2")]
    assert chart["traces"][0]["y"] == pytest.approx(shares)
    page = (installed.folder / "local" / "report.html").read_text(encoding="utf-8")
    assert "Targets at or below the prediction" in page and "Intended" in page
    assert "quantile_loss" in (installed.folder / "local" / "report.md").read_text(encoding="utf-8").replace("\\", "")


def test_a_cluster_whose_workers_lack_the_package_gives_the_same(installed, evaluation, tmp_path):
    with ExitStack() as stack:
        cluster = RunningCluster(stack, tmp_path)
        cluster.add_worker()
        remote = installed.evaluation("remote", "--scheduler", cluster.address)
    for own, other in zip(evaluation["metrics"], remote["metrics"], strict=True):
        assert [other[key] for key in ("value", "low", "high")] == pytest.approx(
            [own["value"], own["low"], own["high"]]
        )
    assert [each["status"] for each in remote["gates"]] == [each["status"] for each in evaluation["gates"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("quantile: 0.9", "quantile: 90", "line 6: evaluations.promised_time.quantile: Expected a value less than 1"),
        ("    quantile: 0.9\n", "", "line 4: evaluations.promised_time: The key 'quantile' is missing"),
        ("task: quantile", "task: regression", "line 6: evaluations.promised_time.quantile: `quantile` is for"),
    ],
)
def test_errors_in_its_key_name_the_place(installed, old, new, message):
    (installed.folder / "wrong.yaml").write_text(CONFIG.replace(old, new), encoding="utf-8")
    finished = installed("validate", "wrong.yaml")
    assert finished.returncode == 2
    assert message in finished.stderr


def test_the_schema_offers_each_task_its_own_keys(installed):
    schema = Draft202012Validator(json.loads(installed("schema").stdout))

    def is_valid(task, **keys):
        return schema.is_valid({"evaluations": {"e": {"task": task, "target": "y", "models": {"m": "p"}, **keys}}})

    assert is_valid("quantile", quantile=0.9) and is_valid("binary", positive="yes")
    assert not is_valid("regression", quantile=0.9)
    assert not is_valid("quantile", quantile=0.9, positive="yes")


MEAN_PRICE = """
@metric("normal", better="lower")
def mean_price(data):
    return data.mean(data.roles["price"])
"""


@pytest.fixture
def normal(with_plugin):
    """Evaluates the docs' second task, on 300 rows of which some columns are replaced."""
    random = np.random.default_rng(0)
    y = random.normal(100, 20, 300)
    rows = pl.DataFrame(
        {"y": y, "old": y + random.normal(0, 5, 300), "old_sd": 5.0, "price": random.uniform(1, 2, 300)}
    )
    models = {name: {"mean": name, "sd": f"{name}_sd"} for name in ("old", "new")}
    evaluate_there = with_plugin(WITH_TWO_OUTPUTS + MEAN_PRICE)

    def run(gate=None, **columns):
        table = rows.with_columns(new="old", new_sd="old_sd").with_columns(**columns)
        gates = {"gates": [gate]} if gate else {}
        return evaluate_there(table, task="normal", price="price", models=models, baseline="old", **gates)

    run.rows = rows
    return run


def test_formulas_read_a_models_outputs_and_a_further_column(normal):
    rows = normal.rows
    result = normal(new_sd=7.0)
    assert value(result, "cost", "new") == pytest.approx((rows["price"] * (rows["y"] - rows["old"]).abs()).mean())
    density = stats.norm.logpdf(rows["y"], rows["old"], 7).mean()
    assert value(result, "log_score", "new") == pytest.approx(-density - np.log(2 * np.pi) / 2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"new_sd": 0.0}, "'new_sd' is 0 or less"), ({"price": pl.col("price").shift()}, "Every row needs its price")],
)
def test_bad_rows_are_refused(normal, columns, message):
    with pytest.raises(DataError, match=message):
        normal(**columns)


def test_a_comparison_that_reads_no_model_is_refused(normal):
    with pytest.raises(ConfigError, match="reads nothing of a model"):
        normal({"metric": "mean_price", "max_degradation": 0})


def test_flawless_rows_prove_no_tiny_bound_whatever_the_output_is_called(normal):
    assert normal({"metric": "cost", "max": 0.01, "mode": "strict"}, new="y").status == "failed"


def test_few_disagreements_prove_no_gain_whatever_the_output_is_called(normal):
    few_made_right = pl.when(pl.int_range(300) < 6).then("y").otherwise("old")
    gate = {"metric": "cost", "max_degradation": "0.5%", "mode": "strict"}
    assert normal(gate, new=few_made_right, new_sd=6.0).status == "failed"


def test_models_are_identical_only_if_every_output_is(normal):
    assert "identical_predictions" in findings(normal())
    assert "identical_predictions" not in findings(normal(new_sd=7.0))
