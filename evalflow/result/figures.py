"""Charts and tables as plain data, already thinned, so that a report can be drawn from the result alone."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True, kw_only=True)
class Trace:
    """One set of marks. Traces that name a model take that model's colour and dash in every chart."""

    name: str
    model: str | None = None
    mark: Literal["line", "points", "bars", "reference"] = "line"
    x: list[float] | list[str]
    y: list[float | None]
    low: list[float | None] | None = None
    high: list[float | None] | None = None


@dataclass(slots=True, kw_only=True)
class Chart:
    kind: Literal["chart"] = "chart"
    title: str
    caption: str = ""
    x_label: str
    y_label: str
    x_scale: Literal["number", "time", "category"] = "number"  # times are ISO text
    traces: list[Trace] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Table:
    kind: Literal["table"] = "table"
    title: str
    caption: str = ""
    columns: list[str]
    rows: list[list[str | int | float | None]]


Figure = Chart | Table
