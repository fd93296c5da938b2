"""Logs a result to MLflow: the metrics with their limits, the verdict as a tag, and the reports as artifacts."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from evalflow.errors import import_extra
from evalflow.exporters.exporter import Exporter
from evalflow.result.records import RunRecord
from evalflow.spec.forms import Name
from evalflow.spec.section import key

_ARTIFACT_FOLDER = "evalflow"
# MLflow takes these from the environment alone. By itself it would report its use to its makers, and try a dead server
# for four minutes.
_UNLESS_SET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the address may hold a password
}


class Mlflow(Exporter):
    name = "mlflow"

    tracking_uri: Name | None = key(None, "The server. Default: MLflow's own, from MLFLOW_TRACKING_URI.")
    experiment: Name | None = key(None, "It is created if need be. Default: the config's name.")
    run_name: Name | None = key(None, "Default: the config's name and the run date.")
    run_id: Name | None = key(None, "An existing run to log to, such as the one that trained the model.")
    tags: dict[str, str] = key({}, "Further tags.")

    def check(self) -> None:
        with _mlflow():
            pass

    def export(self, result: RunRecord, reports: Mapping[str, str]) -> None:
        from evalflow.exporters.mlflow_names import metrics_of, tags_of

        with _mlflow() as mlflow:
            client = mlflow.MlflowClient(self.tracking_uri)
            run_id = self.run_id or self._new_run(client, result)
            outcome = "FAILED"  # as MLflow means it: the job broke. A failed gate is in the tag
            try:
                tags = [mlflow.entities.RunTag(*each) for each in (self.tags | tags_of(result)).items()]
                client.log_batch(run_id, tags=tags)
                now = int(time.time() * 1000)
                client.log_batch(run_id, [mlflow.entities.Metric(*each, now, 0) for each in metrics_of(result).items()])
                for file, text in reports.items():
                    client.log_text(run_id, text, f"{_ARTIFACT_FOLDER}/{file}")
                if result.status != "error":
                    outcome = "FINISHED"
            finally:
                if not self.run_id:
                    client.set_terminated(run_id, outcome)

    def _new_run(self, client: Any, result: RunRecord) -> str:
        name = self.experiment or result.name
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name)
        run = client.create_run(experiment, run_name=self.run_name or f"{result.name} {result.provenance.run_date}")
        return str(run.info.run_id)


@contextmanager
def _mlflow() -> Iterator[ModuleType]:
    added = {name: value for name, value in _UNLESS_SET.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield import_extra("mlflow", extra="mlflow", purpose="The export to MLflow")
    finally:
        for name in added:
            os.environ.pop(name, None)
