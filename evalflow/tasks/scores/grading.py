"""Whether the graded rows look like a random part of all rows, as `corrected_mean` needs.

A random part has about the same mean as the whole, of anything. Bernstein's inequality bounds the chance of a larger
gap for any distribution, so a random part is refused less than once in a million runs. Nothing can show a choice that
was made by the true grade alone.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import polars as pl

from evalflow.core.columns import CLUSTER, FREQUENCY, model_column
from evalflow.core.wording import number, percent, slice_name
from evalflow.data.rows import Rows
from evalflow.data.slices import MAX_SLICES, slice_input
from evalflow.errors import DataError
from evalflow.result.records import Finding
from evalflow.spec.sections import SliceColumn
from evalflow.tasks.scores.keys import ScoresSpec, role_of

_REFUSED_BELOW = 1e-6  # a nightly run must not stop by chance
_FLAGGED_BELOW = 0.01  # the bound is loose, so a random part is flagged far less often than this
_REMEDY = "Grade rows that are drawn at random, or evaluate each stratum by itself with a `filter`."


class _GradedMean(NamedTuple):
    """The means of some number for each row."""

    of_all: float
    of_graded: float
    chance: float  # at most, of so large a gap in a random part


def check_grading(spec: ScoresSpec, rows: Rows) -> Iterator[Finding]:
    """Raises where the judge's scores plainly chose the graded rows."""
    parts = {part.column: part for slicing in spec.listed_slicings for part in slicing.columns if not part.cuts}
    for judge, grades in spec.corrections:
        for model in spec.models:
            graded = _GradedPart(rows, pl.col(model_column(model, role_of(grades))).is_not_null())
            if not 0 < graded.count < rows.count:
                continue
            subject = f"The rows of {model} that have a {grades}"
            doubts = list(_doubts_by_score(graded, pl.col(model_column(model, role_of(judge))), judge))
            if plain := [why for chance, why in doubts if chance < _REFUSED_BELOW]:
                raise DataError(
                    f"{subject} are not a random part, so they cannot correct {judge}: {plain[0]}. {_REMEDY}"
                )
            # A slice's own estimate is sound whatever share of it was graded, so this is no cause to refuse.
            doubts += [_doubt_by_slice(graded, part) for part in parts.values()]
            if likely := [why for chance, why in doubts if chance < _FLAGGED_BELOW]:
                message = f"{subject} do not look random, so corrected_mean may be biased: {likely[0]}. {_REMEDY}"
                yield Finding("grades_not_random", message, model, prominent=True)


class _GradedPart:
    def __init__(self, rows: Rows, is_graded: pl.Expr) -> None:
        self.rows = rows
        self.is_graded = is_graded
        self.frequency = pl.col(FREQUENCY) if FREQUENCY in rows.table.schema else pl.repeat(1.0, pl.len())
        self.count = self._sum(is_graded)

    def _by_part(self, **aggregates: pl.Expr) -> pl.DataFrame:
        (found,) = self.rows.table.ask(lambda part: part.select(**aggregates))
        return found

    def _sum(self, values: pl.Expr) -> float:
        return float(self._by_part(total=(values * self.frequency).sum())["total"].sum())

    def gap(self, values: pl.Expr) -> _GradedMean:
        of_all = self._sum(values) / self.rows.count
        centred = values - of_all
        found = self._by_part(
            graded=(centred * self.is_graded * self.frequency).sum(),
            squares=(centred**2 * self.frequency).sum(),
            largest=centred.abs().max(),
        )
        graded, squares, largest = found.select(pl.sum("graded", "squares"), pl.max("largest")).row(0)
        chance = self.chance(graded, squares / self.rows.count, largest)
        return _GradedMean(of_all, of_all + graded / self.count, chance)

    def chance(self, excess: float, variance: float, largest: float) -> float:
        """That a random part's sum exceeds its share by so much. The other rows fall short by the same."""
        gap = abs(excess) / min(self.count, self.rows.count - self.count)
        if gap <= 1e-9 * largest or not variance:  # rounding
            return 1.0
        return min(2 * math.exp(-self._draws * gap * gap / (2 * variance + 2 * largest * gap / 3)), 1.0)

    @cached_property
    def _draws(self) -> float:
        """Of the graded rows or the others, whichever are fewer. They may have been drawn as whole clusters."""
        fewer = min(self.count, self.rows.count - self.count)
        if CLUSTER not in self.rows.table.schema:
            return fewer
        chosen = self.rows.table.filter(self.is_graded == (fewer == self.count))
        (found,) = chosen.select(CLUSTER, self.frequency.alias("rows")).ask(lambda part: part.group_by(CLUSTER).sum())
        sizes = found.group_by(CLUSTER).sum()["rows"]
        return fewer**2 / float((sizes**2).sum())  # Kish's effective number


def _doubts_by_score(graded: _GradedPart, values: pl.Expr, judge: str) -> Iterator[tuple[float, str]]:
    """People tend to review what the judge failed, or what it was unsure of."""
    level = graded.gap(values)
    spread = graded.gap((values - level.of_all).abs())
    for gap, what in (level, f"their mean {judge}"), (spread, f"their mean distance from the mean {judge}"):
        yield gap.chance, f"{what} is {number(gap.of_graded)}, and that of all rows {number(gap.of_all)}"


def _doubt_by_slice(graded: _GradedPart, part: SliceColumn) -> tuple[float, str]:
    """Of the slice whose share of the graded rows is the least likely."""
    counts = {"rows": graded.frequency, "graded": graded.frequency * graded.is_graded}
    value = slice_input(part).values.cast(pl.String)
    (found,) = graded.rows.table.ask(
        lambda rows: rows.select(value=value, **counts).group_by("value").sum().head(MAX_SLICES)
    )
    doubts = []
    for name, rows, of_graded in found.group_by("value").sum().sort("value").rows():
        share = rows / graded.rows.count
        chance = graded.chance(of_graded - share * graded.count, share * (1 - share), max(share, 1 - share))
        shares = f"{percent(of_graded / graded.count)} of them, and {percent(share)} of all rows"
        doubts.append((chance, f"{slice_name({part.column: name})} has {shares}"))
    chance, why = min(doubts)
    return chance * len(doubts), why  # Bonferroni
