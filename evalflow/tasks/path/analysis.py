"""Fits an evaluation's path models to one covariance matrix, reading the rows in batches."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from evalflow.core.batches import all_batches
from evalflow.data.rows import Rows
from evalflow.errors import ConfigError
from evalflow.fitting import blocks
from evalflow.fitting.columns import unusable
from evalflow.fitting.fits import FitFailure, PathFit
from evalflow.fitting.interface import FitRequest, Fitted
from evalflow.fitting.remarks import CAUSES, on_failure, on_unlisted, on_widening
from evalflow.fitting.sample import Floats
from evalflow.fitting.values import MOST_LISTED, FitValues, Subjects
from evalflow.result.records import Comparison, Finding
from evalflow.sources.dataset import Wanted
from evalflow.tasks.path.estimate import fit_paths
from evalflow.tasks.path.figures import likelihood_ratio_table, path_figures
from evalflow.tasks.path.forms import PathsModel
from evalflow.tasks.path.moments import Moments
from evalflow.tasks.path.nesting import FittedDiagram, compare
from evalflow.tasks.path.structure import Structure

_ROWS_IN_A_BATCH = 32_768  # 26 MB with 100 variables
_LARGEST_VALUE = 1e100  # sums of squares of smaller ones cannot overflow
_FIT_INDICES = ("fit.chi2", "fit.cfi", "fit.tli", "fit.rmsea", "fit.srmr")

_METHOD = (
    "Path models are fitted by maximum likelihood to the covariance matrix, and take the rows as independent. "
    "The likelihood is conditional on the exogenous variables."
)


def analyse_paths(request: FitRequest) -> Fitted:
    spec = request.spec
    rows = request.rows
    models = {name: model for name, model in spec.models.items() if isinstance(model, PathsModel)}
    structures = {name: Structure.of(model.paths, model.covariances) for name, model in models.items()}
    variables = list(dict.fromkeys(name for structure in structures.values() for name in structure.variables))
    _refuse_saturated(request, {name for name, structure in structures.items() if not structure.df})
    moments = _read_moments(rows, variables)
    fitted = Fitted(method=[_METHOD])
    diagrams: dict[str, FittedDiagram] = {}
    for name, structure in structures.items():
        own = moments.select([variables.index(variable) for variable in structure.variables])
        batches = None if models[name].errors else partial(_batches, rows, structure.variables)
        subjects = _subjects(structure)
        # The config names each arrow and each covariance itself.
        unlisted = {scope for scope in ("ancestor", "variable") if len(subjects[scope]) > MOST_LISTED}
        listed = {scope: each for scope, each in subjects.items() if scope not in unlisted}
        try:
            fit = fit_paths(structure, own, spec.intervals.confidence, batches)
        except FitFailure as failure:
            fitted.values[name] = FitValues(request, PathFit, failure).stated(subjects, listed)
            fitted.findings.append(on_failure(name, failure))
            continue
        diagrams[name] = FittedDiagram(structure, fit)
        values = FitValues(request, PathFit, fit)
        fitted.values[name] = values.stated(subjects, listed)
        fitted.method.append(_on_errors(name, fit))
        if unlisted:
            what = "effects and implied correlations" if "ancestor" in unlisted else "implied correlations"
            fitted.method.append(on_unlisted(name, f"{what}, of which there are over {MOST_LISTED}"))
        fitted.findings += on_widening(name, fit.widened_for)
        fitted.figures += path_figures(name, structure, fit, values)
        if fit.df == 0:
            message = f"{name} is saturated: it fits any data perfectly, so its fit indices say nothing."
            fitted.findings.append(Finding("saturated", message, name, prominent=name != spec.baseline))
    for found in compare(diagrams, spec.baseline):
        if isinstance(found, Comparison):
            fitted.comparisons.append(found)
        else:
            fitted.findings.append(found)
    if fitted.comparisons:
        df = {name: structure.df for name, structure in structures.items()}
        fitted.figures.insert(0, likelihood_ratio_table(fitted.comparisons, df))
    return fitted


def _refuse_saturated(request: FitRequest, saturated: set[str]) -> None:
    for gate, metric, judged in request.gates:
        if metric.name in _FIT_INDICES and saturated.issuperset(judged):
            raise ConfigError(
                f"The gate on {gate.metric} cannot fail: {judged[0]!r} is saturated, so it fits any data perfectly. "
                "Remove an arrow or a covariance, or gate on an effect or on fit.bic."
            )


def _subjects(structure: Structure) -> Subjects:
    partners = structure.named(structure.covariances)
    return {
        "outcome": [(name,) for name in structure.outcomes],
        "cause": structure.named(structure.arrows),
        "ancestor": structure.named(structure.reachable()),
        "partner": partners + [(other, one) for one, other in partners],
        "variable": list(itertools.permutations(structure.variables, 2)),
    }


def _on_errors(name: str, fit: PathFit) -> str:
    if not fit.widened_for:
        return f"The standard errors and tests of {name} are classical, and take the error terms as normal."
    which = "" if fit.has_robust_effects else "the standardized values and covariances of "
    scaled = f" Its chi-square is divided by {fit.chi2_scale:.3g} for tests." if fit.chi2_scale > 1 else ""
    return f"The standard errors of {which}{name} are robust (HC3), since {CAUSES[fit.widened_for]}.{scaled}"


def _batches(rows: Rows, variables: list[str]) -> Iterator[Floats]:
    frame = rows.frame.select(pl.col(Wanted(name, "number").alias).cast(pl.Float64) for name in variables)
    return (batch.to_numpy() for batch in all_batches(frame, _ROWS_IN_A_BATCH) if batch.height)


def _read_moments(rows: Rows, variables: list[str]) -> Moments:
    wanted = [Wanted(name, "number") for name in variables]
    total = Moments(0, np.zeros(len(wanted)), np.zeros((len(wanted), len(wanted))))
    with np.errstate(all="ignore"):
        total = sum(blocks.each(Moments.of, _batches(rows, variables)), total)
    for each, variance in zip(wanted, np.diag(total.products), strict=True):
        if not np.isfinite(variance):
            in_range = pl.col(each.alias).cast(pl.Float64).abs() < _LARGEST_VALUE
            raise unusable(rows, each, ~in_range.fill_null(False), "has no finite value")
    return total
