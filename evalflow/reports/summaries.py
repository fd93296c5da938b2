"""The table of how each metric is spread over slices that are too many to list."""

from collections.abc import Mapping

from evalflow.core.wording import is_p_value
from evalflow.reports.digits import EvenDigits
from evalflow.reports.tables import Cell, Grid
from evalflow.result.records import KEEP_ALL_SLICES, SliceSummary

_MOST_ROWS = 200
_FIGURES = {"lowest": "minimum", "5%": "p05", "median": "median", "95%": "p95", "highest": "maximum", "mean": "mean"}


def summary_table(summaries: list[SliceSummary], short_names: Mapping[str, str]) -> Grid:
    """Of one slicing."""
    places = {metric: place for place, metric in enumerate(dict.fromkeys(each.metric for each in summaries))}
    # The difference of two p-values means nothing.
    telling = [each for each in summaries if not (each.baseline and is_p_value(each.metric))]
    shown = sorted(telling, key=lambda each: places[each.metric])[:_MOST_ROWS]
    caption = f"Over all {summaries[0].slices:,} slices, each counted once."
    if any(each.better is not None for each in shown):
        caption += " Better and worse count the slices however small their difference, so chance decides many."
    caption += f" The result keeps only some of these slices, unless the evaluation says {KEEP_ALL_SLICES.strip('`')}."
    header = [Cell("metric", kind="label"), *map(Cell, _FIGURES)]
    return Grid("", caption, header, [_row(each, short_names) for each in shown], len(telling) - len(shown))


def _row(summary: SliceSummary, short_names: Mapping[str, str]) -> list[Cell]:
    models = " − ".join(short_names.get(each, each) for each in (summary.model, summary.baseline) if each)
    counts = {"better in": summary.better, "worse in": summary.worse, "undefined in": summary.undefined or None}
    remark = ", ".join(f"{words} {count:,}" for words, count in counts.items() if count is not None)
    figures = [getattr(summary, name) for name in _FIGURES.values()]
    digits = EvenDigits(figures)
    cells = [Cell("–" if each is None else digits.number(each)) for each in figures]
    return [Cell(f"{summary.metric}: {models}" if models else summary.metric, remark, "label"), *cells]
