"""Ranks and distances that would be misread: given as scores, they turn every list upside down."""

import math

import polars as pl

from evalflow.core.columns import model_column
from evalflow.data.table import LazyTable
from evalflow.data.vocabulary import words_of
from evalflow.errors import DataError
from evalflow.spec.models import ModelSpec
from evalflow.tasks.ranking.collapsing import ModelOutput
from evalflow.tasks.ranking.columns import COUNTS_UP, HAS_TIES, HITS, IS_WHOLE, LOWEST, RETRIEVED
from evalflow.tasks.ranking.keys import Score

_WORDS_FOR_RANK = {"rank", "ranks", "position", "pos"}
_CLEAR = 4  # standard errors; a model that only guesses is then refused about once in 30,000 runs


def refuse(queries: LazyTable, output: ModelOutput, declared: ModelSpec) -> None:
    def of_model(role: str) -> pl.Expr:
        return pl.col(model_column(output.model, role))

    answered = queries.filter(of_model(RETRIEVED) > 0)
    facts = {
        "are_whole": of_model(IS_WHOLE).all(),
        "count_up": of_model(COUNTS_UP).all(),
        "all_from_zero": (of_model(COUNTS_UP) & (of_model(LOWEST) == 0)).all(),
        "none_from_zero": (of_model(LOWEST) != 0).all(),
        "only_relevant": (of_model(HITS).list.len() == of_model(RETRIEVED)).all(),
        "untied": ~of_model(HAS_TIES).any(),
    }
    (by_part,) = answered.ask(lambda part: part.select(**facts))
    holds = {name: by_part[name].all() for name in facts}
    subject = output.column.subject
    column = output.column.column
    words = set(words_of(column))
    if output.is_rank:
        if not (holds["none_from_zero"] or holds["all_from_zero"]):
            raise DataError(
                f"{subject} has ranks of 0, but does not count 0, 1, 2 ... in every query. Derive a column under the "
                f"dataset's `columns`: `{column} + 1` if 0 is the first place, or `NULLIF({column}, 0)` if it is none."
            )
        if holds["only_relevant"] and not holds["untied"]:
            raise DataError(
                f"{subject} has tied ranks, and only relevant items. Items that are not listed may share those ranks, "
                "so a model that ties everything would look perfect. List the irrelevant items too; or break the ties "
                f"at random; or, if the lists are complete, derive a score under `columns`, as in `score: -{column}`."
            )
    elif holds["are_whole"] and words & _WORDS_FOR_RANK and "score" not in words:
        raise DataError(
            f"{subject} seems to hold ranks, but model {output.model!r} gives it as scores, of which the highest comes "
            f"first. Write `{{rank: {column}}}`; or, if they are scores, copy them to another name under `columns`."
        )
    elif holds["count_up"] and not isinstance(declared, Score) and _is_upside_down(answered, output.model):
        raise DataError(
            f"{subject} counts 1, 2, 3 ... in every query, and relevant items have the lower numbers, as ranks do. "
            f"Write `{{rank: {column}}}` if the lowest comes first, or `{{score: {column}}}` if the highest does."
        )


def refuse_as_baseline(queries: LazyTable, output: ModelOutput) -> None:
    """A gate compares with this model, which would be easy to beat if it were upside down."""
    if output.is_rank or not _is_upside_down(queries, output.model):
        return
    column = output.column.column
    raise DataError(
        f"A gate compares with {output.model}, whose items are in a clearly worse order than chance would give. If the "
        f"lowest {column!r} comes first, as with a distance, derive `score: -{column}` under the dataset's `columns`. "
        "If it really is so bad, gate with `min`, or compare with a constant score, which gives the value of chance."
    )


def _is_upside_down(answered: LazyTable, model: str) -> bool:
    """Whether relevant items lie clearly below the middle of their lists: a rank-sum test, by query."""
    hits = pl.col(model_column(model, HITS))
    length = pl.col(model_column(model, RETRIEVED)).cast(pl.Float64)
    found = hits.list.len().cast(pl.Float64)
    places = hits.list.eval(pl.element().struct.field("above").cast(pl.Float64)).list.sum()
    excess = places - found * (length - 1) / 2
    variance = found * (length - found) * (length + 1) / 12
    (sums,) = answered.ask(lambda part: part.select(excess=excess.sum(), variance=variance.sum()))
    return float(sums["excess"].sum()) > _CLEAR * math.sqrt(sums["variance"].sum())
