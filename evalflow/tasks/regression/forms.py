"""Models that predict a number."""

from collections.abc import Iterator

from evalflow.fitting.forms import EstimatorModel, MultilevelModel, OlsModel, PoissonModel
from evalflow.spec.forms import Fraction, Name
from evalflow.spec.models import Prediction
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec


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


MODEL_FORMS = (NumberPrediction, OlsModel, PoissonModel, MultilevelModel, EstimatorModel)
