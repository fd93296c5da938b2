"""Models fitted here: regressions and estimators with cross-validation, and path diagrams.

Every run imports this package for the `fit.` metrics, so whatever does the fitting is imported when it is needed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalflow.config.model import EvaluationSpec
    from evalflow.context import Context
    from evalflow.data.dataset import Wanted
    from evalflow.data.rows import Rows
    from evalflow.fitting.outcome import Fitted


def wanted_columns(spec: "EvaluationSpec") -> "list[Wanted]":
    """The columns that fitted models and their folds need."""
    if not any(model.is_fitted for model in spec.models.values()):
        return []
    from evalflow.fitting import columns

    return columns.wanted(spec)


def fit_models(
    rows: "Rows", spec: "EvaluationSpec", context: "Context", load_training: "Callable[[str], Rows]"
) -> "Fitted":
    """Fit each fitted model to all rows, and predict each fold from the rows outside it."""
    if spec.task == "path":
        from evalflow.fitting.path.analysis import analyse_paths

        return analyse_paths(rows, spec, context)
    from evalflow.fitting.validation import cross_validate

    return cross_validate(rows, spec, context, load_training)
