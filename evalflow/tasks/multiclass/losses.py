"""How well a multiclass model did on each row."""

import numpy as np

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Array, apply
from evalflow.metrics.losses import Loss
from evalflow.tasks.classification.losses import log_loss_of_rows, surprise
from evalflow.tasks.multiclass.one_class import of_class


def losses(data: RowTerms) -> list[Loss]:
    is_right = data.prediction == data.target
    if "probabilities" not in data.roles.terms:
        return [Loss.of_right_and_wrong("accuracy", is_right)]
    chance_of_wrong = 1 - of_class(data.probabilities, data.prediction)
    return [
        Loss.of_right_and_wrong("accuracy", is_right, chance_of_wrong),
        log_loss_of_rows(of_class(data.probabilities, data.target), apply(_entropy, data.probabilities)),
    ]


def _entropy(probabilities: Array) -> Array:
    return np.asarray((probabilities * surprise(probabilities)).sum(axis=1, dtype=np.float64))
