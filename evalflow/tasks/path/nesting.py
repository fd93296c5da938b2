"""Likelihood-ratio tests between path models."""

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from evalflow.fitting.fits import FitFailure, PathFit, chi_square_p
from evalflow.result.records import Comparison, Finding
from evalflow.tasks.path.estimate import discrepancy, maximise
from evalflow.tasks.path.structure import Structure

_NO_DISCREPANCY = 1e-14  # 0, but for rounding


class FittedDiagram(NamedTuple):
    structure: Structure
    fit: PathFit


def compare(models: Mapping[str, FittedDiagram], baseline: str | None) -> Iterator[Comparison | Finding]:
    """Each model against the baseline; without one, each pair, with the model that has more parameters as baseline."""
    if baseline is None:
        pairs = list(itertools.combinations(sorted(models, key=lambda name: models[name].fit.df), 2))
    else:
        pairs = [(baseline, name) for name in models if name != baseline and baseline in models]
    for reference, name in pairs:
        fit = models[name].fit
        other = models[reference].fit
        full, restricted = sorted([models[name], models[reference]], key=lambda model: model.fit.df)
        if set(fit.variables) != set(other.variables):
            why = "have different variables, so their chi-square, AIC and BIC cannot be compared"
        elif fit.df == other.df or not _contains(full.structure, restricted.fit):
            why = "are not nested, so there is no likelihood-ratio test between them"
        else:
            p_value = _difference_p(restricted.fit, full.fit)
            yield Comparison(name, reference, "fit.chi2", {}, fit.chi2 - other.chi2, p_value=p_value)
            continue
        yield Finding("not_nested", f"{name} and {reference} {why}.", name)


def _difference_p(restricted: PathFit, full: PathFit) -> float:
    """The difference of the chi-squares, scaled as by Satorra and Bentler (2001) if either of them is."""
    df = restricted.df - full.df
    scale = 1.0
    if max(restricted.chi2_scale, full.chi2_scale) > 1:
        scale = (restricted.df * restricted.chi2_scale - full.df * full.chi2_scale) / df
    return chi_square_p((restricted.chi2 - full.chi2) / max(scale, 1), df)


def _contains(full: Structure, restricted: PathFit) -> bool:
    """A model contains another if it reproduces the other's implied covariances (Bentler and Satorra, 2010)."""
    order = [restricted.variables.index(name) for name in full.variables]
    implied = restricted.implied[np.ix_(order, order)]
    try:
        return discrepancy(full.implied(maximise(full, implied)), implied) < _NO_DISCREPANCY
    except FitFailure:
        return False
