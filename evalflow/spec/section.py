"""What every part of a config has in common."""

from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    """A mapping in a config. It cannot be changed once it is read."""

    # Deferred, so that start-up builds only the validators that this config needs.
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )


class Problem(NamedTuple):
    """Something wrong with a section. The message names the cause and the remedy."""

    message: str
    keys: tuple[str | int, ...] = ()  # that lead from the section to the line
    is_absence: bool = False  # it is not told if a faulty entry was taken out there, which explains it


def key(default: Any, description: str, **limits: Any) -> Any:
    """An optional key. Editors show its description."""
    return Field(default, description=description, **limits)


def section(kind: type[Section], description: str) -> Any:
    """An optional section, all of whose keys have defaults."""
    return Field(default_factory=kind.model_construct, description=description)
