"""Task `forecast`: numbers in time order are predicted, and the residuals should be white noise."""

from typing import TYPE_CHECKING

from evalflow.errors import ConfigError
from evalflow.metrics.ids import MetricId
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.forecast.metrics import mase
from evalflow.tasks.regression.task import Regression
from evalflow.tasks.series import metrics as of_order
from evalflow.tasks.series.task import Series

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints


class Forecast(Series):
    name = "forecast"
    refused_keys = ("exposure", "frequency")
    model_forms = Regression.model_forms
    metrics = (*Regression.metrics, of_order, mase)
    default_metrics = ("mae", "rmse", "mase", "bias", "coverage", *Series.default_metrics)

    def check_arguments(self, metric_id: MetricId) -> None:
        super().check_arguments(metric_id)
        if metric_id.metric is mase and {"season", "scale"} <= metric_id.arguments.keys():
            raise ConfigError(f"In {metric_id}, `scale` gives the naive error, so `season` would be ignored. Keep one.")

    def diagnose(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        """As a series, and then as a regression."""
        of_errors = Regression.diagnose(self, whole)
        of_series = Series.diagnose(self, whole)
        return Diagnosis(of_series.figures + of_errors.figures, of_series.findings + of_errors.findings)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.regression.hints import hints_for_numbers

        if not (found.time and found.predictions):
            return None
        reason = "the target is a number that is followed over time"
        return hints_for_numbers(found, reason, specificity=2, keys=self.time_hint(found))
