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
    """Trains a new instance of the class on each sample. `classes` is their number, or 0 for a numeric target."""

    def __init__(self, name: str, spec: EstimatorModel, *, classes: int, seed: int) -> None:
        self.name = name
        self.spec = spec
        self.classes = classes
        self.seed = seed
        self.model_class = _find_class(spec.estimator, name)
        self.warnings: dict[str, None] = {}  # an ordered set

    def train(self, design: Design, sample: Sample) -> "Trained":
        model = self._make()
        options = {}
        if sample.weight is not None:
            if "sample_weight" not in inspect.signature(model.fit).parameters:
                raise ConfigError(
                    f"Model {self.name!r}: the fit method of {self.spec.estimator} takes no sample_weight, "
                    "so it cannot honour `weight` or `exposure`. Choose an estimator that does."
                )
            options["sample_weight"] = sample.relative_weight
        matrix = design.matrix(sample)
        # A copy, since the estimator may write to it and the other models read it.
        target = sample.target.astype(np.int64 if self.classes else np.float64)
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
            first_line = str(each.message).strip().partition("\n")[0]
            self.warnings[f"{each.category.__name__}: {first_line}"] = None

    def _make(self) -> Any:
        params = copy.deepcopy(self.spec.params)
        if "random_state" in inspect.signature(self.model_class).parameters:
            params.setdefault("random_state", self.seed)
        try:
            return self.model_class(**params)
        except (TypeError, ValueError) as error:
            raise ConfigError(f"Model {self.name!r}: {self.spec.estimator} refuses its `params`: {error}.") from error


class Trained:
    def __init__(self, estimator: Estimator, design: Design, model: Any) -> None:
        self.estimator = estimator
        self.design = design
        self.model = model

    def predict(self, sample: Sample) -> dict[str, Floats]:
        matrix = self.design.matrix(sample)
        if self.estimator.classes and hasattr(self.model, "predict_proba"):
            probabilities = np.zeros((len(sample), self.estimator.classes))
            with self.estimator.reporting("give class probabilities"):
                # A class that the training rows lack keeps a probability of 0.
                seen = getattr(self.model, "classes_", range(self.estimator.classes))
                probabilities[:, np.asarray(seen, dtype=np.intp)] = self.model.predict_proba(matrix)
            if self.estimator.spec.gives_one_score:
                return {"score": probabilities[:, 1]}
            return {"probabilities": probabilities}
        with self.estimator.reporting("predict"):
            values = np.asarray(self.model.predict(matrix), dtype=np.float64).reshape(len(sample))
        if not self.estimator.classes:
            return {"prediction": values}
        if not np.isin(values, range(self.estimator.classes)).all():
            raise FitFailure(
                "not_a_classifier", f"{self.estimator.spec.estimator} predicts values that are not classes"
            )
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
