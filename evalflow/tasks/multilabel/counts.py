"""What the metrics of tags count: by tag, and within each row."""

import numpy as np

from evalflow.data.labels import canonical
from evalflow.engine.by_class import count_in_row, tally_by_class
from evalflow.engine.replicates import SQUARED
from evalflow.engine.row_terms import RowTerms
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Array, Term
from evalflow.errors import ConfigError, suggest
from evalflow.tasks.classification.rates import RowCounts
from evalflow.tasks.multilabel.outputs import known_tags

EVERY_TAG = slice(None)
NO_TAGS = "no row has a tag"


def one_tag(data: Summary, tag: str) -> slice:
    """Its place on the axis of tags."""
    if canonical(tag) not in data.classes:
        raise ConfigError(
            f"A metric names the unknown tag {tag!r}. {suggest(tag, data.classes)} If it is only absent from these "
            "rows, list every tag under the evaluation's `classes`."
        )
    position = data.classes.index(canonical(tag))
    return slice(position, position + 1)


def by_tag(data: Summary, wanted: slice = EVERY_TAG) -> Confusion:
    return Confusion(*(tally_by_class(data, holds, wanted) for holds in _conditions(data)))


def by_row(data: RowTerms) -> RowCounts:
    return RowCounts(*map(count_in_row, _conditions(data)))


def _conditions(data: RowTerms) -> tuple[Term, Term, Term]:
    return data.target, data.prediction, data.target & data.prediction


def averaged_tags(data: Summary, occurs: Array) -> Array:
    """By slice, the tags of a macro average: those that occur in it, and on the whole dataset every known one.

    A slice may lack most tags. Their zeros would shrink every difference between models, until any gate on it passed.
    """
    is_whole = data.grouping.size == 1 and not data.grouping.is_found
    return occurs | known_tags(data.roles) if is_whole else occurs


def rests_on_rows(data: Summary, tags: Term, *, discrete: bool = False) -> None:
    """The value pools so many `tags` of each row. They may be right or wrong together, so a row is one trial."""
    total = np.array(data.total(tags))
    total[SQUARED] = data.total(tags * tags)[SQUARED]  # the row's tags count as a part of its weight
    data.rests_on(total, discrete=discrete)
    if discrete:
        data.gives_partial_credit()
