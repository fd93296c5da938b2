"""The table of a validation report: by score band or grade, what was predicted and what happened."""

from dataclasses import dataclass

import numpy as np

from evalflow.core.effective_size import effective_size
from evalflow.core.wording import slice_value
from evalflow.data.quantile_bins import bin_of_middle
from evalflow.data.rows import Rows
from evalflow.data.slicing import Slicing
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array
from evalflow.intervals.resampling import FEW_UNITS
from evalflow.result.figures import Table
from evalflow.result.numbers import numbers
from evalflow.tasks.binary.binomial_tests import RateTest, rate_test
from evalflow.tasks.binary.keys import BinarySpec
from evalflow.tasks.binary.score_levels import MOST_GRADES, Levels
from evalflow.tasks.charts.binning import FEWEST_ROWS

_BANDS = 10
_SECTION = "Score bands and grades"
_HOW_TO_READ = "The riskiest comes first. Capture is the share of all positives down to that line."
_ON_TESTS = " A small p-value says that the predicted rate is too low, and one near 1 that it is too high."
_ON_BANDS = " The bands are of about equal size, and equal scores stay together."
_ON_CLUSTERS = " The rows are clustered, so there are p-values only for a declared grade or by slice."
_ON_TIME = " Rows near in time may be alike, which binomial_p and jeffreys_p do not allow for"

_Column = list[str] | list[float | None]


@dataclass(frozen=True)
class Grades:
    """Arrays have a value for each grade."""

    names: dict[str, _Column]  # the table's first columns
    weights: Array  # by grade and class
    test: RateTest | None  # if the model gives probabilities
    order: Array  # from the riskiest


def declared_grades(slicing: Slicing, data: Summary) -> Grades:
    """Nothing may be read before the summary's `wait()`."""
    (column,) = slicing.spec.names
    weights = data.tally(data.target, 2)[FULL]
    test = rate_test(data) if "probability" in data.roles.terms else None
    mean_score = data.mean(data.roles.terms.get("probability", data.score))[FULL]
    order = np.argsort(-mean_score, kind="stable")
    names = [slice_value(each[column]) for each in slicing.slices]
    return Grades({column: names}, weights, test, order[slicing.rows[order] > 0])


def declared_table(model: str, grades: Grades, rows: Rows, spec: BinarySpec) -> Table:
    """Its p-values are those of the metrics, which a gate by grade judges."""
    remarks = f"{_ON_TIME}, so they may be too near 0 or 1." if rows.time_columns and grades.test else ""
    return _table(f"By {spec.grade}: {model}", remarks, grades, spec)


def score_table(model: str, levels: Levels, rows: Rows, spec: BinarySpec) -> Table:
    """By the model's own values if they are few, and otherwise by bands. No band is so small as to show a row."""
    room = rows.count // FEWEST_ROWS  # for so many bands
    why_untested = _why_untested(rows)
    remarks = why_untested if levels.expected is not None else ""
    if levels.are_single_scores and len(levels.low) <= min(MOST_GRADES, room):
        names: dict[str, _Column] = {"score": numbers(levels.low * levels.sign)}
        grades = _joined(levels, np.arange(len(levels.low)), names, spec, are_dependent=bool(why_untested))
        return _table(f"Grades: {model}", remarks, grades, spec)

    # Counted from the top, so that the first band is the nearest to the `top` of lift and capture_rate.
    band = bin_of_middle(levels.weights.sum(axis=1)[::-1], min(_BANDS, room))[::-1]
    starts = np.flatnonzero(np.diff(band, prepend=-1))
    ends = np.sort([levels.low[starts] * levels.sign, np.maximum.reduceat(levels.high, starts) * levels.sign], axis=0)
    names = {"from": numbers(ends[0]), "to": numbers(ends[1])}
    grades = _joined(levels, starts, names, spec, are_dependent=bool(why_untested))
    return _table(f"Score bands: {model}", _ON_BANDS + remarks, grades, spec)


def _why_untested(rows: Rows) -> str:
    """The sums by score say nothing of how alike the rows are, so their tests hold only for independent rows."""
    if rows.time_columns:
        return f"{_ON_TIME}, so this table leaves them out."
    return "" if rows.cluster_name is None else _ON_CLUSTERS


def _joined(
    levels: Levels, starts: Array, names: dict[str, _Column], spec: BinarySpec, *, are_dependent: bool
) -> Grades:
    """Each grade has the levels from one of `starts` to the next."""
    weights = np.add.reduceat(levels.weights, starts)
    order = np.arange(len(starts))[::-1]
    if levels.expected is None:
        return Grades(names, weights, None, order)
    squares = np.add.reduceat(levels.squares, starts)
    test = RateTest.of(weights, squares, np.add.reduceat(levels.expected, starts))
    is_too_few = bool(spec.weight) & (effective_size(weights.sum(axis=1), squares.sum(axis=1)) < FEW_UNITS)
    trials = np.where(is_too_few | are_dependent, np.nan, test.trials)
    return Grades(names, weights, test._replace(trials=trials), order)


def _table(title: str, remarks: str, grades: Grades, spec: BinarySpec) -> Table:
    order = grades.order
    size = grades.weights.sum(axis=1)[order]
    positives = grades.weights[order, 1]
    observed = positives / size
    test = RateTest(*(each[order] for each in grades.test)) if grades.test else None
    measures = {"weight" if spec.weight else "rows": size, "positives": positives}
    if test:
        measures["predicted"] = test.predicted
    measures["observed"] = observed
    measures["lift"] = observed / (positives.sum() / size.sum())
    measures["capture"] = np.cumsum(positives) / positives.sum()
    if test:
        measures["binomial_p"] = test.binomial_p
        measures["jeffreys_p"] = test.jeffreys_p
    labels = [[cells[index] for index in order] for cells in grades.names.values()]
    return Table(
        title=title,
        caption=_HOW_TO_READ + (_ON_TESTS if test and np.isfinite(test.jeffreys_p).any() else "") + remarks,
        section=_SECTION,
        columns=[*grades.names, *measures],
        rows=[list(row) for row in zip(*labels, *map(numbers, measures.values()), strict=True)],
    )
