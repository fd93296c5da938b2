"""Figures as inline SVG, styled by templates/style.css.

Positions are percentages and sizes are pixels, so a figure fills any width while its text keeps its size.
"""

from collections.abc import Sequence

from markupsafe import Markup

from evalflow.reports.svg.chart import draw_chart
from evalflow.reports.svg.forest import draw_forest, gauge
from evalflow.reports.svg.heatmap import draw_heatmap
from evalflow.reports.svg.marks import model_styles
from evalflow.result.figures import Chart, Diagram, Figure, Forest, Heatmap

__all__ = ["draw", "gauge", "width"]

_CHARACTERS_IN_HALF = 72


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
        return "third" if figure.x_scale in ("number", "log") else "half"
    if isinstance(figure, Heatmap):
        return "third" if len(figure.columns) <= 4 else "half"
    if isinstance(figure, Forest):
        return "half"
    if isinstance(figure, Diagram):
        return "full"
    longest = max(
        (sum(len(each) + 3 if isinstance(each, str) else 10 for each in row) for row in figure.rows), default=0
    )
    return "full" if longest > _CHARACTERS_IN_HALF else "half"
