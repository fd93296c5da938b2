"""How well a model of numbers did on each row, by the measure that suits what it predicts."""

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.metrics.ids import split_id
from evalflow.metrics.losses import Bias, Loss
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.regression.defaults import is_pricing
from evalflow.tasks.regression.forms import MEDIAN
from evalflow.tasks.regression.outputs import quantiles_of, why_quantiles_differ
from evalflow.tasks.regression.quantile_metrics import crps_of_rows, pinball_of_rows


def losses(spec: EvaluationSpec, data: RowTerms) -> list[Loss]:
    """A model that gives quantiles expects larger errors where they are far apart."""
    quantiles = list(quantiles_of(data.roles).values())
    width = abs(quantiles[-1] - quantiles[0]) if len(quantiles) > 1 else None
    of_point = [_of_prediction(spec, data, width)] if "prediction" in data.roles.terms or not quantiles else []
    if not quantiles or spec.fits_models:  # a fit's interval only follows from its errors
        return of_point
    if not why_quantiles_differ(data.roles):
        return [*of_point, Loss("crps", crps_of_rows(data), expected=width)]
    return [*of_point, *(_pinball(data, *each, width) for each in quantiles_of(data.roles).items())]


def bias(spec: EvaluationSpec, data: RowTerms) -> Bias | None:
    """Only a mean should be unbiased, and a quantile is none."""
    prediction = data.roles.terms.get("prediction")
    quantiles = [each.key for each in quantiles_of(data.roles).values()]
    if prediction is None or prediction.key in quantiles or _scored_quantile(spec, data):
        return None
    return Bias("bias", data.target, prediction)


def _of_prediction(spec: EvaluationSpec, data: RowTerms, width: Term | None) -> Loss:
    if share := _scored_quantile(spec, data):
        return _pinball(data, share, data.prediction, width)
    if is_pricing(spec):  # most claims are 0, so the absolute error would favour a price of 0
        return Loss("mse", np.square(data.error), expected=np.square(data.prediction))
    return Loss("mae", abs(data.error), expected=width)


def _pinball(data: RowTerms, share: float, predicted: Term, width: Term | None) -> Loss:
    return Loss(f"pinball(quantile={share:g})", pinball_of_rows(data, share, predicted), expected=width)


def _scored_quantile(spec: EvaluationSpec, data: RowTerms) -> float | None:
    """The quantile that a plain prediction stands for, if the config scores it as one."""
    named = map(split_id, spec.named_metrics)
    shares = (float(str(given["quantile"])) for name, given in named if name == "pinball" and "quantile" in given)
    return None if data.roles.beside_intervals else next((share for share in shares if share != MEDIAN), None)
