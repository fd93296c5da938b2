"""Models that predict a class."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import BeforeValidator, Field

from evalflow.spec import forms
from evalflow.spec.forms import Name
from evalflow.spec.models import SuppliedModel
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec

ClassColumns = Annotated[str | dict[str, str], BeforeValidator(forms.class_columns)]


class Label(SuppliedModel):
    form = "label"
    gives_only_labels = True

    label: Name = Field(description="The column of predicted labels, even if they are numbers.")


class ScoresByClass(SuppliedModel):
    """A number for each class: in a column each, or in one column of lists."""

    classes: list[str] | None = key(None, "The classes of a list column, in its order.", min_length=2)

    @property
    def given(self) -> str | dict[str, str]:
        """A list column, a pattern, or the column of each class."""
        given: str | dict[str, str] = getattr(self, self.form)
        return given

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        if self.classes and len(set(self.classes)) < len(self.classes):
            yield Problem("A class is listed twice. Name each once.", ("classes",))
        if self.classes and isinstance(self.given, dict) and set(self.classes) != set(self.given):
            yield Problem(f"`classes` differs from the classes that `{self.form}` names. Remove it.", ("classes",))


class Probabilities(ScoresByClass):
    form = "probabilities"

    probabilities: ClassColumns = Field(description='A pattern such as "p_{class}", class: column, or a list column.')


class Logits(ScoresByClass):
    form = "logits"

    logits: ClassColumns = Field(description="As `probabilities`, before the softmax.")
