"""The rows that a candidate turned from right to wrong, and back. They are counted in the metrics' own pass."""

from evalflow.pipeline.row_losses import paired_losses
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import Summariser
from evalflow.result.records import Flips


def count_flips(sliced: Sliced, summariser: Summariser) -> list[Flips]:
    """Like a formula, it is called again once the sums that it asks for are there."""
    flips = []
    for model in sliced.plan.spec.candidates:
        for own, other in paired_losses(sliced, model):
            if own.is_right is not None and other.is_right is not None:
                (to_wrong,) = summariser.count(sliced.whole, own.is_right < other.is_right)
                (to_right,) = summariser.count(sliced.whole, own.is_right > other.is_right)
                flips.append(Flips(model, own.metric, round(to_wrong), round(to_right)))
    return flips
