"""Against a real MLflow server, which is read back through its REST API."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pytest

from evalflow.exporters.mlflow_names import metrics_of
from evalflow.result.records import Evaluation, MetricValue, RunRecord
from tests.project import CONFIG, evalflow_process, project, stored

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
EXPORT = 'export: [{mlflow: {tracking_uri: "{{ env.TRACKING }}", experiment: churn, tags: {team: risk}}}]\n'


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow")
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--backend-store-uri", "sqlite:///runs.db"]
    environment = os.environ | OFFLINE | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True) as process:
        try:
            while process.poll() is None and not _answers(port):
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}"
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def fetch(url, body=None):
    request = Request(url, body and json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=120) as response:
        return response.read().decode()


def run(folder, tracking, **changes):
    config = project(folder, top=EXPORT, **changes)
    return evalflow_process("run", config, "-o", folder / "out", env=os.environ | OFFLINE | {"TRACKING": tracking})


def test_a_failed_run_is_logged_with_its_limits_verdict_and_report(server, tmp_path):
    text = CONFIG.replace("[accuracy]", "['recall(threshold=0.7)']").replace("[region]", "[{column: id, bins: [9.5]}]")
    done = run(tmp_path, server.replace("//", "//me:hunter22@"), text=text, wrong=10)
    assert done.returncode == 1 and "export" not in done.stderr

    api = f"{server}/api/2.0/mlflow"
    experiment = json.loads(fetch(f"{api}/experiments/get-by-name?experiment_name=churn"))["experiment"]
    (logged,) = json.loads(fetch(f"{api}/runs/search", {"experiment_ids": [experiment["experiment_id"]]}))["runs"]
    metrics, tags = ({each["key"]: each["value"] for each in logged["data"][kind]} for kind in ("metrics", "tags"))
    accuracy = "release/candidate/accuracy"
    assert metrics[f"{accuracy}/low"] < metrics[accuracy] == 30 / 40 < metrics[f"{accuracy}/high"]
    assert metrics[f"{accuracy}/difference"] == pytest.approx(-2 / 40)
    assert metrics["release/champion/recall:threshold:0.7"] == 16 / 20
    assert sum(name.startswith(f"{accuracy}/id:") for name in metrics) == 2 * 2 * 3  # slices, differences, limits
    assert (tags["evalflow.verdict"], tags["team"], logged["info"]["status"]) == ("failed", "risk", "FINISHED")

    place = urlencode({"run_id": logged["info"]["run_id"], "path": "evalflow/report.html"})
    report = fetch(f"{server}/get-artifact?{place}")
    assert report == (tmp_path / "out" / "report.html").read_text()
    assert "hunter22" not in report + done.stdout + done.stderr + json.dumps(logged)


def test_a_dead_server_is_reported_and_changes_no_verdict(tmp_path):
    done = run(tmp_path, f"http://me:hunter22@127.0.0.1:{free_port()}")
    assert (done.returncode, stored(tmp_path / "out")["status"]) == (0, "passed")
    assert "The export to mlflow failed" in done.stderr
    assert "hunter22" not in done.stderr and "Traceback" not in done.stderr


def test_awkward_names_are_accepted_and_stay_apart():
    names = ["<30", ">30", "..", "a/b", "a b", "a  b", "", None, "ü%", "x" * 300, "x" * 301]
    records = [MetricValue("../m", "cost(fp=1, fn=5)", {"age": name}, 1, 0.5, 0.0, 1.0) for name in names]
    evaluation = Evaluation(name="e", task="binary", rows=1, metrics=records)
    found = list(metrics_of(RunRecord(name="n", status="passed", evaluations=[evaluation])))
    assert len(found) == 3 * len(names)
    check = (
        "import sys; from mlflow.utils.validation import _validate_metric as v; [v(n, 1, 0, 0) for n in sys.argv[1:]]"
    )
    subprocess.run([sys.executable, "-c", check, *found], check=True, env=os.environ | OFFLINE)
