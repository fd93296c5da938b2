"""The slices that the search found."""

from itertools import groupby

from evalflow.core.wording import interval, number, signed
from evalflow.errors import counted
from evalflow.reports.tables import Cell, Grid, p_value_text
from evalflow.reports.text import visible
from evalflow.result.records import Evaluation, FoundSlice

_STRONGER = "the rows of stronger slices of the same kind"
_CAPTION = (
    "Each is significant even allowing for the whole search. Values and intervals allow for the slice's having been "
    f"picked, so they can be milder than what its rows show. 'Elsewhere' leaves out {_STRONGER}. "
    "Paste a condition into the dataset's filter to look closer."
)
_VERBS = {"regressed": "regressed", "biased": "is biased", "weak": "is weak"}


def found_table(evaluation: Evaluation) -> Grid | None:
    columns = [Cell("found", kind="label"), Cell("value"), Cell("elsewhere")]
    rows = []
    for of_slice in _by_slice(evaluation):
        rows.append([Cell(of_slice[0].filter, counted(of_slice[0].rows, evaluation.unit), "heading")])
        for each in of_slice:
            what = Cell(f"{each.model} {_VERBS[each.kind]}", _measure(each, evaluation), "label")
            value = Cell(
                _written(each, each.value), f"{interval(each.low, each.high)},", remark=p_value_text(each.p_value)
            )
            rows.append([what, value, Cell(_written(each, each.elsewhere))])
    return Grid("Found slices", _CAPTION, columns, rows) if rows else None


def found_lines(evaluation: Evaluation, most: int) -> list[str]:
    """As plain text, from which a condition can be copied."""
    slices = _by_slice(evaluation)
    lines = []
    for of_slice in slices[:most]:
        lines.append(f"- {of_slice[0].filter}  ({counted(of_slice[0].rows, evaluation.unit)})")
        lines += [
            f"    {each.model} {_VERBS[each.kind]}: {_measure(each, evaluation)} is {_written(each, each.value)} "
            f"({interval(each.low, each.high)}), and {_written(each, each.elsewhere)} elsewhere"
            for each in of_slice
        ]
    if len(slices) > most:
        lines.append(f"and {counted(len(slices) - most, 'more slice')}: see the HTML report")
    if len(slices) > 1:
        lines.append(f"'Elsewhere' leaves out {_STRONGER}.")
    return list(map(visible, lines))


def _by_slice(evaluation: Evaluation) -> list[list[FoundSlice]]:
    shown = (each for each in evaluation.found if not evaluation.is_passed_over(each.model))
    return [list(of_slice) for _, of_slice in groupby(shown, lambda each: each.filter)]


def _measure(found: FoundSlice, evaluation: Evaluation) -> str:
    return f"{found.metric} less that of {evaluation.baseline}" if found.kind == "regressed" else found.metric


def _written(found: FoundSlice, value: float | None) -> str:
    return signed(value) if found.kind == "regressed" else number(value)
