"""Lines, points and bars on two axes."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from evalflow.core.wording import interval, nearest, number
from evalflow.reports.svg.axes import Axis, category_axis, log_axis, number_axis, seconds, time_axis
from evalflow.reports.svg.marks import CHARACTER, NO_DATA, STYLES, at, finite, frame, label, legend, line, marker, title
from evalflow.reports.text import shortened
from evalflow.result.figures import Chart, Rule, Trace

_HEIGHT = 200
_LINE = 13  # pixels of a line of text
_NARROWEST = 280  # pixels of plotting area on a phone
_SHORTEST_TICK = 12  # characters; a date fits
_HOVER_POINTS = 60  # along all the lines of a chart
_MARKED_POINTS = 16  # a line with more has no markers
_MOST_BANDS = 4  # more would hide one another
_MOST_POINTS = 1_500  # in a chart, which keeps the page small
_FLAGS = {"failed": ("✕", "a gate failed"), "error": ("!", "the run ended in an error")}
_BARS_SHARE = 0.76  # of a category's width; the rest parts it from its neighbours


class _Point(NamedTuple):
    place: int
    x: float
    y: float | None
    low: float | None
    high: float | None


def draw_chart(chart: Chart, styles: dict[str, int]) -> str:
    position, axis_of = _x_scale(chart)
    traces = [(trace, _points(trace, position)) for trace in chart.traces]
    traces = [(trace, points) for trace, points in traces if any(finite(each.y) or finite(each.low) for each in points)]
    if not traces:
        return NO_DATA
    plot = _Plot(chart, traces, axis_of)
    parts = plot.axes()
    keys = dict[str, str]()
    looks = _looks([trace for trace, _ in traces], styles)
    for (trace, points), (style, look) in zip(traces, looks, strict=True):
        parts.append(f'<g class="{look}">{title(trace.name)}{"".join(plot.marks(trace, points, style))}</g>')
        if trace.name:
            keys.setdefault(trace.name, f'<g class="{look}">{_key(trace, style)}</g>')
    parts += map(plot.rule, chart.rules)
    flags = {x: _FLAGS[kind] for x, kind in chart.flags.items() if any(x in trace.x for trace, _ in traces)}
    parts += (plot.flag(position(x), f"{x}: {meaning}", sign) for x, (sign, meaning) in flags.items())
    keys |= {meaning: label(sign, 13, 10, "mid failed") for sign, meaning in flags.values()}
    return legend(keys) + frame(chart.title, parts, _HEIGHT, (24 + plot.headroom, 20, 40 + plot.stagger, plot.left))


def _x_scale(chart: Chart) -> tuple[Callable[[Any], float], Callable[[list[float]], Axis]]:
    values = dict.fromkeys(x for trace in chart.traces for x in trace.x)
    if chart.x_scale == "number":
        return float, number_axis
    if chart.x_scale == "log":
        return float, log_axis
    if chart.x_scale == "time":
        try:
            return {x: seconds(str(x)) for x in values}.__getitem__, time_axis
        except ValueError:
            pass  # periods that are not dates are still in order
    names = [x if isinstance(x, str) else number(x) for x in values]
    most_ticks = _ticks_in_a_line(names)
    if chart.x_scale == "category" and len(names) <= 2 * most_ticks:
        most_ticks = len(names)  # on two lines, if need be
    return {x: place for place, x in enumerate(values)}.__getitem__, lambda _: category_axis(names, most_ticks)


def _ticks_in_a_line(names: list[str]) -> int:
    return _NARROWEST // int(min(max(map(len, names), default=0) + 1, 11) * CHARACTER)


def _points(trace: Trace, position: Callable[[Any], float]) -> list[_Point]:
    absent: list[float | None] = [None] * len(trace.y)
    columns = zip(map(position, trace.x), trace.y, trace.low or absent, trace.high or absent, strict=False)
    return [_Point(place, *values) for place, values in enumerate(columns) if math.isfinite(values[0])]


def _looks(traces: list[Trace], styles: dict[str, int]) -> Iterator[tuple[int, str]]:
    """A model keeps its own style, and its second trace of a kind is tinted. Other traces take what is free."""
    counts = Counter((trace.model, trace.mark) for trace in traces)
    seen = set[tuple[str | None, str]]()
    taken = {styles[trace.model] for trace in traces if trace.model in styles}
    free = [style for style in range(1, STYLES + 1) if style not in taken] or [0]
    ink_is_free = bool(taken)
    for place, trace in enumerate(traces):
        key = (trace.model, trace.mark)
        if trace.mark == "reference":
            yield 0, "reference"
        elif trace.model in styles and counts[key] <= 2:
            yield styles[trace.model], f"s{styles[trace.model]}" + (" tinted" if key in seen else "")
        elif trace.name == "reference" and not taken:  # what is compared with looks as a baseline does
            yield 0, "s0"
        elif ink_is_free and trace.model is None:
            ink_is_free = False
            yield 1, "ink"
        else:
            style = free.pop(0) if len(free) > 1 else place % STYLES + 1
            yield style, f"s{style}"
        seen.add(key)


def _key(trace: Trace, style: int) -> str:
    if trace.mark == "points":
        return marker(style, "13", "6")
    if trace.mark in ("bars", "steps"):
        return f'<rect class="{trace.mark}" x="4" y="1" width="18" height="10"/>'
    band = '<rect class="band" width="26" height="12"/>' if any(map(finite, trace.low or ())) else ""
    return band + line(0, 6, 26, 6, "line")


class _Plot:
    def __init__(
        self, chart: Chart, traces: list[tuple[Trace, list[_Point]]], axis_of: Callable[[list[float]], Axis]
    ) -> None:
        self.chart = chart
        self.count = len(traces)
        self.bars = [id(trace) for trace, _ in traces if trace.mark == "bars"]
        self.has_bands = sum(bool(trace.low) for trace, _ in traces) <= _MOST_BANDS
        points = [point for _, points in traces for point in points]
        xs = [point.x for point in points] + [rule.value for rule in chart.rules if rule.axis == "x"]
        ys = [point.y for point in points] + [rule.value for rule in chart.rules if rule.axis == "y"]
        if self.has_bands:
            ys += [end for point in points for end in (point.low, point.high)]
        slots = sorted({point.x for trace, points in traces if trace.mark in ("bars", "steps") for point in points})
        self.slot = min((right - left for left, right in pairwise(slots)), default=1.0)
        if slots:
            xs = [*xs, slots[0] - self.slot / 2, slots[-1] + self.slot / 2]
            ys = [*ys, 0.0]
        self.x = axis_of(xs)
        self.y = number_axis([y for y in ys if finite(y)] or [0.0], 7)
        self.left = max((len(text) for _, text in self.y.ticks), default=0) * CHARACTER + 10
        # Categories cannot be inferred from their neighbours, so crowded names take turns on two lines.
        names = [text for _, text in self.x.ticks]
        self.stagger = _LINE if chart.x_scale == "category" and len(names) > _ticks_in_a_line(names) else 0
        # An upright rule is named above the plot, where its name covers no line.
        self.headroom = _LINE if any(rule.axis == "x" and rule.label for rule in chart.rules) else 0

    def axes(self) -> list[str]:
        parts = [label(self.chart.y_label, -round(self.left), -12 - self.headroom, "name", most=52)]
        for tick, text in self.y.ticks:
            y = self._down(tick)
            parts += [line(0, y, "100%", y, "grid"), label(text, -6, y, "end", dy=4)]
        most = max(_NARROWEST // int(max(len(self.x.ticks), 1) * CHARACTER) - 1, _SHORTEST_TICK)
        short = shortened((text for _, text in self.x.ticks), most)
        for place, (tick, text) in enumerate(self.x.ticks):
            x = self._across(tick)
            end = _HEIGHT + 4 + self.stagger * (place % 2)
            parts += [line(x, _HEIGHT, x, end, "axis"), label(text, x, end + 13, "mid", short=short[text])]
        name = label(self.chart.x_label, "50%", _HEIGHT + 34 + self.stagger, "mid name", most=50)
        return [*parts, line(0, _HEIGHT, "100%", _HEIGHT, "axis"), name]

    def rule(self, rule: Rule) -> str:
        if rule.axis == "y":
            y = self._down(rule.value)
            # On the left, since a trend's newest point is on the right.
            return line(0, y, "100%", y, "rule") + label(rule.label, 4, y, "halo", dy=-4)
        x = self._across(rule.value)
        is_right = self.x.share(rule.value) > 0.6
        text = label(rule.label, x, -5, "halo end" if is_right else "halo", dx=-4 if is_right else 4)
        return line(x, -self.headroom, x, _HEIGHT, "rule") + text

    def flag(self, x: float, hover: str, sign: str) -> str:
        across = self._across(x)
        return f"<g>{title(hover)}{line(across, 0, across, _HEIGHT, 'flag')}{label(sign, across, 0, 'mid failed')}</g>"

    def marks(self, trace: Trace, points: list[_Point], style: int) -> Iterator[str]:
        drawn = [point for point in points if finite(point.y)]
        if trace.mark in ("points", "bars"):
            for point in _thinned(drawn, _MOST_POINTS // self.count):
                yield self._bar(trace, point) if trace.mark == "bars" else self._dot(trace, point, style)
            return
        yield self._paths(trace, points)
        if trace.mark == "reference":
            return
        is_marked = trace.mark == "line" and len(points) <= _MARKED_POINTS
        stretches = _unbroken_stretches(points, lambda point: finite(point.y))
        marked = (
            drawn if is_marked else [stretch[0] for stretch in stretches if len(stretch) == 1 and trace.mark == "line"]
        )
        for point in _thinned(marked, _HOVER_POINTS):
            yield marker(style, self._across(point.x), self._down(point.y), self._hover(trace, point))
        if is_marked:
            return
        for point in _thinned(drawn, _HOVER_POINTS // self.count):
            place = f'cx="{self._across(point.x)}" cy="{self._down(point.y)}"'
            yield f'<circle class="spot" {place} r="5">{self._hover(trace, point)}</circle>'

    def _paths(self, trace: Trace, points: list[_Point]) -> str:
        """Paths cannot take percentages, so they lie in a box of their own that stretches."""
        bands = []
        lines = []
        for stretch in _unbroken_stretches(
            points, lambda point: self.has_bands and finite(point.low) and finite(point.high)
        ):
            outline = [(each.x, each.high) for each in stretch] + [(each.x, each.low) for each in reversed(stretch)]
            bands.append(self._path(outline))
        for stretch in _unbroken_stretches(points, lambda point: finite(point.y)):
            corners = [(each.x, each.y) for each in stretch]
            if trace.mark == "steps":
                tops = [(x + side * self.slot / 2, y) for x, y in corners for side in (-1, 1)]
                corners = [(tops[0][0], 0), *tops, (tops[-1][0], 0)]
            lines.append(self._path(corners))
        kind = "steps" if trace.mark == "steps" else "line"
        band = f'<path class="band" d="{"".join(bands)}"/>' if bands else ""
        paths = f'{band}<path class="{kind}" d="{"".join(lines)}"/>'
        return f'<svg viewBox="0 0 2000 1000" preserveAspectRatio="none">{paths}</svg>'

    def _path(self, corners: list[tuple[float, float | None]]) -> str:
        return "M" + " ".join(
            f"{self.x.share(x) * 2000:.0f},{(1 - self.y.share(y or 0)) * 1000:.0f}" for x, y in corners
        )

    def _dot(self, trace: Trace, point: _Point, style: int) -> str:
        x = self._across(point.x)
        return self._whisker(x, point) + marker(style, x, self._down(point.y), self._hover(trace, point))

    def _bar(self, trace: Trace, point: _Point) -> str:
        size = self.slot * _BARS_SHARE / len(self.bars)
        left = point.x - self.slot * (_BARS_SHARE / 2) + size * self.bars.index(id(trace))
        bottom, top = sorted((self.y.share(0), self.y.share(point.y or 0)))
        width = self.x.share(left + size * 0.9) - self.x.share(left)
        box = f'x="{self._across(left)}" y="{at(1 - top)}" width="{at(width)}" height="{at(top - bottom)}"'
        whisker = self._whisker(self._across(left + size * 0.45), point)
        return f'<rect class="bars" {box}>{self._hover(trace, point)}</rect>{whisker}'

    def _whisker(self, x: str, point: _Point) -> str:
        has_interval = self.has_bands and finite(point.low) and finite(point.high)
        return line(x, self._down(point.low), x, self._down(point.high), "whisker") if has_interval else ""

    def _hover(self, trace: Trace, point: _Point) -> str:
        bound = nearest(point.y, (rule.value for rule in self.chart.rules))
        x = trace.x[point.place]
        span = interval(point.low, point.high, beside=bound)
        value = number(point.y, beside=bound) + (f" ({span})" if span else "")
        facts = [f"{self.chart.x_label} {x if isinstance(x, str) else number(x)}", f"{self.chart.y_label} {value}"]
        return title(f"{trace.name}: " + ", ".join(facts + (trace.notes or [])[point.place : point.place + 1]))

    def _across(self, x: float) -> str:
        return at(self.x.share(x))

    def _down(self, y: float | None) -> str:
        return at(1 - self.y.share(y or 0))


def _unbroken_stretches(points: list[_Point], is_drawn: Callable[[_Point], bool]) -> list[list[_Point]]:
    return [list(stretch) for drawn, stretch in groupby(points, is_drawn) if drawn]


def _thinned(points: list[_Point], most: int) -> list[_Point]:
    return points[:: math.ceil(len(points) / max(most, 1)) or 1]
