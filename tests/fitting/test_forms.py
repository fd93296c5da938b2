"""Settings of fitted models that would be ignored, or would compare unlike things."""

import pytest

from evalflow.config.loader import load
from evalflow.errors import ConfigError

MULTILEVEL = {"fit": "multilevel", "group": "site", "features": ["dose", "dose:age"]}
ON_LIKELIHOOD = {"baseline": "old", "gates": [{"metric": "fit.log_likelihood", "min_improvement": 0}]}


def loaded(models, **keys):
    evaluation = {"task": "regression", "target": "y", "models": models, **keys}
    return load({"datasets": {"d": "d.csv"}, "evaluations": {"e": evaluation}})[0]


def test_an_interaction_cannot_be_listed_as_categorical():
    with pytest.raises(ConfigError, match="'a:b' is an interaction"):
        loaded({"m": {"fit": "ols", "features": ["a:b"], "categorical": ["a:b"]}})


def test_restricted_likelihoods_do_not_compare_a_number_with_its_levels():
    with pytest.raises(ConfigError, match="restricted likelihood"):
        loaded({"old": MULTILEVEL, "new": MULTILEVEL | {"categorical": ["dose"]}}, **ON_LIKELIHOOD)


def test_restricted_likelihoods_compare_the_same_terms_in_any_order():
    new = MULTILEVEL | {"features": ["age:dose", "dose"], "random_slopes": ["dose"]}
    assert len(loaded({"old": MULTILEVEL, "new": new}, **ON_LIKELIHOOD).config.evaluations["e"].gates) == 1
