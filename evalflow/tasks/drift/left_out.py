"""Tells columns of ids, free text and dates, which differ every day, from those that are worth comparing."""

import numpy as np

from evalflow.data.id_columns import is_surely_id
from evalflow.sources.dates import looks_like_date
from evalflow.tasks.drift.columns import ColumnPair, Stored, columns_read
from evalflow.tasks.drift.distributions import Distributions, Landmarks

_FEW_VALUES = 20  # so few are levels, even if each occurs once
_WORDS_OF_A_SENTENCE = 6  # on average; names of places and products are shorter
_EXPECTED_REPEATS = 10  # whole numbers that were measured would all differ once in 20,000 times


def why_left_out(name: str, whole: Distributions) -> str | None:
    """What the reference's column holds, if `all` should leave it out."""
    rows = whole.reference.present.rows_in_each
    if whole.numbers:
        usual = whole.numbers.reference
        is_id = usual.are_whole and (is_surely_id(name, usual.distinct) or _never_repeat(usual))
        return "ids" if is_id else None
    levels = [label for label, count in zip(whole.labels or (), rows.tolist(), strict=True) if count]
    if levels and all(map(looks_like_date, levels)):
        return "times"
    if len(levels) <= _FEW_VALUES:
        return None
    if np.mean([len(level.split()) for level in levels]) >= _WORDS_OF_A_SENTENCE:
        return "free text"
    return "ids or free text" if is_surely_id(name, len(levels)) or len(levels) > rows.sum() / 2 else None


def why_lost(pair: ColumnPair) -> str | None:
    """Ids and free text differ every day, but they do not vanish: that is a broken feed."""
    if pair.name not in columns_read(pair.today.rows):
        return pair.fault
    today = Stored.of(pair.name, pair.today.rows)  # as it is, also if its type has changed
    reference = pair.reference
    if today.has_any(today.is_present) or reference.has_any(~reference.is_present):
        return None
    return f"{pair.name} is missing in every row, and never in the reference"


def _never_repeat(usual: Landmarks) -> bool:
    """Whether no value repeats, though in so narrow a range many would by chance: the birthday problem."""
    expected = usual.distinct**2 / (2 * (usual.highest - usual.lowest + 1))
    return usual.distinct == usual.rows and expected >= _EXPECTED_REPEATS
