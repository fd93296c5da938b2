"""Tells class labels from sets of labels written as text, which would be counted as classes of their own."""

import re
from collections.abc import Collection
from itertools import pairwise

from evalflow.data.inputs import Input
from evalflow.data.labels import is_numeric
from evalflow.errors import DataError, listing

# As JSON, Python, NumPy, Spark, PostgreSQL and R write a list.
_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|c\((.*)\)|\((['\"].*|[\d\s,]*)\)", re.DOTALL)
_QUOTED = re.compile(r"""["'].*["']""", re.DOTALL)
_PAIR_OF_NUMBERS = re.compile(r"\[(-?[\d.]+), ?(-?[\d.]+)\]")
_SEPARATORS = re.compile(r"[|;,]")


def refuse_label_sets(column: Input, labels: Collection[str], classes: Collection[str]) -> None:
    """`labels` are those of the column, and `classes` those of the target and all models."""
    lists = [label for label in labels if _is_list(label)]
    if _are_ranges(lists):
        lists = []
    known = set(classes)
    if sets := lists or [label for label in labels if _joins_classes(label, known)]:
        raise DataError(
            f"{column.subject} holds lists of labels ({listing(sets, most=3)}), and each list would count as a class. "
            "For rows with several labels, write `task: multilabel`. If each value is one class, rename them under the "
            "dataset's `columns`."
        )


def _is_list(label: str) -> bool:
    """`["a"]`, `[a, b]`, `[0 1 1]` and `[]`, but not `[UNK]` or `(not set)`."""
    if not (match := _BRACKETED.fullmatch(label)):
        return False
    inside = next(group for group in match.groups() if group is not None).strip()
    return "," in inside or bool(_QUOTED.search(inside)) or all(map(is_numeric, inside.split()))


def _are_ranges(labels: list[str]) -> bool:
    """Binned numbers, such as `[0, 9]` and `[10, 19]`: each rises, and no two overlap."""
    ranges = []
    for label in labels:
        match = _PAIR_OF_NUMBERS.fullmatch(label)
        if not (match and all(map(is_numeric, match.groups()))):
            return False
        ranges.append((float(match[1]), float(match[2])))
    return all(start < end for start, end in ranges) and all(
        end <= next_start for (_, end), (next_start, _) in pairwise(sorted(ranges))
    )


def _joins_classes(label: str, classes: set[str]) -> bool:
    """`a|b` where `a` and `b` are classes too. `1,5` is a number with a decimal comma."""
    parts = [part.strip() for part in _SEPARATORS.split(label)]
    return len(parts) > 1 and classes.issuperset(parts) and not is_numeric(label.replace(",", "."))
