"""What a score's values show of its scale. That chooses its interval, so it is the same for every model."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from evalflow.core.columns import model_column
from evalflow.data.rows import Rows
from evalflow.engine.roles import Roles
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.errors import DataError
from evalflow.tasks.scores.keys import ScoresSpec, role_of


@dataclass(frozen=True)
class ScoreScale:
    lowest: float
    highest: float
    is_binary: bool  # every value is 0 or 1
    is_partial: bool  # it is NaN in the rows that lack it

    @property
    def range(self) -> tuple[float, float]:
        """That its mean can take. The highest value seen is no bound, so only 0 and 1 give one."""
        if self.is_binary:
            return 0, 1
        return 0 if self.lowest >= 0 else -math.inf, math.inf


@dataclass(frozen=True, kw_only=True)
class ScoreRoles(Roles):
    model: str
    scales: Mapping[str, ScoreScale]


def score_values(data: RowTerms, score: str) -> Term:
    """The model's value of that score in each row."""
    return data.roles[role_of(score)]


def score_roles(data: RowTerms) -> ScoreRoles:
    assert isinstance(data.roles, ScoreRoles)
    return data.roles


def is_not_binary(values: pl.Expr) -> pl.Expr:
    return ((values != 0) & (values != 1) & values.is_not_nan()).fill_null(False)


def other_values_column(score: str) -> str:
    """It is 1 where any model has a value other than 0 and 1. So the ranges of the rows' columns tell the scale."""
    return f"role:other values of {score}"


def ranges_by_model(score: str, spec: ScoresSpec, rows: Rows) -> dict[str, tuple[float, float]]:
    """The lowest and the highest value of each model that has any: a partial score may be blank throughout."""
    ranges = {model: rows.ranges[model_column(model, role_of(score))] for model in spec.models}
    return {model: both for model, both in ranges.items() if None not in both}


def refuse_shares_beside_percentages(spec: ScoresSpec, rows: Rows) -> None:
    """Two tools may write one score as 0 to 1 and as 0 to 100. The scale would then decide every comparison."""
    for score in spec.scores:
        ranges = ranges_by_model(score, spec, rows)
        by_highest = {highest: model for model, (lowest, highest) in ranges.items() if lowest >= 0}
        if {1, 100} <= by_highest.keys():
            raise DataError(
                f"The score {score!r} goes up to 1 for the model {by_highest[1]!r} and up to 100 for "
                f"{by_highest[100]!r}, as shares and percentages do. Put them on one scale under the dataset's "
                "`columns`. If they are on one already, divide it by 100 for every model."
            )


def scale_of(score: str, spec: ScoresSpec, rows: Rows) -> ScoreScale:
    ends = [end for both in ranges_by_model(score, spec, rows).values() for end in both]
    return ScoreScale(
        lowest=min(ends, default=0.0),
        highest=max(ends, default=0.0),
        is_binary=not rows.ranges[other_values_column(score)][1],
        is_partial=score in spec.partial_scores,
    )
