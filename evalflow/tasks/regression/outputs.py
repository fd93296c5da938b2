"""What each model offers to formulas: a prediction, quantiles and intervals; and why it lacks the others.

The two ways to write an interval meet here. `lower` and `upper` at the level 0.8 are also the quantiles 0.1 and 0.9,
and the reverse. All of it follows from the config, so a gate can be checked before any row is read.
"""

from collections.abc import Iterable

from evalflow.core.columns import TARGET, model_column
from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Term
from evalflow.errors import ConfigError, listing
from evalflow.spec.sections import EvaluationSpec
from evalflow.tasks.regression.forms import MEDIAN, central_levels, quantile_role, rounded_share

# Among the reasons in `Roles.lacking`, these two say that the models could not be compared fairly.
_SAME_LEVEL = "same level"
_SAME_QUANTILES = "same quantiles"
_NO_INTERVAL = "the model has no prediction interval (`lower` and `upper`)"
_NO_QUANTILES = "the model has no `quantiles`, and no `lower` and `upper` with a `level`"


def roles_by_model(spec: EvaluationSpec) -> dict[str, Roles]:
    terms = {model: _terms(spec, model) for model in spec.models}
    levels = {model: form.nominal_level(spec.intervals.confidence) for model, form in spec.models.items()}
    shares = {model: _shares(own) for model, own in terms.items()}
    unfair = _unequal_levels({model: levels[model] for model in terms if "lower" in terms[model]})
    unfair |= _unequal_quantiles({model: own for model, own in shares.items() if own})
    beside_intervals = any("lower" in terms[model] or shares[model] for model in terms)
    return {
        model: Roles(own, _lacking(shares[model]) | unfair, level=levels[model], beside_intervals=beside_intervals)
        for model, own in terms.items()
    }


def _terms(spec: EvaluationSpec, model: str) -> dict[str, Term]:
    form = spec.models[model]
    level = form.nominal_level(spec.intervals.confidence)
    of_a_fit = ["prediction", "lower", "upper"] if level else ["prediction"]
    terms = {"target": Term(TARGET)} | {role: Term(model_column(model, role)) for role in form.columns or of_a_fit}
    if level:
        for end, share in zip(("lower", "upper"), _ends(level), strict=True):
            if end in terms:
                terms[quantile_role(share)] = terms[end]
            elif quantile_role(share) in terms:
                terms[end] = terms[quantile_role(share)]
    return terms


def _lacking(shares: list[float]) -> dict[str, NotApplicableError]:
    no_interval = NotApplicableError(_NO_INTERVAL)
    if levels := central_levels(shares):
        no_interval = _refusal(f"it has intervals at the levels {_spelled(levels)}; name one, as in level={levels[0]}")
    elif shares:
        no_interval = _refusal(f"no two of its quantiles {_spelled(shares)} make a central interval, as 0.1 and 0.9 do")
    no_prediction = _refusal("it has no `prediction`, and no quantile 0.5 to serve as one; add either")
    return {"lower": no_interval, "upper": no_interval, "prediction": no_prediction}


def _unequal_levels(levels: dict[str, float | None]) -> dict[str, NotApplicableError]:
    if len(set(levels.values())) <= 1:
        return {}
    found = listing(f"{level or 'none'} for {model}" for model, level in levels.items())
    reason = f"the intervals' levels differ ({found}), and a lower level scores better; give the models one `level`"
    return {_SAME_LEVEL: _refusal(reason)}


def _unequal_quantiles(shares: dict[str, list[float]]) -> dict[str, NotApplicableError]:
    if len({tuple(each) for each in shares.values()}) <= 1:
        return {}
    found = "; ".join(f"{model} has {_spelled(own)}" for model, own in shares.items())
    reason = (
        f"the models' quantiles differ ({found}), and fewer or more extreme ones score better. List the same "
        "`quantiles` for each, or compare those that they share with pinball(quantile=...) or interval_score(level=...)"
    )
    return {_SAME_QUANTILES: _refusal(reason)}


# What formulas ask of a model's roles


def quantiles_of(roles: Roles) -> dict[float, Term]:
    """By rising share; empty if the model has none."""
    return {share: roles[quantile_role(share)] for share in _shares(roles.terms)}


def levels_of(roles: Roles) -> list[float]:
    return central_levels(_shares(roles.terms))


def shared_levels(models: Iterable[Roles]) -> list[float]:
    """Those of every model that has any."""
    of_each = [set(levels) for roles in models if (levels := levels_of(roles))]
    return sorted(set.intersection(*of_each)) if of_each else []


def why_quantiles_differ(roles: Roles) -> NotApplicableError | None:
    return roles.lacking.get(_SAME_QUANTILES)


def common_quantiles(roles: Roles) -> dict[float, Term]:
    """The model's quantiles, for a mean over them. Every model that has any must have the same."""
    if not (quantiles := quantiles_of(roles)):
        raise NotApplicableError(_NO_QUANTILES)
    if reason := why_quantiles_differ(roles):
        raise reason
    return quantiles


def interval_at(roles: Roles, level: float | None) -> tuple[Term, Term]:
    """The ends of the central interval at that level; without one, of the model's only interval."""
    if level is None:
        return roles["lower"], roles["upper"]
    lower, upper = map(quantile_role, _ends(level))
    if lower in roles.terms and upper in roles.terms:
        return roles[lower], roles[upper]
    if "lower" not in roles.terms and not quantiles_of(roles):
        raise NotApplicableError(_NO_INTERVAL)
    raise _refusal(f"{_what_it_has(roles)}; the level {level:g} needs the quantiles {_spelled(_ends(level))}")


def common_interval(roles: Roles, level: float | None) -> tuple[Term, Term]:
    """As `interval_at`, for a value that is lower at a lower level. Every model must then be at the same."""
    ends = interval_at(roles, level)
    if level is None and _SAME_LEVEL in roles.lacking:
        raise roles.lacking[_SAME_LEVEL]
    return ends


def level_of(roles: Roles, level: float | None) -> float:
    """The level that was asked for, or else that of the model's only interval."""
    if known := level or roles.level:
        return known
    raise _refusal(_what_it_has(roles))


def quantile_at(roles: Roles, share: float) -> Term:
    """Beside intervals or quantiles, a prediction is a central forecast, and stands for the median only."""
    if quantile_role(share) in roles.terms:
        return roles[quantile_role(share)]
    if share == MEDIAN or not roles.beside_intervals:
        return roles["prediction"]
    raise _refusal(
        f"{_what_it_has(roles)}; list the quantile {share:g} under each model's `quantiles`, or give each an interval "
        f"with `level: {abs(2 * share - 1):g}`"
    )


def _what_it_has(roles: Roles) -> str:
    if shares := _shares(roles.terms):
        return f"it has only the quantiles {_spelled(shares)}"
    if "lower" in roles.terms:
        return "its `lower` and `upper` have no `level`, such as 0.8 for the quantiles 0.1 and 0.9"
    return "another model has an interval or quantiles and this one has none, so its prediction may be no quantile"


def _shares(terms: dict[str, Term]) -> list[float]:
    kinds_and_shares = (role.partition(" ") for role in terms)
    return sorted(float(share) for kind, _, share in kinds_and_shares if kind == "quantile" and share)


def _ends(level: float) -> list[float]:
    return [rounded_share((1 - level) / 2), rounded_share((1 + level) / 2)]


def _spelled(shares: list[float]) -> str:
    return listing((f"{share:g}" for share in shares), most=11)  # the deciles, and a tail on each side


def _refusal(reason: str) -> NotApplicableError:
    return NotApplicableError(reason, refuse_as=ConfigError)
