"""How well a model did on each query, by the metrics that the config cares most about."""

from collections.abc import Sequence

from evalflow.engine.row_terms import RowTerms
from evalflow.engine.terms import Term
from evalflow.metrics.ids import MetricId, bind, split_id
from evalflow.metrics.losses import Loss
from evalflow.tasks.ranking import metrics
from evalflow.tasks.ranking.terms import at_first_relevant, flat

_MEANS = (metrics.ndcg, metrics.mrr, metrics.mean_average_precision, metrics.recall, metrics.precision)


class _EachQuery(RowTerms):
    """Stands in for a summary, so that a formula which takes one mean gives what it is the mean of."""

    def mean(self, term: Term) -> Term:
        return term


def losses(wanted: Sequence[str], data: RowTerms) -> list[Loss]:
    """The first mean among the `wanted` ids; and the first hit rate, by which a query is right or wrong."""
    ids = [each for each in map(_built_in, wanted) if each]
    mean = next((each for each in ids if each.metric in _MEANS), None)
    hit_rate = next((each for each in ids if each.metric is metrics.hit_rate), None)
    mean = mean or bind(metrics.ndcg, {"k": "10"}, metrics.ndcg.own_parameters)
    values = mean.metric.formula(_EachQuery(data.roles), **mean.arguments)
    found = [Loss(str(mean), values, "higher", (0, 1), refines=str(hit_rate) if hit_rate else None)]
    if hit_rate:
        chance_of_hit = at_first_relevant(data, flat, **hit_rate.arguments)  # tied scores may leave it between 0 and 1
        found.append(Loss(str(hit_rate), chance_of_hit, "higher", (0, 1), is_right=chance_of_hit >= 0.5))
    return found


def _built_in(text: str) -> MetricId | None:
    name, arguments = split_id(text)
    metric = next((each for each in (*_MEANS, metrics.hit_rate) if each.name == name), None)
    return bind(metric, arguments, metric.own_parameters) if metric else None
