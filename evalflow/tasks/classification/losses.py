"""The log loss of each row, for two classes and for many."""

import numpy as np

from evalflow.engine.terms import Array, Term, apply
from evalflow.metrics.formulas import EPSILON
from evalflow.metrics.losses import Loss


def log_loss_of_rows(of_true_class: Term, entropy: Term) -> Loss:
    """The entropy of its probabilities is the loss that a model expects."""
    return Loss("log_loss", apply(surprise, of_true_class), expected=entropy, refines="accuracy", one_event=1.0)


def surprise(probability: Array) -> Array:
    return np.asarray(-np.log(np.clip(probability, EPSILON, 1 - EPSILON)))
