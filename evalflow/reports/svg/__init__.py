"""Figures as inline SVG, styled by templates/style.css.

Positions are percentages and sizes are pixels, so a figure fills any width while its text keeps its size.
"""

from collections.abc import Sequence

from markupsafe import Markup

from evalflow.reports.svg.chart import draw_chart
from evalflow.reports.svg.forest import draw_forest, gauge
from evalflow.reports.svg.heatmap import characters_across, draw_heatmap
from evalflow.reports.svg.marks import model_styles
from evalflow.result.figures import Chart, Diagram, Figure, Forest, Heatmap, Table

__all__ = ["draw", "gauge", "width"]

_CHARACTERS_IN_HALF = 54  # of a printed page
_PERIODS_IN_HALF = 60  # more would blur into a band
_MATRIX_IN_HALF = 36  # characters of numbers, beside its labels


def draw(figure: Chart | Forest | Heatmap | Diagram, models: Sequence[str] = (), baseline: str | None = None) -> Markup:
    """The figure with its legend. `models` and `baseline` give each model the same look in every figure."""
    styles = model_styles(models, baseline)
    if isinstance(figure, Chart):
        return Markup(draw_chart(figure, styles))
    if isinstance(figure, Forest):
        return Markup(draw_forest(figure, styles))
    if isinstance(figure, Heatmap):
        return Markup(draw_heatmap(figure))
    from evalflow.reports.svg.diagram import draw_diagram

    return Markup(draw_diagram(figure))


def width(figure: Figure) -> str:
    """The share of a wide page that the figure needs: `third`, `half` or `full`."""
    if isinstance(figure, Chart):
        if figure.x_scale == "time" and any(len(trace.x) > _PERIODS_IN_HALF for trace in figure.traces):
            return "full"
        return "third" if figure.x_scale in ("number", "log") else "half"
    if isinstance(figure, Heatmap):
        if len(figure.columns) <= 4:
            return "third"
        return "half" if characters_across(figure) <= _MATRIX_IN_HALF else "full"
    if isinstance(figure, Forest):
        return "half"
    if isinstance(figure, Diagram):
        return "full"
    return "full" if _characters_across(figure) > _CHARACTERS_IN_HALF else "half"


def _characters_across(table: Table) -> int:
    """A heading wraps between its words, and a number has about six characters."""
    of_headings = [max(map(len, heading.split()), default=0) for heading in table.columns]
    of_rows = ([len(each) if isinstance(each, str) else 6 for each in row] for row in table.rows)
    return sum(max(column) + 2 for column in zip(of_headings, *of_rows, strict=False))
