"""The keys of a drift evaluation, and the columns that they name."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator

from evalflow.metrics.ids import MetricId
from evalflow.spec import forms
from evalflow.spec.forms import Names
from evalflow.spec.section import key
from evalflow.spec.sections import EvaluationSpec


def _all_or_listed(value: object) -> object:
    if value == []:
        raise ValueError("This names no column. Write `all`, or list some.")
    return None if value == "all" else forms.listed(value)


class DriftSpec(EvaluationSpec):
    # None stands for `all`.
    columns: Annotated[list[forms.Name] | None, BeforeValidator(_all_or_listed, Literal["all"] | Names)] = key(
        None, "The columns to compare: `all` (the default), or a list."
    )
    ignore: Names = key([], "Columns to leave out of `all`, such as a target that today's rows lack.")
    period: Annotated[str, AfterValidator(forms.duration)] | None = key(
        None, "The periods into which `time` cuts the reference, such as 1h, 1d or 1w. Default: as long as today's."
    )

    @property
    def set_aside(self) -> dict[str, str]:
        """The columns that `all` leaves out for their part in the config, each with the reason."""
        reasons = {part.column: "times" for slicing in self.listed_slicings for part in slicing.columns if part.every}
        reasons |= dict.fromkeys(self.ignore, "`ignore`") | dict.fromkeys(self.id, "`id`")
        for role in ("time", "weight", "frequency", "cluster"):
            if column := getattr(self, role):
                reasons[column] = f"`{role}`"
        return reasons


def named_by(metrics: Sequence[MetricId]) -> list[str]:
    """The columns that these metrics ask for by name."""
    named = (each.arguments.get("column") for each in metrics if each.metric.uses == "distributions")
    return [column for column in dict.fromkeys(named) if isinstance(column, str)]
