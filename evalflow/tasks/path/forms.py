"""A path diagram, as a config writes it."""

from collections.abc import Iterator

from pydantic import Field

from evalflow.errors import ConfigError
from evalflow.fitting.fits import PathFit
from evalflow.fitting.forms import ERRORS_KEY, LIKELIHOODS, ONLY_ROBUST, ErrorKind, FittedModel
from evalflow.sources.dataset import Wanted
from evalflow.spec.forms import Names
from evalflow.spec.models import ModelSpec
from evalflow.spec.section import Problem, key
from evalflow.spec.sections import EvaluationSpec


class PathsModel(FittedModel):
    form = "paths"
    has_fit_values = True
    fit_kind = PathFit

    paths: dict[str, Names] = Field(description="Each variable with its causes.", min_length=1)
    covariances: list[tuple[str, str]] = key([], "Pairs of variables whose residuals covary.")
    errors: ErrorKind | None = ERRORS_KEY

    @property
    def wanted(self) -> list[Wanted]:
        return [Wanted(name, "number") for outcome, causes in self.paths.items() for name in (*causes, outcome)]

    def problems(self, evaluation: EvaluationSpec) -> Iterator[Problem]:
        from evalflow.tasks.path.structure import Structure

        for name in ("weight", "cluster", "time"):
            if getattr(evaluation, name):
                yield Problem(
                    f"A path analysis takes rows as independent and equal, so it cannot honour `{name}`. Remove it."
                )
        if self.errors == "hc3":
            yield Problem(ONLY_ROBUST, ("errors",))
        if not any(self.paths.values()):
            yield Problem("`paths` holds no arrow. Give a variable and its causes, as in {outcome: [cause]}.")
            return
        try:
            Structure.of(self.paths, self.covariances)
        except ConfigError as error:
            yield Problem(str(error))

    def why_incomparable(self, metric: str, baseline: ModelSpec) -> str | None:
        if not isinstance(baseline, PathsModel) or metric not in (*LIKELIHOODS, "fit.chi2"):
            return None
        has_other_variables = set(self.wanted) != set(baseline.wanted)
        has_other_outcomes = self.paths.keys() != baseline.paths.keys()
        if has_other_variables or (metric in LIKELIHOODS and has_other_outcomes):
            return "they explain different variables. List the same in both; one with no causes takes []."
        return None
