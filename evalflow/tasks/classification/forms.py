"""Models that predict a class."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from evalflow.data.labels import canonical
from evalflow.spec import forms
from evalflow.spec.forms import Name
from evalflow.spec.models import SuppliedModel
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec


def _distinct(labels: list[str]) -> list[str]:
    """In their one spelling, in which 1.0 is 1."""
    spelled = [canonical(label) for label in labels]
    if repeated := [label for label, count in Counter(spelled).items() if count > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice. Name each once.")
    return spelled


def _classes(value: object) -> object:
    is_list = isinstance(value, list | tuple) and len(value) > 1 and all(isinstance(each, str) for each in value)
    if not (is_list or (isinstance(value, str) and value)):
        raise ValueError("Expected a list of at least 2 classes, or the column that lists each row's own.")
    return value


ClassColumns = Annotated[str | dict[str, str], BeforeValidator(forms.class_columns)]
DistinctLabels = Annotated[list[Name], Field(min_length=1), AfterValidator(_distinct)]


class Label(SuppliedModel):
    form = "label"
    gives_only_labels = True

    label: Name = Field(description="The column of predicted labels, even if they are numbers.")


class Confidence(SuppliedModel):
    """The predicted label, and that label's probability."""

    form = "confidence"

    label: Name = Field(description="The column of predicted labels.")
    confidence: Name = Field(description="The column of each predicted label's probability.")

    @property
    def columns(self) -> dict[str, str]:
        return {"label": self.label, "confidence": self.confidence}


class ScoresByClass(SuppliedModel):
    """A number for each class: in a column each, or in one column of lists."""

    classes: Annotated[list[str] | Name, BeforeValidator(_classes)] | None = key(
        None, "The classes of a list column, in its order; or the column that lists each row's own."
    )

    @property
    def given(self) -> str | dict[str, str]:
        """A list column, a pattern, or the column of each class."""
        given: str | dict[str, str] = getattr(self, self.form)
        return given

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        if isinstance(self.classes, str):
            if isinstance(self.given, dict) or "{class}" in self.given or self.gives_only_labels:
                yield Problem(
                    "A column of classes needs one column of lists of numbers. List the classes.",
                    ("classes",),
                )
            return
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
