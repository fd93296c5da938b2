"""The rows that a candidate turned from right to wrong, and back. They are counted in the metrics' own pass."""

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.row_terms import RowTerms
from evalflow.metrics.losses import Loss
from evalflow.pipeline.slicing import Sliced
from evalflow.pipeline.summariser import Summariser
from evalflow.result.records import Flips


def losses_of(sliced: Sliced, model: str | None) -> list[Loss]:
    """None for a model whose fit failed, or that lacks what the task's losses need."""
    if model not in sliced.roles:
        return []
    try:
        return sliced.plan.task.losses(sliced.plan.spec, sliced.rows, RowTerms(sliced.roles[model]))
    except NotApplicableError:
        return []


def paired_losses(sliced: Sliced, model: str) -> list[tuple[Loss, Loss]]:
    """Each loss that the model shares with the baseline, and the baseline's."""
    baseline = sliced.plan.spec.baseline
    if baseline in (None, model):
        return []
    of_baseline = {loss.metric: loss for loss in losses_of(sliced, baseline)}
    return [(loss, of_baseline[loss.metric]) for loss in losses_of(sliced, model) if loss.metric in of_baseline]


def count_flips(sliced: Sliced, summariser: Summariser) -> list[Flips]:
    """A job for the store."""
    flips = []
    for model in sliced.plan.spec.candidates:
        for own, other in paired_losses(sliced, model):
            if own.is_right is not None and other.is_right is not None:
                (to_wrong,) = summariser.count(sliced.whole, own.is_right < other.is_right)
                (to_right,) = summariser.count(sliced.whole, own.is_right > other.is_right)
                flips.append(Flips(model, own.metric, round(to_wrong), round(to_right)))
    return flips
