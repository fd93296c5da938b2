"""The key that makes a forecast a backtest."""

from collections.abc import Iterator
from typing import Self

from pydantic import model_validator

from evalflow.spec.forms import Name
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec

HORIZON = "horizon"  # the name of the slice column, and of the role


class ForecastSpec(EvaluationSpec):
    cutoff: Name | None = key(
        None, "The column of the last time that a forecast knew. Gives the slice column `horizon`."
    )

    @model_validator(mode="after")
    def _without_horizon_in_series(self) -> Self:
        """Without `cutoff`, it takes the horizon to tell the rows of one time apart. With it, they are one series."""
        series = [column for column in self.series if column.casefold() != HORIZON]
        return self.model_copy(update={"series": series}) if self.cutoff else self


def cutoff_of(spec: EvaluationSpec) -> str | None:
    return spec.cutoff if isinstance(spec, ForecastSpec) else None


def cutoff_problems(spec: EvaluationSpec) -> Iterator[Problem]:
    if not (cutoff := cutoff_of(spec)):
        return
    if not spec.time:
        yield Problem("`cutoff` needs `time`, the column of the times that are forecast. Add it.", is_absence=True)
    elif cutoff.casefold() == spec.time.casefold():
        yield Problem("`cutoff` is the last time that a forecast knew, and not `time` itself. Name that.", ("cutoff",))
    for name, model in spec.models.items():
        if model.is_fitted:
            message = "A model that is fitted here would train on rows after their `cutoff`. Supply its forecasts."
            yield Problem(message, ("models", name))
