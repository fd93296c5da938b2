"""The charts and tables of scores."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array, Value, apply
from evalflow.result.figures import Chart, Figure, Table, Trace
from evalflow.tasks.charts import binning
from evalflow.tasks.charts.binning import BINS, FEWEST_ROWS, Histogram, leading_bits, positions, rounded
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.scores.findings import ScoreFindings
from evalflow.tasks.scores.keys import ScoresSpec
from evalflow.tasks.scores.metrics import is_graded, or_zero, pass_at
from evalflow.tasks.scores.scales import ScoreScale, score_roles, score_values

_MOST_GRADES = 11  # as from 0 to 10; a score with more values is drawn as a histogram
_LARGEST_EXACT_GRADE = 100  # up to here, each whole or half number has a bin to itself
_MOST_DISTRIBUTIONS = 12  # keeps the report small
_DRAWS = (1, 2, 3, 4, 5, 10, 20, 50, 100)  # the k's of the pass@k curve, as far as the samples reach

Whole = WholeDataset[ScoresSpec]


def diagnose(whole: Whole) -> Diagnosis:
    spec = whole.spec
    models = {str(model): data for model, data in whole.plain.items()}
    scales = score_roles(whole.any_model).scales
    complete = [score for score, scale in scales.items() if not scale.is_partial]
    tallies = {
        score: {
            model: data.tally(apply(leading_bits, score_values(data, score)), BINS) for model, data in models.items()
        }
        for score in [each for each in complete if not scales[each].is_binary][:_MOST_DISTRIBUTIONS]
    }
    curves = {score: _pass_rates(models, score, spec) for score in spec.passed_or_failed}
    row_by_row = list(_row_by_row(whole, models, complete))
    judges = list(_judges(whole, models))
    whole.any_model.wait()

    figures: list[Figure] = [_curve(whole, score, rates) for score, rates in curves.items() if len(rates) > 1]
    for score, by_model in tallies.items():
        weights = {model: whole.read(tally) for model, tally in by_model.items()}
        figures += _distribution(score, scales[score], weights, whole.rows.count)
    if row_by_row:
        caption = "The rows on which each model scores better than the baseline, the same, and worse."
        columns = ["model", "score", "better", "same", "worse"]
        figures.append(
            Table(title=f"Row by row against {spec.baseline}", caption=caption, columns=columns, rows=row_by_row)
        )
    if judges:
        caption = "On the graded rows. The judge's bias is what corrected_mean takes away."
        columns = ["model", "judge", "grades", "rows", "judge's mean", "mean grade", "bias", "share equal"]
        figures.append(Table(title="The judge against the grades", caption=caption, columns=columns, rows=judges))
    return Diagnosis(figures, ScoreFindings(spec, whole.rows, scales).all())


def _row_by_row(
    whole: Whole, models: dict[str, Summary], scores: list[str]
) -> Iterator[list[str | int | float | None]]:
    spec = whole.spec
    if spec.baseline is None:
        return
    for model in spec.candidates:
        for score in scores:
            own = score_values(models[model], score)
            other = score_values(models[spec.baseline], score)
            higher = round(whole.count(own > other)[0])
            lower = round(whole.count(own < other)[0])
            better, worse = (higher, lower) if spec.scores[score] == "higher" else (lower, higher)
            yield [model, score, better, whole.rows.count - better - worse, worse]


def _judges(whole: Whole, models: dict[str, Summary]) -> Iterator[list[str | int | float | None]]:
    for judge, grades in whole.spec.corrections:
        for model, data in models.items():
            judged = score_values(data, judge)
            true = score_values(data, grades)
            graded = is_graded(true)
            rows = round(whole.count(graded)[0])
            terms = judged * graded, or_zero(true), or_zero(judged - true), judged == true
            means = [float((data.total(term) / data.total(graded))[FULL, 0]) for term in terms]
            if rows >= FEWEST_ROWS:
                yield [model, judge, grades, rows, *means]


def _pass_rates(models: dict[str, Summary], score: str, spec: ScoresSpec) -> dict[int, dict[str, Value]]:
    """By k and model, up to the largest k that the config names, which every cluster is known to reach."""
    named = [int(float(each["k"])) for each in spec.arguments_of("pass_at")]
    draws = sorted({*named, *(k for k in _DRAWS if k < max(named))})
    return {k: {model: pass_at(data, score, k) for model, data in models.items()} for k in draws}


def _curve(whole: Whole, score: str, rates: dict[int, dict[str, Value]]) -> Chart:
    draws = [str(k) for k in rates]
    traces = [
        Trace(
            name=model, model=model, x=draws, y=rounded(np.array([whole.read(each[model]) for each in rates.values()]))
        )
        for model in whole.spec.models
    ]
    return Chart(
        title=f"pass@k of {score}",
        caption="The chance that at least one of k samples scores 1. A steep curve means that samples differ.",
        x_label="samples drawn, k",
        y_label="pass@k",
        x_scale="category",
        traces=traces,
    )


def _distribution(score: str, scale: ScoreScale, weights: dict[str, Array], rows: int) -> list[Chart]:
    """`weights` are each model's, by `leading_bits`. No chart shows single rows, or numbers beyond a float32."""
    histograms = {model: Histogram.of_tally(tally) for model, tally in weights.items()}
    is_finite = all(np.isfinite([each.low, each.high]).all() for each in histograms.values())
    if scale.lowest == scale.highest or rows < FEWEST_ROWS**2 or not is_finite:
        return []
    chart = partial(Chart, title=f"Distribution of {score}", x_label=score, y_label="share of rows")
    bins = binning.ascending(np.sum(list(weights.values()), axis=0))
    grades = binning.value_of(bins)
    are_exact = (2 * grades % 1 == 0).all() and abs(grades).max() <= _LARGEST_EXACT_GRADE
    if len(grades) <= _MOST_GRADES and are_exact:
        labels = [f"{grade:g}" for grade in grades]
        traces = [
            Trace(name=model, model=model, mark="bars", x=labels, y=rounded(tally[bins] / tally.sum()))
            for model, tally in weights.items()
        ]
        return [chart(x_scale="category", traces=traces)]
    middles = binning.round_grid(list(histograms.values()), binning.HISTOGRAM_TAIL)
    traces = [
        Trace(name=model, model=model, mark="steps", x=positions(middles), y=rounded(binning.bars(each, middles)))
        for model, each in histograms.items()
    ]
    caption = f"Up to {binning.HISTOGRAM_TAIL:.1%} of a model's rows lie beyond each end."
    return [chart(caption=caption, traces=traces)]
