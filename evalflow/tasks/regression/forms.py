"""Models that predict a number."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError

from evalflow.fitting.forms import EstimatorModel, MultilevelModel, OlsModel, PoissonModel
from evalflow.spec.forms import Fraction, Name
from evalflow.spec.models import ModelSpec, Prediction, SuppliedModel
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec

MEDIAN = 0.5
_DIGITS = 12  # of a share; (1 − 0.8) / 2 must be the quantile 0.1, though it is 0.09999999999999998


def rounded_share(share: float) -> float:
    return round(share, _DIGITS)


def quantile_role(share: float) -> str:
    return f"quantile {rounded_share(share)}"


def central_levels(shares: list[float]) -> list[float]:
    """The levels of the central intervals that these quantiles make, from the narrowest."""
    return sorted(
        rounded_share(1 - 2 * share) for share in shares if share < MEDIAN and rounded_share(1 - share) in shares
    )


class NumberPrediction(Prediction):
    """A predicted number, perhaps with a central prediction interval."""

    defining_keys = ("level",)

    lower: Name | None = key(None, "The column of the prediction interval's lower end.")
    upper: Name | None = key(None, "The column of the prediction interval's upper end.")
    level: Fraction | None = key(None, "The prediction interval's nominal level, such as 0.8.")

    @property
    def columns(self) -> dict[str, str]:
        named = {"prediction": self.prediction, "lower": self.lower, "upper": self.upper}
        return {role: column for role, column in named.items() if column}

    def nominal_level(self, confidence: float) -> float | None:
        return self.level

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        for given, needed in ("lower", "upper"), ("upper", "lower"), ("level", "lower"):
            if getattr(self, given) is not None and not getattr(self, needed):
                yield Problem(f"`{given}` needs `{needed}`. Add it.", is_absence=True)
        if self.level in (0, 1):
            yield Problem("Expected a level above 0 and below 1, such as 0.8.", ("level",))

    def why_incomparable(self, metric: str, baseline: ModelSpec) -> str | None:
        if metric == "interval_width" and self.lower and self.level is None:
            return "its interval may be narrower only because its level is lower. Add `level`, such as 0.8."
        return None


def _share_of(written: Any) -> float:
    try:
        share = rounded_share(TypeAdapter(Fraction).validate_python(written))
    except ValidationError:
        share = 0
    if not 0 < share < 1:
        raise ValueError(f"Expected a quantile above 0 and below 1, such as 0.1 or 10%, found {written!r}.")
    return share


def _by_rising_share(written: Any) -> dict[str, Any]:
    """With each share in its one spelling."""
    if not isinstance(written, dict) or not written:
        raise ValueError("Expected each quantile with its column, such as {0.1: low, 0.5: median, 0.9: high}.")
    columns: dict[float, Any] = {}
    for name, column in written.items():
        share = _share_of(name)
        if share in columns:
            raise ValueError(f"The quantile {share:g} is given twice. Remove one.")
        columns[share] = column
    return {str(share): columns[share] for share in sorted(columns)}


class QuantilePrediction(SuppliedModel):
    """Predicted quantiles, perhaps with a predicted number."""

    form = "quantiles"

    quantiles: Annotated[dict[str, Name], BeforeValidator(_by_rising_share)] = Field(
        description="The column of each predicted quantile, such as {0.1: low, 0.9: high}."
    )
    prediction: Name | None = key(None, "The column of predictions. Default: that of the quantile 0.5.")

    @property
    def shares(self) -> list[float]:
        return [float(share) for share in self.quantiles]

    @property
    def columns(self) -> dict[str, str]:
        prediction = self.prediction or self.quantiles.get(str(MEDIAN))
        of_quantiles = {quantile_role(float(share)): column for share, column in self.quantiles.items()}
        return {"prediction": prediction, **of_quantiles} if prediction else of_quantiles

    def nominal_level(self, confidence: float) -> float | None:
        levels = central_levels(self.shares)
        return levels[0] if len(levels) == 1 else None


MODEL_FORMS = (NumberPrediction, QuantilePrediction, OlsModel, PoissonModel, MultilevelModel, EstimatorModel)
