"""The forms in which a config may give a model. Each task lists those that it takes, and may add its own."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from evalflow.spec.forms import Name, Whole
from evalflow.spec.section import Problem, Section, key

if TYPE_CHECKING:
    from evalflow.spec.sections import EvaluationSpec


class ModelSpec(Section):
    """One form of model. Its fields are its keys."""

    form: ClassVar[str]  # the key that marks it, such as `score`; or a key with one value, such as `fit: ols`
    is_fitted: ClassVar[bool] = False  # evalflow makes its predictions
    has_fit_values: ClassVar[bool] = False
    gives_only_labels: ClassVar[bool] = False
    defining_keys: ClassVar[tuple[str, ...]] = ()  # a change to one changes what the model's numbers mean

    artifact: Name | None = key(None, "The model's file or folder. It is hashed for the provenance, and never loaded.")
    version: Name | None = key(None, "The model's version, for the provenance.")

    @classmethod
    def needs_no_mark(cls) -> bool:
        """Whether the key that marks the form has a default, and so may be left out."""
        return cls.form in cls.model_fields and not cls.model_fields[cls.form].is_required()

    @property
    def columns(self) -> dict[str, str]:
        """The column of each of its outputs, by role."""
        return {}

    @property
    def joined_dataset(self) -> str | None:
        """The dataset that holds those columns, if it is not the evaluation's own."""
        return None

    def nominal_level(self, confidence: float) -> float | None:
        """The share of targets that its prediction interval is meant to hold, where that is known."""
        return None

    def problems(self, evaluation: "EvaluationSpec") -> Iterator[Problem]:
        """What is wrong with its keys, together or with the evaluation's."""
        return iter(())

    def why_incomparable(self, metric: str, baseline: "ModelSpec") -> str | None:
        """Why a difference from the baseline in this metric would say nothing, if so."""
        return None


class SuppliedModel(ModelSpec):
    """A model whose outputs are in the data. By default it has one, which is named after its form."""

    dataset: Name | None = key(None, "Another dataset that holds this model's columns, joined on `id`.")
    n_features: Whole | None = key(None, "How many features the model has, for adjusted_r2.")

    @property
    def columns(self) -> dict[str, str]:
        return {self.form: str(getattr(self, self.form))}

    @property
    def joined_dataset(self) -> str | None:
        return self.dataset


class Prediction(SuppliedModel):
    """What `name: column` stands for, in most tasks."""

    form = "prediction"

    prediction: Name = Field(description="The column of predictions.")
