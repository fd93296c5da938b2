"""Made-up models, which show what a metric would say of these rows whatever the real model predicts."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from evalflow.core.columns import ROW, TARGET
from evalflow.data.hashing import mix, to_uniform
from evalflow.data.rows import Rows
from evalflow.engine.roles import Roles
from evalflow.engine.terms import Array, Term, apply
from evalflow.intervals.estimates import Estimate, IfWrong, Stated
from evalflow.metrics.measurements import Key
from evalflow.pipeline.estimating import estimate
from evalflow.pipeline.summariser import Summariser
from evalflow.plugins.registry import Registry
from evalflow.tasks.task import AnyTask

_BETWEEN_HALF_AND_ITS_ROOT = 0.6  # errors on half of the rows give 0.5 of a mean, and 0.71 of a root mean square


def noise() -> Term:
    """A number from 0.05 to 0.95 for each row, the same on every run."""
    return apply(_uniform, Term(ROW))


def right_where(roles: Roles, condition: Term, task: AnyTask) -> Roles:
    """The model, but with no error on some rows."""
    flawless = task.flawless_outputs(roles)
    mended = [role for role in roles.outputs if role in flawless]
    return roles.with_terms({role: apply(np.where, condition, flawless[role], roles.terms[role]) for role in mended})


def allow_for_unseen_errors(
    estimates: Mapping[Key, Estimate | Stated], summariser: Summariser, rows: Rows, registry: Registry
) -> dict[Key, Estimate]:
    """Rows without any error do not show how large one would be, so it is taken to span the whole target.

    The metric of a model that errs so on every row, and on half of them, shows how it grows with their share.
    """
    flawless = {key: each for key, each in estimates.items() if isinstance(each, Estimate) and each.is_flawless.any()}
    if not flawless or rows.classes or not rows.has_target or TARGET not in rows.ranges:
        return {}
    lowest, highest = rows.ranges[TARGET]
    error = highest - lowest or abs(highest) or 1.0

    def moved_by(errors: Term | float) -> dict[Key, Array]:
        spoiled = replace(
            summariser, roles={model: _shifted(roles, errors) for model, roles in summariser.roles.items()}
        )
        found = summariser.store.settle({key: partial(estimate, spoiled, key, registry) for key in flawless})
        return {key: abs(getattr(found[key], "value", np.nan) - each.value) for key, each in flawless.items()}

    # Where even such errors move nothing, the rows give no scale, and so no interval.
    on_all = {key: np.where(moved > 0, moved, np.nan) for key, moved in moved_by(error).items()}
    on_half = moved_by(error * (noise() < 0.5))
    # A mean grows with the share and a root mean square with its root. The draw of the half is too rough for more.
    powers = {key: np.where(on_half[key] / on_all[key] < _BETWEEN_HALF_AND_ITS_ROOT, 1.0, 0.5) for key in flawless}
    return {key: replace(each, if_wrong=IfWrong(on_all[key], powers[key])) for key, each in flawless.items()}


def _shifted(roles: Roles, errors: Term | float) -> Roles:
    return roles.with_terms({role: roles.terms[role] + errors for role in roles.outputs})


def _uniform(rows: Array) -> Array:
    return np.asarray(0.05 + 0.9 * to_uniform(mix(rows.astype(np.uint64))))
