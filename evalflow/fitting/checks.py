"""What a config may ask of a fitted model. A setting that cannot be honoured is refused, never ignored."""

from collections.abc import Iterator

from evalflow.config.model import EvaluationSpec, ModelSpec
from evalflow.errors import ConfigError, suggest
from evalflow.fitting.design import columns_of, split_feature
from evalflow.fitting.fits import INTERCEPT, RESIDUAL
from evalflow.fitting.path.structure import Structure


def check_models(spec: EvaluationSpec) -> None:
    problems = [
        f"Model {name!r}: {problem}"
        for name, model in spec.models.items()
        if model.is_fitted
        for problem in (_path_problems(spec, model) if model.paths is not None else _problems(spec, model))
    ]
    folds = spec.cross_validation
    if folds.enabled and folds.repeats > 1 and spec.time:
        problems.append("With `time`, the folds go forward and are always the same. Remove `repeats`.")
    if problems:
        raise ConfigError("\n".join(problems))


def _problems(spec: EvaluationSpec, model: ModelSpec) -> Iterator[str]:
    used = columns_of(model.features + model.random_slopes)
    if spec.target and spec.target.dataset is None and spec.target.column in [*used, model.group, model.exposure]:
        yield f"the target {spec.target.column!r} cannot help to predict itself. Remove it from the model."
    for column in model.categorical:
        if column not in used:
            yield f"`categorical` names {column!r}, which is not among the features. {suggest(column, used)}"
    for listed in (model.features, model.random_slopes):
        yield from _repeated(listed)
    if INTERCEPT in model.features or {INTERCEPT, RESIDUAL} & set(model.random_slopes):
        yield f"{INTERCEPT!r} and {RESIDUAL!r} are reserved names. Rename the column with the dataset's `columns`."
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
    if spec.cluster not in (None, model.group):
        yield (
            f"a multilevel fit allows for dependence within its group {model.group!r} only, not within "
            f"{spec.cluster!r}. Make the two the same, or use `fit: ols`."
        )
    if model.errors != "classical":
        yield "a multilevel fit has no robust errors. Remove `errors`."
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
