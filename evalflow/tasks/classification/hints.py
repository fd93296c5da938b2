"""A first gate for predicted labels."""

from evalflow.tasks.hints import FirstGate, FoundColumns


def gate_on_labels(found: FoundColumns) -> FirstGate:
    of_guessing = round(1 / found.target.distinct, 3)
    return FirstGate("balanced_accuracy", {"min": of_guessing}, overall_margin=0.01, slice_margin=0.02)
