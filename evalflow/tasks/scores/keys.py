"""The config of the task: the scores with their directions, and each model's columns."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from evalflow.errors import ConfigError, listing, suggest
from evalflow.metrics.definition import Better
from evalflow.metrics.ids import split_id
from evalflow.spec.forms import Name
from evalflow.spec.models import SuppliedModel
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EVERY_MODEL, EvaluationSpec

PLACEHOLDER = "{score}"


def role_of(score: str) -> str:
    """A score may have any name, so it is kept apart from the roles that every task has."""
    return f"score {score}"


def _pattern_or_mapping(value: Any) -> Any:
    is_mapping = isinstance(value, dict) and all(column and isinstance(column, str) for column in value.values())
    if not (value and (is_mapping or isinstance(value, str))):
        raise ValueError(
            'Expected a pattern such as "{score}_v1", or a mapping such as {correct: ok_v1, cost: usd_v1}.'
        )
    return value


def _with_directions(value: Any) -> Any:
    if not isinstance(value, dict):
        raise ValueError("Give each score its good direction, as in {correct: higher, latency_ms: lower}.")
    return value


class ScoreColumns(SuppliedModel):
    form = "scores"

    # A mapping once loaded.
    scores: Annotated[str | dict[str, str], BeforeValidator(_pattern_or_mapping)] = key(
        PLACEHOLDER, 'A pattern such as "{score}_v1", or each score with its column. Default: the scores\' own names.'
    )

    @property
    def by_score(self) -> dict[str, str]:
        return self.scores if isinstance(self.scores, dict) else {}

    @property
    def columns(self) -> dict[str, str]:
        return {role_of(score): column for score, column in self.by_score.items()}

    def spelled_out(self, scores: list[str]) -> "ScoreColumns":
        if isinstance(pattern := self.scores, dict):
            return self
        return self.model_copy(update={"scores": {score: pattern.replace(PLACEHOLDER, score) for score in scores}})

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        assert isinstance(evaluation, ScoresSpec)
        for score in (each for each in self.by_score if each not in evaluation.scores):
            yield Problem(f"There is no score {score!r}. {suggest(score, evaluation.scores)}", ("scores", score))
        if lacking := [score for score in evaluation.scores if score not in self.by_score]:
            yield Problem(f"Every model needs every score. Name a column for {listing(lacking)}.", is_absence=True)
        uses = Counter(column.casefold() for column in self.by_score.values())
        if shared := [column for column in self.by_score.values() if uses[column.casefold()] > 1]:
            yield Problem(
                f'Several scores would be read from the column {shared[0]!r}. Write a pattern, such as "{PLACEHOLDER}" '
                f'or "{PLACEHOLDER}_v1".'
            )


class ScoresSpec(EvaluationSpec):
    scores: Annotated[dict[Name, Better], BeforeValidator(_with_directions)] = Field(
        min_length=1, description="Each score with its good direction: `higher` or `lower`."
    )

    @model_validator(mode="before")
    @classmethod
    def _spell_out_columns(cls, keys: Any) -> Any:
        """After this, a model names its columns as in any other task. Long data need not list its models."""
        if not (isinstance(keys, dict) and isinstance(keys.get("scores"), dict)):
            return keys
        models = keys.get("models", {EVERY_MODEL: ScoreColumns()} if keys.get("long") else {})
        if not isinstance(models, dict):
            return keys
        return keys | {"models": {name: model.spelled_out(list(keys["scores"])) for name, model in models.items()}}

    def arguments_of(self, metric: str) -> list[dict[str, str]]:
        """Of each id of that metric which the config names."""
        found = []
        for text in self.named_metrics:
            with suppress(ConfigError):  # a faulty id is reported at its own line
                name, arguments = split_id(text)
                if name == metric:
                    found.append({key: str(value) for key, value in arguments.items()})
        return found

    @property
    def corrections(self) -> list[tuple[str, str]]:
        """For each `corrected_mean`: the judge's score, and the true grades that correct it."""
        pairs = ((each.get("of", ""), each.get("by", "")) for each in self.arguments_of("corrected_mean"))
        return list(dict.fromkeys(pairs))

    @property
    def partial_scores(self) -> set[str]:
        """Those that only some rows have, so that a blank drops no row."""
        return {grades for judge, grades in self.corrections if grades != judge}

    @property
    def passed_or_failed(self) -> list[str]:
        """The scores that `pass_at` counts."""
        return list(dict.fromkeys(each.get("of", "") for each in self.arguments_of("pass_at")))
