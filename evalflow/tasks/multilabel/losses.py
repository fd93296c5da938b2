"""How well a model of tags did on each row."""

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Array, apply
from evalflow.metrics.losses import Loss
from evalflow.tasks.multilabel.label_metrics import wrong_tags
from evalflow.tasks.multilabel.outputs import known_tags


def losses(data: RowTerms) -> list[Loss]:
    wrong = wrong_tags(data)
    share_wrong = wrong / float(known_tags(data.roles).sum())
    chance_of_wrong = None
    expected = None
    if "probabilities" in data.roles.terms:
        chance_of_wrong = apply(_chance_of_any_wrong, data.probabilities, data.prediction)
        expected = apply(_expected_wrong, data.probabilities, data.prediction)
    return [
        Loss.of_right_and_wrong("subset_accuracy", wrong == 0, chance_of_wrong),
        Loss("hamming_loss", share_wrong, range=(0, 1), expected=expected, refines="subset_accuracy"),
    ]


def _expected_wrong(probabilities: Array, predicted: Array) -> Array:
    return np.asarray(abs(probabilities - predicted).sum(axis=1, dtype=np.float64))


def _chance_of_any_wrong(probabilities: Array, predicted: Array) -> Array:
    """If tags go wrong independently."""
    return np.asarray(1 - (1 - abs(probabilities - predicted)).prod(axis=1, dtype=np.float64))
