"""Rows to look at: how many were flipped, and those that `examples` lists."""

from collections import Counter

from evalflow.errors import counted, plural
from evalflow.reports.tables import Grid, from_table
from evalflow.result.figures import Table
from evalflow.result.records import Evaluation, Examples


def flip_sentences(evaluation: Evaluation) -> list[str]:
    """The metric is named only where that is not plain: rows can be right in several ways, and a query by a cutoff."""
    ways = Counter(each.model for each in evaluation.flips)
    is_plain = evaluation.unit == "row" and max(ways.values(), default=0) == 1
    return [
        f"From {evaluation.baseline} to {each.model}, {counted(each.to_wrong, evaluation.unit)} went from right to "
        f"wrong, and {each.to_right:,} from wrong to right{'' if is_plain else f', by {each.metric}'}."
        for each in evaluation.flips
        if not evaluation.is_passed_over(each.model)
    ]


def example_tables(evaluation: Evaluation) -> list[Grid]:
    return [
        from_table(Table(title=_title(each, evaluation), columns=each.columns, rows=each.rows))
        for each in evaluation.examples
        if not evaluation.is_passed_over(each.model)
    ]


def _title(examples: Examples, evaluation: Evaluation) -> str:
    units = plural(evaluation.unit)
    titles = {
        "worst": f"The worst {units} of {examples.model}",
        "worsened": f"The {units} where {examples.model} loses most to {evaluation.baseline}",
        "to_wrong": f"{units.capitalize()} that {examples.model} turned from right to wrong",
        "to_right": f"{units.capitalize()} that {examples.model} turned from wrong to right",
    }
    return f"{titles[examples.kind]}, by {examples.metric}"
