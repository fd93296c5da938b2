"""Sends the contents of many parts to many destinations, in a number of tasks that grows about in line with them.

Splitting every part into all destinations at once would take a task for each pair. So the destinations are cut into a
few spans, each part is split by span, and so on within each span. The contents travel once in each round.
"""

import math
from collections.abc import Callable, Sequence
from operator import getitem
from typing import Any

from evalflow.core.workers import Workers

_FAN_OUT = 16  # spans in a round, at most. More would take fewer rounds, and more tasks in each

# Takes some parts and some spans of destinations, and gives one part for each span. Its contents keep their order.
Split = Callable[[list[Any], Sequence[range]], list[Any]]


def exchange(parts: list[Any], split: Split, destinations: range, workers: Workers) -> list[list[Any]]:
    """For each destination, handles to what the parts hold for it, in the order of the parts."""
    if len(destinations) == 1:
        return [parts]
    spans = _spans(destinations)
    # Parts are split several at a time, so that there are no more tasks than destinations.
    together = math.ceil(len(parts) / len(destinations))
    bundles = [parts[start : start + together] for start in range(0, len(parts), together)]
    split_bundles = workers.map(split, [(bundle, spans) for bundle in bundles])
    arrived = []
    for index, span in enumerate(spans):
        for_span = workers.map(getitem, [(bundle, index) for bundle in split_bundles])
        arrived += exchange(for_span, split, span, workers)
    return arrived


def _spans(destinations: range) -> list[range]:
    """As few as will end in the fewest rounds. All but the last are equally long."""
    rounds = math.ceil(math.log(len(destinations), _FAN_OUT))
    count = math.ceil(len(destinations) ** (1 / rounds))
    length = math.ceil(len(destinations) / count)
    return [destinations[start : start + length] for start in range(0, len(destinations), length)]
