"""A matrix of shaded cells. It is a table, so that its labels stay in view where it scrolls."""

from evalflow.core.wording import number, percent
from evalflow.reports.digits import EvenDigits
from evalflow.reports.svg.marks import NO_DATA, safe
from evalflow.reports.text import shortened
from evalflow.result.figures import Heatmap

_LONGEST = 24  # characters of a label
_CHARACTERS_ON_A_PAGE = 115  # in a printed row of numbers
_CHARACTERS_ON_A_PHONE = 40
_SCALE = (0.0, 0.01, 0.1, 0.5, 1.0)


def characters_across(heatmap: Heatmap) -> int:
    """Of a row of numbers."""
    digits = _digits(heatmap)
    widest = max((len(digits.number(value)) for row in heatmap.values for value in row), default=1)
    return len(heatmap.columns) * (widest + 1)


def _digits(heatmap: Heatmap) -> EvenDigits:
    return EvenDigits(value for row in heatmap.values for value in row)


def draw_heatmap(heatmap: Heatmap) -> str:
    if not (heatmap.rows and heatmap.columns):
        return NO_DATA
    digits = _digits(heatmap) if characters_across(heatmap) <= _CHARACTERS_ON_A_PAGE else None
    short = shortened([*heatmap.rows, *heatmap.columns], _LONGEST)
    is_level = sum(len(short[name]) + 1 for name in heatmap.columns) <= _CHARACTERS_ON_A_PHONE
    header = "".join(_label(name, short[name], upright=not is_level) for name in heatmap.columns)
    corner = f"<th><small>{safe(heatmap.x_label)} →<br>{safe(heatmap.y_label)} ↓</small></th>"
    rows = "".join(
        f"<tr>{_label(name, short[name], upright=False)}{_cells(heatmap, row, digits)}</tr>"
        for row, name in enumerate(heatmap.rows)
    )
    keys = "".join(f'<li><i style="--shade:{_shade(share)}"></i>{percent(share)}' for share in _SCALE)
    return (
        f'<div class="scroll"><table class="matrix" aria-label="{safe(heatmap.title)}"><thead><tr>{corner}{header}</tr>'
        f'</thead><tbody>{rows}</tbody></table></div><ul class="legend scale"><li>Share of its row:{keys}</ul>'
    )


def _label(name: str, short: str, *, upright: bool) -> str:
    hover = f' title="{safe(name, 300)}"' if short != name else ""
    return (
        f'<th{hover}><span class="upright">{safe(short)}</span></th>' if upright else f"<th{hover}>{safe(short)}</th>"
    )


def _cells(heatmap: Heatmap, row: int, digits: EvenDigits | None) -> str:
    """Without `digits` there is no room for numbers."""
    total = sum(heatmap.values[row]) or 1
    cells = []
    for column, value in enumerate(heatmap.values[row]):
        notes = heatmap.notes[row][column].split(", ") if heatmap.notes else []
        text = (digits.number(value) if digits else "") + "".join(f"<small>{safe(note)}</small>" for note in notes)
        hover = f"{number(value)}, {percent(value / total)} of the row"
        look = f'style="--shade:{_shade(value / total)}" title="{safe(hover)}"' if value else 'class="nil"'
        cells.append(f"<td {look}>{text}</td>")
    return "".join(cells)


def _shade(share: float) -> str:
    """The square root keeps rare errors visible. The deepest shade still lets the text be read."""
    return f"{55 * max(share, 0) ** 0.5:.0f}%"
