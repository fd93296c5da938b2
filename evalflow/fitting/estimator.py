"""Any scikit-learn-style estimator, made afresh for each fold."""

import copy
import inspect
import pkgutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from evalflow.errors import ConfigError, EvalflowError, import_extra
from evalflow.fitting.design import Design
from evalflow.fitting.fits import FitFailure
from evalflow.fitting.forms import EstimatorModel
from evalflow.fitting.sample import Floats, Sample


class Estimator:
    """The recipe. `classes` is 0 for a numeric target."""

    def __init__(self, name: str, spec: EstimatorModel, *, classes: int, seed: int) -> None:
        self.name = name
        self.spec = spec
        self.classes = classes
        self.seed = seed
        self.kind = _find_class(spec.estimator, name)
        self.warnings: dict[str, None] = {}

    def train(self, design: Design, sample: Sample) -> "Trained":
        model, options = self._make(), {}
        if sample.weight is not None:
            if "sample_weight" not in inspect.signature(model.fit).parameters:
                raise ConfigError(
                    f"Model {self.name!r}: the fit method of {self.spec.estimator} takes no sample_weight, "
                    "so it cannot honour `weight` or `exposure`. Choose an estimator that does."
                )
            options["sample_weight"] = sample.relative_weight
        # A copy, since the estimator may write to it and the other models read it.
        matrix, target = design.matrix(sample), sample.target.astype(np.int64 if self.classes else np.float64)
        with self.reporting("be fitted"):
            model.fit(matrix, target, **options)
        return Trained(self, design, model)

    @contextmanager
    def reporting(self, action: str) -> Iterator[None]:
        """Keep the estimator's warnings for the report, and name it in its errors."""
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                yield
            except Exception as error:
                raise EvalflowError(
                    f"Model {self.name!r}: {self.spec.estimator} could not {action}. Check its `params` and "
                    f"`features`. {type(error).__name__}: {error}"
                ) from error
        for each in caught or []:
            self.warnings[f"{each.category.__name__}: {str(each.message).strip().partition(chr(10))[0]}"] = None

    def _make(self) -> Any:
        params = copy.deepcopy(self.spec.params)
        if "random_state" in inspect.signature(self.kind).parameters:
            params.setdefault("random_state", self.seed)
        try:
            return self.kind(**params)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"Model {self.name!r}: {self.spec.estimator} refuses its `params`: {error}.") from error


class Trained:
    def __init__(self, recipe: Estimator, design: Design, model: Any) -> None:
        self.recipe, self.design, self.model = recipe, design, model

    def predict(self, sample: Sample) -> dict[str, Floats]:
        matrix = self.design.matrix(sample)
        if self.recipe.classes and hasattr(self.model, "predict_proba"):
            probabilities = np.zeros((len(sample), self.recipe.classes))
            with self.recipe.reporting("give class probabilities"):
                # A class that the training rows lack keeps a probability of 0.
                seen = getattr(self.model, "classes_", range(self.recipe.classes))
                probabilities[:, np.asarray(seen, dtype=np.intp)] = self.model.predict_proba(matrix)
            return (
                {"score": probabilities[:, 1]} if self.recipe.spec.gives_one_score else {"probabilities": probabilities}
            )
        with self.recipe.reporting("predict"):
            values = np.asarray(self.model.predict(matrix), dtype=np.float64).reshape(len(sample))
        if not self.recipe.classes:
            return {"prediction": values}
        if not np.isin(values, range(self.recipe.classes)).all():
            raise FitFailure("not_a_classifier", f"{self.recipe.spec.estimator} predicts values that are not classes")
        return {"label": values.astype(np.int64)}


def _find_class(path: str, model: str) -> type:
    if path.startswith("sklearn."):
        import_extra("sklearn", extra="fit", purpose=f"The estimator of model {model!r}")
    try:
        found = pkgutil.resolve_name(path)
    except (Exception, SystemExit) as error:
        raise ConfigError(
            f"Model {model!r}: cannot import the estimator {path!r} ({error}). "
            "Give package.module.Class, of a package that is installed or on PYTHONPATH."
        ) from error
    if not (isinstance(found, type) and hasattr(found, "fit") and hasattr(found, "predict")):
        raise ConfigError(
            f"Model {model!r}: {path} is no estimator. Name a class that has `fit` and `predict` methods."
        )
    return found
