"""What a config may ask of a fitted model. A setting that cannot be honoured is refused, never ignored."""

from collections.abc import Iterator

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.errors import ConfigError
from evalflow.fitting.design import columns_of, split_feature
from evalflow.fitting.fits import INTERCEPT, RESIDUAL
from evalflow.fitting.path.structure import Structure

# A problem, and the keys that lead to it from the evaluation.
Problem = tuple[str, tuple[str | int, ...]]


def problems(spec: EvaluationSpec) -> Iterator[Problem]:
    for name, model in spec.models.items():
        if model.is_fitted:
            for problem in _path_problems(spec, model) if model.paths is not None else _problems(spec, model):
                yield f"Model {name!r}: {problem}", ("models", name)
            if model.errors == "hc3" and (model.paths or model.fit == "multilevel"):
                message = f"Model {name!r} has robust errors wherever the data need them. Remove `errors: hc3`."
                yield message, ("models", name, "errors")
    if spec.cross_validation.repeats > 1 and (spec.time or spec.task == "forecast"):
        yield "Folds that go forward in time are always the same. Remove `repeats`.", ("cross_validation",)
    yield from _incomparable(spec)


def _problems(spec: EvaluationSpec, model: ModelSpec) -> Iterator[str]:
    used = [*columns_of(model.features + model.random_slopes), model.group or "", model.exposure or ""]
    if spec.target and spec.target.dataset is None and spec.target.column.casefold() in map(str.casefold, used):
        yield f"the target {spec.target.column!r} cannot help to predict itself. Remove it from the model."
    for listed in (model.features, model.random_slopes):
        yield from _repeated(listed)
    if INTERCEPT in model.features or {INTERCEPT, RESIDUAL} & set(model.random_slopes):
        yield f"{INTERCEPT!r} and {RESIDUAL!r} are reserved names. Rename the column with the dataset's `columns`."
    if model.exposure and spec.exposure:
        yield f"the evaluation has the exposure {spec.exposure!r}, which every model uses. Remove the model's own."
    if model.fit == "multilevel":
        yield from _multilevel_problems(spec, model)


def _repeated(features: list[str]) -> Iterator[str]:
    terms = [sorted(split_feature(feature)) for feature in features]
    for index, feature in enumerate(features):
        if terms[index] in terms[:index]:
            yield f"the feature {feature!r} is listed twice. Remove one."
        if "" in terms[index]:
            yield f"{feature!r} lacks a column's name. Write an interaction as `a:b`."


def _multilevel_problems(spec: EvaluationSpec, model: ModelSpec) -> Iterator[str]:
    if spec.weight:
        yield "a multilevel fit cannot honour sampling weights. Remove `weight`, or use `fit: ols` with `cluster`."
    if spec.exposure:
        yield "a multilevel fit cannot weigh rates by their `exposure`. Use `fit: poisson` with `cluster`."
    if model.group and spec.cluster not in (None, model.group):
        yield (
            f"a multilevel fit allows for dependence within its group {model.group!r} only, not within "
            f"{spec.cluster!r}. Make the two the same, or use `fit: ols`."
        )
    if model.group in [*model.features, *model.random_slopes]:
        yield f"the group {model.group!r} has its own effects already. Remove it from the features."


def _path_problems(spec: EvaluationSpec, model: ModelSpec) -> Iterator[str]:
    for key in ("weight", "cluster", "time"):
        if getattr(spec, key):
            yield f"path analysis takes rows as independent and equal, so it cannot honour `{key}`. Remove it."
    if not any((model.paths or {}).values()):
        yield "`paths` holds no arrow. Give a variable and its causes, as in {outcome: [cause]}."
        return
    try:
        Structure.of(model.paths or {}, model.covariances)
    except ConfigError as error:
        yield str(error)


def _incomparable(spec: EvaluationSpec) -> Iterator[Problem]:
    """A likelihood of less data is higher, so such a model would pass against the baseline on no merit."""
    baseline = spec.models.get(spec.baseline or "")
    for index, gate in enumerate(spec.gates):
        if baseline and not gate.against and (gate.max_degradation or gate.min_improvement):
            for name, model in spec.models.items():
                if name in (gate.models or spec.models) and (why := _difference(gate.metric, model, baseline)):
                    yield f"{gate.metric} of {name!r} cannot be compared with the baseline's: {why}", ("gates", index)


def _difference(metric: str, model: ModelSpec, other: ModelSpec) -> str | None:
    is_likelihood = metric in ("fit.log_likelihood", "fit.aic", "fit.bic")
    if model.paths and other.paths and (is_likelihood or metric == "fit.chi2"):
        own, others = ({*paths}.union(*paths.values()) for paths in (model.paths, other.paths))
        if own != others or (is_likelihood and model.paths.keys() != other.paths.keys()):
            return "they explain different variables. List the same in both; one with no causes takes []."
    if not (model.fit and other.fit):
        return None
    if (is_likelihood or metric == "fit.deviance") and (model.fit == "poisson") != (other.fit == "poisson"):
        return "one is of counts and the other of a normal variable. Gate an out-of-fold metric."
    restricted = [sorted(each.features) if each.fit == "multilevel" else None for each in (model, other)]
    if metric == "fit.log_likelihood" and restricted[0] != restricted[1]:
        return "a restricted likelihood compares only multilevel models with the same features. Gate fit.aic."
    return None
