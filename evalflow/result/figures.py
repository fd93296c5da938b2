"""Charts and tables as plain data, already thinned, so that a report can be drawn from the result alone."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True, kw_only=True)
class Titled:
    title: str
    caption: str = ""  # how to read it
    section: str = ""  # figures that share one appear together under that heading


@dataclass(slots=True, kw_only=True)
class Trace:
    """One set of marks. Traces that name a model take that model's colour and dash in every chart.

    `low` and `high` are a band around a line or a reference, and whiskers on other marks. A null `y` is a gap.
    """

    name: str
    model: str | None = None
    mark: Literal["line", "points", "bars", "steps", "reference"] = "line"  # `steps` outlines a histogram
    x: list[float] | list[str]
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None
    notes: list[str] | None = None  # added to each point's hover title


@dataclass(slots=True, kw_only=True)
class Rule:
    """A labelled line across a chart, such as a gate's bound."""

    value: float
    label: str = ""
    axis: Literal["x", "y"] = "y"


@dataclass(slots=True, kw_only=True)
class Chart(Titled):
    kind: Literal["chart"] = "chart"
    x_label: str
    y_label: str
    x_scale: Literal["number", "log", "time", "category"] = "number"  # times are ISO text
    traces: list[Trace] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    flags: dict[str, str] = field(default_factory=dict)  # by x, `failed` or `error`: what is marked above the lines


@dataclass(slots=True, kw_only=True)
class Table(Titled):
    """Numbers are formatted when they are drawn."""

    kind: Literal["table"] = "table"
    columns: list[str]
    rows: list[list[str | int | float | None]]


@dataclass(slots=True, kw_only=True)
class Heatmap(Titled):
    """A matrix, such as a confusion matrix. A cell is shaded by its share of its row."""

    kind: Literal["heatmap"] = "heatmap"
    x_label: str
    y_label: str
    columns: list[str]
    rows: list[str]
    values: list[list[float]]
    notes: list[list[str]] | None = None  # a few words in each cell


@dataclass(slots=True, kw_only=True)
class ForestRow:
    label: str
    model: str | None = None
    value: float | None
    low: float | None = None
    high: float | None = None
    bound: float | None = None  # of a gate
    failed: bool = False  # whether a gate failed here
    remark: str = ""  # or how else it did not pass: `warned`, `waived` or `skipped`


@dataclass(slots=True, kw_only=True)
class Forest(Titled):
    """A dot and an interval for each estimate, from top to bottom."""

    kind: Literal["forest"] = "forest"
    x_label: str
    estimates: list[ForestRow]
    reference: float | None = 0.0


@dataclass(slots=True, kw_only=True)
class Arrow:
    """A path from a cause to an effect. A two-headed one is a correlation, of the errors where there are any."""

    source: str
    target: str
    value: float | None
    p_value: float | None = None  # drawn dashed above 0.05
    two_headed: bool = False


@dataclass(slots=True, kw_only=True)
class Diagram(Titled):
    """An acyclic path diagram. It is laid out when it is drawn."""

    kind: Literal["diagram"] = "diagram"
    variables: list[str]
    arrows: list[Arrow]
    errors: dict[str, float | None] = field(default_factory=dict)  # the number on each variable's error arrow


Figure = Chart | Table | Heatmap | Forest | Diagram
