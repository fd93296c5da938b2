"""Task `count`: the mean of a count is predicted."""

from dataclasses import replace
from typing import TYPE_CHECKING

from evalflow.core.columns import TARGET, model_column
from evalflow.data.checks import column_check
from evalflow.data.inputs import ColumnLister
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.metrics.losses import Bias, Loss
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.count import losses
from evalflow.tasks.count import metrics as of_counts
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.regression.forms import QuantilePrediction
from evalflow.tasks.regression.task import Regression

if TYPE_CHECKING:
    from evalflow.tasks.hints import FoundColumns, Hints

_NEGATIVE = "A count is 0 or more: mend the values, or use `task: regression`."
_IMPOSSIBLE = "Give each count's predicted mean, which is above 0 (not its logarithm), or use `task: regression`."


class Count(Regression):
    name = "count"
    has_estimates = False  # a target that is made up from residuals is no count
    metrics = (of_counts, *Regression.metrics)
    default_metrics = ("poisson_deviance", "d2", "dispersion", "pearson_chi2", "rmse", "mae", "bias", "coverage")

    def role_columns(
        self, spec: EvaluationSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        roles = super().role_columns(spec, table, columns_of, known)
        numbers = self.numbers(spec)
        roles.checks.append(column_check(numbers[TARGET], numbers[TARGET].values < 0, "is negative", _NEGATIVE))
        for model, form in spec.models.items():
            is_median = isinstance(form, QuantilePrediction) and not form.prediction  # which may well be 0
            if not is_median and (mean := numbers.get(model_column(model, "prediction"))):
                roles.checks.append(column_check(mean, mean.values <= 0, "is 0 or less", _IMPOSSIBLE))
        return roles

    def roles(self, spec: EvaluationSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        return replace(super().roles(spec, rows, encoding, model), counts_events=True)

    def losses(self, spec: EvaluationSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        return losses.losses(data)

    def bias(self, spec: EvaluationSpec, data: RowTerms) -> Bias | None:
        return losses.bias(data)

    def diagnose_errors(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        from evalflow.tasks.count.diagnostics import diagnose

        return diagnose(whole)

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        return Suitability.NONE if arrays.target_has_fractions else super().suits_arrays(arrays)

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.regression.hints import hints_for_numbers

        are_counts = found.target and not found.target.is_fractional and found.target.low == 0
        are_means = all(column.is_fractional and column.low > 0 for column in found.predictions)
        if not (are_counts and are_means and found.predictions) and found.choices.task != self.name:
            return None
        return hints_for_numbers(found, "the target is a whole number from 0 up", specificity=1)
