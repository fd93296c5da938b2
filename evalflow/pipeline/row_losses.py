"""Asks the task how well each model did on each row, for `search`, `examples` and the count of flipped rows."""

from evalflow.engine.roles import NotApplicableError
from evalflow.engine.row_terms import RowTerms
from evalflow.errors import ConfigError
from evalflow.metrics.losses import Bias, Loss
from evalflow.pipeline.slicing import Sliced


def losses_of(sliced: Sliced, model: str | None) -> list[Loss]:
    """Empty for a model whose fit failed, or that lacks what the task's losses need."""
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


def errors_of(sliced: Sliced, model: str, key: str) -> list[Loss | Bias]:
    """Raises if the model has no loss. `key` is what asks for one."""
    plan = sliced.plan
    data = RowTerms(sliced.roles[model])
    try:
        losses = plan.task.losses(plan.spec, sliced.rows, data)
        bias = plan.task.bias(plan.spec, data)
    except NotApplicableError as reason:
        raise ConfigError(f"`{key}` needs a loss for each row, and model {model!r} has none: {reason}.") from None
    return [*losses, *filter(None, [bias])]
