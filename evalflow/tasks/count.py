"""Task `count`: the mean of a count is predicted."""

from evalflow.config.model import EvaluationSpec
from evalflow.data.checks import column_check
from evalflow.data.rows import TARGET, Encoding, model_column
from evalflow.data.table import Table
from evalflow.tasks.regression import Regression
from evalflow.tasks.task import ColumnLister, supplied_models

_NEGATIVE = "A count is 0 or more: mend the values, or use `task: regression`."
_IMPOSSIBLE = "Give each count's predicted mean, which is above 0 (not its logarithm), or use `task: regression`."


class Count(Regression):
    defaults = ("poisson_deviance", "d2", "dispersion", "pearson_chi2", "rmse", "mae", "bias", "coverage")

    def encode(self, spec: EvaluationSpec, columns_of: ColumnLister, table: Table) -> Encoding:
        encoding, numbers = super().encode(spec, columns_of, table), self.numbers(spec)
        encoding.checks.append(column_check(numbers[TARGET], numbers[TARGET].values < 0, "is negative", _NEGATIVE))
        for model in supplied_models(spec):
            mean = numbers[model_column(model, "prediction")]
            encoding.checks.append(column_check(mean, mean.values <= 0, "is 0 or less", _IMPOSSIBLE))
        return encoding


TASK = Count()
