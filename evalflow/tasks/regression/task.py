"""Task `regression`: a number is predicted."""

from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

from evalflow.core.columns import TARGET, model_column
from evalflow.data.checks import Check
from evalflow.data.inputs import ColumnLister, Input
from evalflow.data.rows import RoleColumns, Rows
from evalflow.data.table import LazyTable
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.fitting.offered import fit_metrics_for
from evalflow.metrics import balance
from evalflow.metrics.definition import Metric
from evalflow.metrics.ids import MetricId
from evalflow.metrics.losses import Bias, Loss
from evalflow.spec.models import ModelSpec
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.array_traits import ArrayTraits, Suitability
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset, diagnose_together
from evalflow.tasks.encoding import Encoding
from evalflow.tasks.regression import deviances, lorenz, losses, normality, outputs, quantile_metrics
from evalflow.tasks.regression import metrics as of_errors
from evalflow.tasks.regression.defaults import is_pricing, with_pricing, with_probabilistic
from evalflow.tasks.regression.forms import MODEL_FORMS, QuantilePrediction
from evalflow.tasks.task import Task

if TYPE_CHECKING:
    from evalflow.tasks.calibration import Calibrator
    from evalflow.tasks.hints import FoundColumns, Hints


class Regression(Task[EvaluationSpec]):
    name = "regression"
    may_lack_target = True
    has_estimates = True
    refused_keys: ClassVar[tuple[str, ...]] = ()
    model_forms: ClassVar[Sequence[type[ModelSpec]]] = MODEL_FORMS
    metrics: ClassVar[Sequence[Metric | ModuleType]] = (
        of_errors,
        quantile_metrics,
        deviances,
        lorenz,
        *balance.OF_NUMBERS,
        normality,
        *fit_metrics_for(MODEL_FORMS),
    )
    default_metrics: ClassVar[Sequence[str]] = ("rmse", "mae", "r2", "adjusted_r2", "bias", "coverage")

    def default_metrics_of(self, spec: EvaluationSpec) -> Sequence[str]:
        return with_pricing(with_probabilistic(self.default_metrics, spec), spec)

    def why_inapplicable(self, spec: EvaluationSpec, model: str, metric_id: MetricId) -> str | None:
        try:
            quantile_metrics.check_applies(metric_id, outputs.roles_by_model(spec)[model])
        except NotApplicableError as reason:
            return str(reason)
        return None

    def model_settings(self, spec: EvaluationSpec, model: str) -> dict[str, Any]:
        form = spec.models[model]
        return {"quantiles": form.shares} if isinstance(form, QuantilePrediction) else {}

    def role_columns(
        self, spec: EvaluationSpec, table: LazyTable, columns_of: ColumnLister, known: Encoding | None
    ) -> RoleColumns:
        roles = super().role_columns(spec, table, columns_of, known)
        numbers = self.numbers(spec)
        for model in spec.models:
            lower = numbers.get(model_column(model, "lower"))
            upper = numbers.get(model_column(model, "upper"))
            if lower and upper:
                roles.checks.append(_not_swapped(lower, upper))
        return roles

    def roles(self, spec: EvaluationSpec, rows: Rows, encoding: Encoding, model: str | None) -> Roles:
        return Roles({"target": Term(TARGET)}) if model is None else outputs.roles_by_model(spec)[model]

    def ordinary_model(self, roles: Roles, noise: Term) -> Roles:
        above_zero = abs(roles["target"]) * (0.5 + noise) + noise
        return roles.with_terms(dict.fromkeys(roles.outputs, above_zero))

    def flawless_outputs(self, roles: Roles) -> dict[str, Term]:
        return dict.fromkeys(roles.outputs, roles["target"])

    def losses(self, spec: EvaluationSpec, rows: Rows, data: RowTerms) -> list[Loss]:
        return losses.losses(spec, data)

    def bias(self, spec: EvaluationSpec, data: RowTerms) -> Bias | None:
        return losses.bias(spec, data)

    def calibrator(self, roles: Roles) -> "Calibrator":
        from evalflow.tasks.regression.calibration import calibrator

        return calibrator(roles)

    def diagnose(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        from evalflow.tasks.regression import pricing_diagnostics, quantile_diagnostics

        of_prices = [pricing_diagnostics.diagnose] if is_pricing(whole.spec) else []
        return diagnose_together(whole, quantile_diagnostics.diagnose, *of_prices, self.diagnose_errors)

    def diagnose_errors(self, whole: WholeDataset[EvaluationSpec]) -> Diagnosis:
        from evalflow.tasks.regression.diagnostics import diagnose

        return diagnose(whole)

    def suits_arrays(self, arrays: ArrayTraits) -> Suitability:
        return Suitability.POSSIBLE if arrays.may_be_quantity and not self.is_ordered else Suitability.NONE

    def hints(self, found: "FoundColumns") -> "Hints | None":
        from evalflow.tasks.regression.hints import hints_for_numbers

        return hints_for_numbers(found, "the target is a number", specificity=0)


def _not_swapped(lower: Input, upper: Input) -> Check:
    """Quantiles that are fitted apart cross now and then. Only ends that are never in order have been swapped."""
    width = (upper.values - lower.values).fill_nan(None)
    return Check(
        (width < 0).any() & ~(width > 0).any(),
        lower.subject,
        f"is above {upper.column!r}",
        "It is below it in none: swap `lower` and `upper`.",
        confirm=width < 0,
    )
