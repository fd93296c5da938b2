"""A forecast is examined as a series, and then as a regression."""

from evalflow.diagnostics import regression, series
from evalflow.evaluation.diagnosing import Diagnosis, Examined


def diagnose(examined: Examined) -> Diagnosis:
    of_errors, of_order = regression.diagnose(examined), series.diagnose(examined)
    return Diagnosis(of_order.figures + of_errors.figures, of_order.findings + of_errors.findings)
