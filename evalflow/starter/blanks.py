"""How many blanks a first config allows. A model chooses the rows that it is not judged on, so very few."""

import math

import numpy as np

from evalflow.data.profile import ColumnProfile, correlation
from evalflow.errors import DataError
from evalflow.tasks.hints import FoundColumns, Guess

_MOST_BLANK = 0.05  # of predictions; more is a fault of the model
_STANDARD_ERRORS = 3
_OF_THE_RAREST_CLASS = 0.1  # so that blanks can hide at most a tenth of it


def allowed_blanks(outputs: list[ColumnProfile], found: FoundColumns) -> Guess | None:
    target = found.target
    allowed = {}
    if target and target.missing:  # labels come late, and more on some days
        share = min(max(2 * target.missing, _with_noise(target.missing, found.rows)), (1 + target.missing) / 2)
        allowed["target"] = _percent(share)
    if found.choices.max_missing:
        allowed["prediction"] = found.choices.max_missing
    elif blank := [column for column in outputs if column.missing]:
        allowed["prediction"] = _percent(_of_predictions(blank, found))
    return Guess("max_missing", allowed, "cells are empty; their rows will be dropped and counted") if allowed else None


def _of_predictions(blank: list[ColumnProfile], found: FoundColumns) -> float:
    is_blank = np.any([column.sample.is_null().to_numpy() for column in blank], axis=0).astype(float)
    share = max(float(is_blank.mean()), *(column.missing for column in blank))
    target = found.target
    has_classes = target and target.may_be_classes and target.distinct <= len(is_blank) / 10
    if target and has_classes:
        traits = [target.is_label(label) for label in target.labels]
    else:
        traits = [target.numbers] if target and target.is_number else []
    is_selective = is_blank.sum() > 1 and any(
        abs(correlation(is_blank, trait)) > _STANDARD_ERRORS / math.sqrt(len(is_blank)) for trait in traits
    )
    if is_selective or share > _MOST_BLANK:
        which = ", and these differ in their target" if is_selective else ""
        raise DataError(
            f"{blank[0].name!r} is blank in {blank[0].missing:.1%} of the rows{which}. "
            "Without them the model may look better than it is. Fill them in, or allow them, as in "
            f"--max-missing {_percent(share)}."
        )
    most = _OF_THE_RAREST_CLASS * min(float(np.nanmean(trait)) for trait in traits) if has_classes else 1
    return max(share, min(_with_noise(share, found.rows), most))


def _with_noise(share: float, rows: int) -> float:
    return share + _STANDARD_ERRORS * math.sqrt(2 * share / rows)  # today's count is as noisy as another day's


def _percent(share: float) -> str:
    """Rounded up to two digits."""
    step = 10.0 ** (math.floor(math.log10(share * 100)) - 1)
    return f"{min(99.9, math.ceil(share * 100 / step) * step):.3g}%"
