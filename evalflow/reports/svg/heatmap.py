"""A matrix of shaded cells."""

from evalflow.core.wording import number, percent
from evalflow.reports.svg.marks import CHARACTER, NO_DATA, at, frame, label, safe, title
from evalflow.reports.text import visible
from evalflow.result.figures import Heatmap

_NARROWEST = 260  # pixels of plotting area on a phone
_LONGEST = 14


def draw_heatmap(heatmap: Heatmap) -> str:
    if not (heatmap.rows and heatmap.columns):
        return NO_DATA
    count = len(heatmap.columns)
    step = 84 if heatmap.notes else min(max(220 // len(heatmap.rows), 16), 56)
    fits = _NARROWEST / count / CHARACTER  # characters in a cell
    has_numbers = max(len(number(value)) for row in heatmap.values for value in row) <= fits
    left = _longest(heatmap.rows) * CHARACTER + 12
    is_level = _longest(heatmap.columns) <= fits
    top = 22 if is_level else _longest(heatmap.columns) * CHARACTER + 12
    parts = [
        label(heatmap.x_label, "50%", round(-top - 2), "mid name"),
        label(heatmap.y_label, -round(left), -8, "name", most=_LONGEST),
    ]
    for column, name in enumerate(heatmap.columns):
        x = at((column + 0.5) / count)
        upright = f'<svg x="{x}"><text transform="rotate(-90)" x="6" y="4">{safe(name, _LONGEST)}</text></svg>'
        parts.append(label(name, x, -8, "mid", most=_LONGEST) if is_level else upright)
    for row, name in enumerate(heatmap.rows):
        parts.append(label(name, -8, (row + 0.5) * step + 4, "end", most=_LONGEST))
        parts += [_cell(heatmap, row, column, step, has_numbers) for column in range(count)]
    height = step * len(heatmap.rows)
    parts.append(f'<rect class="outline" width="100%" height="{height}"/>')
    return frame(heatmap.title, parts, height, (top + 16, 2, 6, max(left, _longest([heatmap.y_label]) * CHARACTER)))


def _longest(names: list[str]) -> int:
    return min(max(len(visible(name)) for name in names), _LONGEST)


def _cell(heatmap: Heatmap, row: int, column: int, step: int, has_numbers: bool) -> str:
    value = heatmap.values[row][column]
    count = len(heatmap.columns)
    if not (value or has_numbers):
        return ""
    share = value / (sum(heatmap.values[row]) or 1)
    place = f"{heatmap.y_label} {heatmap.rows[row]}, {heatmap.x_label} {heatmap.columns[column]}"
    hover = title(f"{place}: {number(value)} ({percent(share)} of the row)")
    box = f'x="{at(column / count)}" y="{row * step}" width="{at(1 / count)}" height="{step}"'
    # The square root keeps rare errors visible. The deepest shade still lets the text be read.
    cell = f'<rect class="cell" {box} fill-opacity="{0.55 * max(share, 0) ** 0.5:.2f}">{hover}</rect>'
    if not has_numbers:
        return cell
    notes = heatmap.notes[row][column].split(", ") if heatmap.notes else []
    x = at((column + 0.5) / count)
    y = (row + 0.5) * step + 4 - 7 * len(notes)
    texts = [label(number(value), x, y, "mid count" if value else "mid")]
    return "".join(
        [cell, *texts, *(label(note, x, y + 2 + 14 * place, "mid name") for place, note in enumerate(notes, 1))]
    )
