"""Task `path`: there is no target, and every number comes from the fit of a diagram."""

from evalflow.fitting.interface import FitRequest, Fitted
from evalflow.fitting.offered import fit_metrics_for
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.path import metrics as path_metrics
from evalflow.tasks.path.forms import PathsModel
from evalflow.tasks.task import Task


class PathAnalysis(Task[EvaluationSpec]):
    name = "path"
    refused_keys = ("target", "slices", "max_missing", "exposure", "reference")
    model_forms = (PathsModel,)
    metrics = (*fit_metrics_for(model_forms), path_metrics)

    def fit(self, request: FitRequest) -> Fitted:
        from evalflow.tasks.path.analysis import analyse_paths

        return analyse_paths(request)
