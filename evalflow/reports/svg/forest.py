"""Dots with intervals: forest plots, and the gauge beside a gate's numbers."""

from itertools import accumulate, pairwise

from markupsafe import Markup

from evalflow.core.wording import interval, is_p_value
from evalflow.reports.checks import as_drawn, is_floor
from evalflow.reports.digits import EvenDigits, even_p
from evalflow.reports.svg.axes import Axis, number_axis
from evalflow.reports.svg.marks import (
    CHARACTER,
    NO_DATA,
    at,
    finite,
    frame,
    label,
    legend,
    line,
    marker,
    text_width,
    title,
)
from evalflow.reports.text import shortened
from evalflow.result.figures import Forest, ForestRow
from evalflow.result.records import Verdict

_MOST_ROWS = 60
_WIDEST_BESIDE = 135  # pixels; wider labels go above their marks
_LONGEST_ABOVE = 44
_ROW = 21  # pixels
_LABEL = 13


def draw_forest(forest: Forest, styles: dict[str, int]) -> str:
    estimates = forest.estimates[:_MOST_ROWS]
    if not any(finite(each.value) for each in estimates):
        return NO_DATA
    axis = _axis(estimates, [forest.reference, *(each.bound for each in estimates)])
    names = [_sign(each) + each.label for each in estimates]
    short = shortened(names, _LONGEST_ABOVE)
    values = [
        text if finite(each.value) else each.remark or "undefined"
        for each, text in zip(estimates, _values(estimates, forest), strict=True)
    ]
    widest = max(map(text_width, names))
    is_beside = widest <= _WIDEST_BESIDE
    # Rows that differ only in their model share a label.
    is_named = [True, *(a.label != b.label or a.model == b.model or bool(_sign(b)) for a, b in pairwise(estimates))]
    bottoms = list(accumulate(_ROW + (_LABEL if named and not is_beside else 0) for named in is_named))
    height = bottoms[-1] + 4
    parts = _scale(axis, forest, height)
    keys = dict[str, str]()
    for each, name, value, named, bottom in zip(estimates, names, values, is_named, bottoms, strict=True):
        y = bottom - 9
        style = styles.get(each.model or "", 1)
        tone = "failed" if each.failed else each.remark or "name"
        if named and is_beside:
            parts.append(label(name, -10, y + 4, f"end {tone}"))
        elif named:
            # Without the line, a dot far from its label could be taken for that of the next.
            top = bottom - _ROW - _LABEL + 1
            parts += [line(0, top, "100%", top, "grid"), label(name, 0, y - 9, f"halo {tone}", short=short[name])]
        parts += [label(value, "100%", y + 4, tone, dx=10), _row(each, value, axis, y, style)]
        keys[each.model or ""] = f'<g class="s{style}">{marker(style, "13", "6")}</g>'
    left = widest + 14 if is_beside else 8
    right = max(map(len, values)) * CHARACTER + 14
    omitted = len(forest.estimates) - len(estimates)
    note = f'<p class="note">results.json holds {omitted:,} more.</p>' if omitted else ""
    return (legend(keys) if len(keys) > 1 else "") + frame(forest.title, parts, height, (4, right, 40, left)) + note


def _values(estimates: list[ForestRow], forest: Forest) -> list[str]:
    if is_p_value(forest.x_label):
        return [even_p(each.value or 0.0, beside=each.bound) for each in estimates]
    is_change = forest.reference == 0
    digits = EvenDigits((each.value for each in estimates), digits=3 if is_change else 4)
    write = digits.signed if is_change else digits.number
    return [write(each.value or 0.0, beside=each.bound) for each in estimates]


def _sign(estimate: ForestRow) -> str:
    return "✕ " if estimate.failed else {"warned": "! ", "waived": "! ", "skipped": "○ "}.get(estimate.remark, "")


def _axis(estimates: list[ForestRow], lines: list[float | None]) -> Axis:
    """One vast interval must not flatten the rest, so it may run off the end."""
    values = [each for each in (*lines, *(each.value for each in estimates)) if finite(each)]
    ends = [end for each in estimates for end in (each.low, each.high) if finite(end)]
    widths = sorted(each.high - each.low for each in estimates if finite(each.low) and finite(each.high))
    low = min(values)
    high = max(values)
    reach = max(high - low, 2 * widths[len(widths) // 2] if widths else 0)
    return number_axis([*values, *(min(max(end, low - reach), high + reach) for end in ends)], 5)


def _scale(axis: Axis, forest: Forest, height: int) -> list[str]:
    parts = [line(0, height, "100%", height, "axis"), label(forest.x_label, "50%", height + 34, "mid name", most=52)]
    for tick, text in axis.ticks:
        x = at(axis.share(tick))
        parts += [line(x, 0, x, height, "grid"), label(text, x, height + 16, "mid")]
    is_the_bound = all(each.bound == forest.reference for each in forest.estimates if finite(each.value))
    if finite(forest.reference) and not is_the_bound:  # it would hide the bound's dashes
        x = at(axis.share(forest.reference))
        parts.append(line(x, 0, x, height, "rule"))
    return parts


def _row(estimate: ForestRow, value: str, axis: Axis, y: int, style: int) -> str:
    if not finite(estimate.value):
        return ""
    span = interval(estimate.low, estimate.high, beside=estimate.bound)
    parts = [title(f"{estimate.label}: {value}" + (f" ({span})" if span else ""))]
    if finite(estimate.bound):
        x = at(axis.share(estimate.bound))
        parts.append(line(x, y - 9, x, y + 9, "rule bound"))
    if span:
        low = axis.share(estimate.low) if finite(estimate.low) else 0
        high = axis.share(estimate.high) if finite(estimate.high) else 1
        parts.append(line(at(low), y, at(high), y, "whisker"))
        parts += [
            f'<use href="#{side}" x="{at(end)}" y="{y}"/>'
            for side, end, edge in (("less", low, 0), ("more", high, 1))
            if end == edge
        ]
    parts.append(marker(style, at(axis.share(estimate.value)), str(y)))
    look = "breach" if estimate.failed else f"marked {estimate.remark}" if estimate.remark else f"s{style}"
    return f'<g class="{look}">{"".join(parts)}</g>'


def gauge(check: Verdict) -> Markup:
    """The value and its interval against the bound, with the forbidden side hatched."""
    check = as_drawn(check)
    if not (finite(check.value) and finite(check.bound)):
        return Markup()
    low, high = (end if finite(end) else check.value for end in (check.low, check.high))
    axis = number_axis([check.bound, check.value, low, high], padding=0.22)
    bound = axis.share(check.bound)
    start, size = (0.0, bound) if is_floor(check) else (bound, 1 - bound)
    return Markup(
        f'<svg class="gauge" aria-hidden="true"><rect x="{at(start)}" width="{at(size)}" height="22"/>'
        + line(at(bound), 0, at(bound), 22, "rule")
        + line(at(axis.share(low)), 11, at(axis.share(high)), 11, "whisker")
        + marker(1, at(axis.share(check.value)), "11")
        + "</svg>"
    )
