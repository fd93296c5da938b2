"""What each threshold would give: a table of operating points, and the chart of metrics against the threshold.

Both step through the positives and not through the scores, so they have as much detail for rare events as for others.
"""

import numpy as np

from evalflow.core.wording import number
from evalflow.engine.terms import Array
from evalflow.result.figures import Chart, Rule, Table, Trace
from evalflow.result.numbers import numbers
from evalflow.tasks.binary.score_levels import Levels
from evalflow.tasks.charts.binning import positions, round_grid, rounded

# The table has the highest threshold that reaches each of these recalls, and each of these selection rates.
_RECALLS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_SELECTION_RATES = (0.001, 0.01, 0.1)
_ROUNDING = 1e-9  # of a share: 3 of 10 positives reach a recall of 0.3

_GRID_POINTS = 60  # enough for a curve to look smooth
_TAIL = 0.001  # the share of a class that may lie beyond each end of the axis, so that outliers do not squeeze the rest
_LARGEST_JUMP = 0.1  # in recall or specificity between two points of the grid; with more, it is too coarse
_CLASS_SHARES = np.arange(1, 40) / 40  # the points then added, for each class
_CROWDED = 0.1  # where half of the positives lie within this share of the axis from 0, it is logarithmic


def operating_points(model: str, levels: Levels, *, weighted: bool) -> Table | None:
    """None without positives."""
    false_positives, true_positives = levels.selected.T
    selected = false_positives + true_positives
    if not true_positives[0]:
        return None
    shown = np.union1d(_reaching(true_positives, np.array(_RECALLS)), _reaching(selected, np.array(_SELECTION_RATES)))
    shown = shown[::-1]
    columns = {
        "threshold": levels.low[shown] * levels.sign,
        "weight selected" if weighted else "rows selected": selected[shown],
        "selection_rate": selected[shown] / selected[0],
        "recall": true_positives[shown] / true_positives[0],
        "precision": true_positives[shown] / selected[shown],
        "false_positive_rate": false_positives[shown] / false_positives[0],
    }
    return Table(
        title=f"Operating points: {model}",
        caption=f"A score at or {'above' if levels.sign > 0 else 'below'} the threshold is selected as positive.",
        section="Operating points",
        columns=list(columns),
        rows=[[*numbers(row)] for row in np.column_stack(list(columns.values()))],
    )


def _reaching(selected: Array, shares: Array) -> Array:
    """The highest level at which each share of the whole is selected. `selected` falls from level to level."""
    return np.asarray(np.searchsorted(-selected, -(shares - _ROUNDING) * selected[0], side="right") - 1)


def against_threshold(model: str, levels: Levels, chosen: float | None) -> Chart:
    thresholds, is_logarithmic = _thresholds_to_draw(levels)
    false_positives, true_positives = _selected_at(levels, thresholds).T
    negatives, positives = levels.selected[0]
    values = {
        "precision": true_positives / (true_positives + false_positives),
        "recall": true_positives / positives,
        "f1": 2 * true_positives / (true_positives + false_positives + positives),
        "specificity": 1 - false_positives / negatives,
    }
    x = (thresholds * levels.sign + 0.0)[:: levels.sign].tolist()
    rules = []
    if chosen is not None and (chosen > 0 or not is_logarithmic):
        rules.append(Rule(axis="x", value=chosen, label=f"in use: {number(chosen)}"))
    return Chart(
        title=f"Metrics against the threshold: {model}",
        caption=f"A {'higher' if levels.sign > 0 else 'lower'} threshold trades recall for precision.",
        x_label="threshold",
        y_label="value",
        x_scale="log" if is_logarithmic else "number",
        traces=[Trace(name=name, x=x, y=rounded(each[:: levels.sign])) for name, each in values.items()],
        rules=rules,
    )


def _thresholds_to_draw(levels: Levels) -> tuple[Array, bool]:
    """Round ones, and more where the scores crowd; and whether they need a logarithmic axis."""
    grid = round_grid(levels.histograms(), _TAIL, _GRID_POINTS)
    jumps = np.diff(_selected_at(levels, grid) / levels.selected[0], axis=0)
    if not (-jumps > _LARGEST_JUMP).any():
        return np.array(positions(grid)), False
    by_class = [levels.low[_reaching(selected, _CLASS_SHARES)] for selected in levels.selected.T if selected[0]]
    thresholds = np.concatenate([grid, *by_class])
    if levels.low[0] >= 0 and 0 < np.median(by_class[-1]) < _CROWDED * grid[-1]:
        return np.unique([float(f"{each:.3g}") for each in thresholds if each > 0]), True
    return np.unique(positions(thresholds)), False


def _selected_at(levels: Levels, thresholds: Array) -> Array:
    """The false and the true positives at each threshold."""
    # A score at the threshold is positive, though it was stored as a float32 or comes from a rounded mean.
    tolerance = 1e-7 * np.minimum(abs(thresholds), np.ptp(thresholds))
    return np.asarray(levels.selected[levels.mean.searchsorted(thresholds - tolerance)])
