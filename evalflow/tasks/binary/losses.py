"""How well a binary model did on each row."""

from dataclasses import replace

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import apply
from evalflow.metrics.losses import Bias, Loss
from evalflow.tasks.binary.probability_metrics import probability_of_true_class
from evalflow.tasks.classification.losses import log_loss_of_rows, surprise


def losses(data: RowTerms) -> list[Loss]:
    """Scores on a scale of their own have a loss only at a threshold."""
    is_right = data.prediction == data.target
    if "probability" not in data.roles.terms:
        return [Loss.of_right_and_wrong("accuracy", is_right)]
    chance_of_wrong = abs(data.probability - data.prediction)
    of_true_class = probability_of_true_class(data)
    if_positive = apply(surprise, data.probability)
    if_negative = apply(surprise, 1 - data.probability)
    entropy = data.probability * if_positive + (1 - data.probability) * if_negative
    return [
        replace(Loss.of_right_and_wrong("accuracy", is_right, chance_of_wrong), per_chance=1 - 2 * data.prediction),
        replace(log_loss_of_rows(of_true_class, entropy), per_chance=if_positive - if_negative),
    ]


def bias(data: RowTerms) -> Bias | None:
    """Labels have none: the best label for a chance of 20% is always the negative one."""
    if "probability" not in data.roles.terms:
        return None
    variance = data.probability * (1 - data.probability)
    return Bias("observed_over_expected", data.target, data.probability, variance, is_probability=True)
