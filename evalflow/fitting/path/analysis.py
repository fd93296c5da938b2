"""Fits an evaluation's path models, all from one scan of the rows."""

import itertools

import numpy as np
import polars as pl

from evalflow.config.model import EvaluationSpec
from evalflow.context import Context
from evalflow.data.dataset import Wanted
from evalflow.data.rows import Rows
from evalflow.fitting.columns import unusable
from evalflow.fitting.fits import FitFailure, PathFit
from evalflow.fitting.outcome import Fitted
from evalflow.fitting.path.estimate import fit_paths
from evalflow.fitting.path.figures import likelihood_ratio_table, path_figures
from evalflow.fitting.path.moments import Moments
from evalflow.fitting.path.nesting import PathModel, compare
from evalflow.fitting.path.structure import Structure
from evalflow.fitting.remarks import on_failure
from evalflow.fitting.values import Lookup, Subjects, fit_values
from evalflow.result.records import Comparison, Finding

_METHOD = (
    "Path models are fitted by maximum likelihood to the covariance matrix. Errors and tests take the rows as "
    "independent and the error terms as normal. The likelihood is conditional on the exogenous variables."
)


def analyse_paths(rows: Rows, spec: EvaluationSpec, context: Context) -> Fitted:
    structures = {name: Structure.of(model.paths or {}, model.covariances) for name, model in spec.models.items()}
    variables = list(dict.fromkeys(name for structure in structures.values() for name in structure.variables))
    moments, metrics = _scan(rows, variables), context.registry.for_task(spec.task)
    fitted, good = Fitted(method=[_METHOD]), dict[str, PathModel]()
    for name, structure in structures.items():
        own = moments.select([variables.index(variable) for variable in structure.variables])
        try:
            fit = fit_paths(structure, own, spec.intervals.confidence)
        except FitFailure as failure:
            fitted.values[name] = fit_values(metrics, PathFit, failure, _subjects(structure))
            fitted.findings.append(on_failure(name, failure))
            continue
        good[name], fitted.values[name] = (
            PathModel(structure, fit),
            fit_values(metrics, PathFit, fit, _subjects(structure)),
        )
        fitted.figures += path_figures(name, structure, fit, Lookup(fitted.values[name]))
        if fit.df == 0:
            message = f"{name} is saturated: it fits any data perfectly, so its fit indices say nothing."
            fitted.findings.append(Finding("saturated", message, name, prominent=name != spec.baseline))
    for found in compare(good, spec.baseline):
        if isinstance(found, Comparison):
            fitted.comparisons.append(found)
        else:
            fitted.findings.append(found)
    if fitted.comparisons:
        df = {name: structure.df for name, structure in structures.items()}
        fitted.figures.insert(0, likelihood_ratio_table(fitted.comparisons, df))
    return fitted


def _subjects(structure: Structure) -> Subjects:
    partners = structure.named(structure.covariances)
    return {
        "outcome": [(name,) for name in structure.outcomes],
        "cause": structure.named(structure.arrows),
        "ancestor": structure.named(structure.reachable()),
        "partner": partners + [(other, one) for one, other in partners],
        "variable": list(itertools.permutations(structure.variables, 2)),
    }


def _scan(rows: Rows, variables: list[str]) -> Moments:
    wanted = [Wanted(name, "number") for name in variables]
    total = Moments(0, np.zeros(len(wanted)), np.zeros((len(wanted), len(wanted))))
    frame = rows.frame.select(pl.col(each.alias).cast(pl.Float64) for each in wanted)
    for batch in frame.collect_batches(chunk_size=32_768):
        if batch.height:
            with np.errstate(all="ignore"):
                total += Moments.of(batch.to_numpy())
    for each, variance in zip(wanted, np.diag(total.products), strict=True):
        if not np.isfinite(variance):
            in_range = pl.col(each.alias).cast(pl.Float64).abs() < 1e100
            raise unusable(rows, each, ~in_range.fill_null(False), "has no finite value")
    return total
