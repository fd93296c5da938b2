"""Whether a model is right on the whole: the target's mean, the mean that the model expects, and their ratio."""

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Term, Value
from evalflow.metrics.definition import SHARED, Metric, Uses, metric
from evalflow.metrics.rare_events import one_event

_NO_RATIO = "the mean prediction is 0, or its sign is not that of the target's mean"


def mean_target(data: Summary) -> Value:
    """The target's mean. Of two classes, it is the share of positives; with `exposure`, the observed rate."""
    if data.classes:
        return data.share(data.total(data.target), data.total())
    if data.roles.counts_events:
        data.counts_events(per_event=one_event(data))
    return data.mean(data.target)


def mean_prediction(data: Summary) -> Value:
    """The mean prediction. Of two classes, it is the mean probability; with `exposure`, the expected rate."""
    return data.mean(_expected(data))


def observed_over_expected(data: Summary) -> Value:
    """mean_target / mean_prediction, or actual over expected. Above 1, the model predicts too little."""
    observed = data.mean(data.target)
    predicted = mean_prediction(data)
    expected = predicted[FULL]
    ratio = observed[FULL] / expected
    data.undefined_where((expected == 0) | (ratio < 0), _NO_RATIO)
    if data.classes:
        data.counts_events(per_event=one_event(data) / expected, ceiling=1 / expected)
    elif data.roles.counts_events:
        data.counts_events(per_event=one_event(data) / expected)
    # Replicates move to the first order. Or leaving out one wild prediction would make the interval endless.
    return ratio + (observed / expected - ratio * (predicted / expected))


def _expected(data: Summary) -> Term:
    return data.probability if data.classes else data.prediction


def _declared(uses: Uses, range_of_means: tuple[float | None, float | None]) -> tuple[Metric, ...]:
    return (
        metric(SHARED, uses="nothing", range=range_of_means)(mean_target),
        metric(SHARED, uses=uses, range=range_of_means)(mean_prediction),
        metric(SHARED, uses=uses, ideal=1, range=(0, None), undefined=_NO_RATIO)(observed_over_expected),
    )


OF_NUMBERS = _declared("prediction", (None, None))
OF_PROBABILITIES = _declared("probability", (0, 1))  # so that a bound of 5, meant as 5%, is refused
