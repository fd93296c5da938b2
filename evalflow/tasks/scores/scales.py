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
from evalflow.tasks.scores.keys import ScoresSpec, role_of


@dataclass(frozen=True)
class Scale:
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
    scales: Mapping[str, Scale]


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


def scale_of(score: str, spec: ScoresSpec, rows: Rows) -> Scale:
    ranges = [rows.ranges[model_column(model, role_of(score))] for model in spec.models]
    ends = [end for both in ranges for end in both if end is not None]  # a partial score may be blank throughout
    return Scale(
        lowest=min(ends, default=0.0),
        highest=max(ends, default=0.0),
        is_binary=not rows.ranges[other_values_column(score)][1],
        is_partial=score in spec.partial_scores,
    )
