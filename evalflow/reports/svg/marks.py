"""The small pieces that every figure is made of."""

import math
from collections.abc import Sequence
from html import escape
from typing import TypeGuard
from unicodedata import east_asian_width

from evalflow.reports.text import clip, shortened, visible

STYLES = 9  # s1 to s9 in the style sheet; s0 is the baseline's
_MARKERS = 5
_LONGEST_IN_LEGEND = 48
CHARACTER = 6.3  # pixels, on average
_CAPITAL = 9.2  # pixels, in bold
_IDEOGRAPH = 11
NO_DATA = '<p class="note">There are no values to draw.</p>'


def model_styles(models: Sequence[str], baseline: str | None) -> dict[str, int]:
    others = [model for model in models if model != baseline]
    styles = {model: place % STYLES + 1 for place, model in enumerate(others)}
    return styles if baseline is None else {**styles, baseline: 0}


def finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def safe(text: str, most: int = 200) -> str:
    return escape(clip(visible(text), most))


def text_width(text: str) -> float:
    """About how many pixels a label takes."""
    return sum(_character_width(each) for each in visible(text))


def _character_width(character: str) -> float:
    if east_asian_width(character) in ("W", "F"):
        return _IDEOGRAPH
    return _CAPITAL if character.isupper() or character in "mw=<>%" else CHARACTER


def title(text: str) -> str:
    return f"<title>{safe(text, 300)}</title>"


def at(share: float) -> str:
    return f"{share * 100:.4g}%"


def marker(style: int, x: str, y: str, hover: str = "") -> str:
    """Each style has its own shape as well as its own colour. The shapes are in templates/base.html."""
    return f'<use href="#m{style % _MARKERS}" x="{x}" y="{y}">{hover}</use>'


def line(x1: object, y1: object, x2: object, y2: object, kind: str = "") -> str:
    return f'<line x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"' + (f' class="{kind}"/>' if kind else "/>")


def label(
    text: str, x: object, y: object, kind: str, *, dx: float = 0, dy: float = 0, most: int = 60, short: str = ""
) -> str:
    """Text that is cut to `most` characters, unless a `short` form is given, and then whole on hover."""
    shifts = (f' dx="{dx:g}"' if dx else "") + (f' dy="{dy:g}"' if dy else "")
    shown = safe(short) if short else safe(text, most)
    hover = title(text) if shown != safe(text) else ""
    return f'<text x="{x}" y="{y}"{shifts} class="{kind}">{shown}{hover}</text>'


def frame(name: str, parts: list[str], height: float, margins: tuple[float, float, float, float]) -> str:
    """The plotting area. Labels overflow it into the margins: top, right, bottom and left."""
    padding = " ".join(f"{margin:.0f}px" for margin in margins)
    return (
        f'<div class="plot" style="padding:{padding}"><svg role="img" aria-label="{safe(name)}" width="100%" '
        f'height="{height:.0f}">{"".join(parts)}</svg></div>'
    )


def legend(entries: dict[str, str]) -> str:
    """Each name with a sample of its marks."""
    short = shortened(entries, _LONGEST_IN_LEGEND)
    items = (
        f'<li><svg width="26" height="12" aria-hidden="true">{key}</svg>{safe(short[name])}'
        for name, key in entries.items()
    )
    return f'<ul class="legend">{"".join(items)}</ul>'
