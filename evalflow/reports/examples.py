"""Rows to look at: how many were flipped."""

from collections import Counter

from evalflow.errors import counted
from evalflow.result.records import Evaluation


def flip_sentences(evaluation: Evaluation) -> list[str]:
    """The metric is named only where rows can be right in several ways."""
    ways = Counter(each.model for each in evaluation.flips)
    return [
        f"From {evaluation.baseline} to {each.model}, {counted(each.to_wrong, 'row')} went from right to wrong, and "
        f"{each.to_right:,} from wrong to right{f', by {each.metric}' if ways[each.model] > 1 else ''}."
        for each in evaluation.flips
        if not evaluation.is_passed_over(each.model)
    ]
