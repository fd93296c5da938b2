"""The terms that a formula builds on: what it can say of each row."""

from collections.abc import Mapping
from typing import Any

from evalflow.engine.roles import NotApplicableError, Roles
from evalflow.engine.terms import Term
from evalflow.errors import ConfigError


class RowTerms:
    """The usual roles, by name. A task's own are in `roles`."""

    def __init__(self, roles: Roles) -> None:
        self.roles = roles

    @property
    def target(self) -> Term:
        """A number; 1 or 0 in a binary task; the class's index in a multiclass one."""
        return self.roles["target"]

    @property
    def prediction(self) -> Term:
        """As `target`. A binary score becomes a prediction at the threshold."""
        if "prediction" in self.roles.terms or "score" not in self.roles.terms:
            return self.roles["prediction"]
        if self.roles.threshold is None:
            reason = "its scores are not within [0, 1], so 0.5 is no natural threshold; set `threshold`"
            raise NotApplicableError(reason, refuse_as=ConfigError)
        predicted: Term = self.roles["thresholded"] >= self.roles.threshold * self.roles.score_sign
        return predicted

    @property
    def error(self) -> Term:
        """Prediction − target."""
        error: Term = self.prediction - self.target
        return error

    @property
    def score(self) -> Term:
        return self.roles["score"]

    @property
    def probability(self) -> Term:
        """Of the positive class."""
        return self.roles["probability"]

    @property
    def probabilities(self) -> Term:
        """Rows by classes."""
        return self.roles["probabilities"]

    @property
    def lower(self) -> Term:
        """The lower end of the model's prediction interval."""
        return self.roles["lower"]

    @property
    def upper(self) -> Term:
        """The upper end of the model's prediction interval."""
        return self.roles["upper"]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.roles.classes

    @property
    def settings(self) -> Mapping[str, Any]:
        """The task's own keys in the config."""
        return self.roles.settings
