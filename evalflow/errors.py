"""The errors that users can mend. Each message names the cause, the place and the remedy."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class EvalflowError(Exception):
    """A run could not reach a verdict."""

    exit_code = 3


class ConfigError(EvalflowError):
    """The config or the command line is wrong."""

    exit_code = 2


class DataError(EvalflowError):
    """The data is wrong, or cannot be read."""


class NotArrivedError(DataError):
    """The data is absent, empty or cut short, as it would be if it were late. A schedule may wait for it."""


class PluginError(EvalflowError):
    """A plugin could not be loaded, or one of its metrics failed."""


def suggest(name: str, known: Iterable[str], *, most: int = 12) -> str:
    """A sentence that offers the nearest valid name, or else lists the valid ones."""
    names = list(dict.fromkeys(known))
    return did_you_mean(name, names) or (f"Choose from: {listing(names, most=most)}." if names else "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name. Empty if none is near."""
    folded = {other.casefold(): other for other in known}
    typed = name.casefold()
    # After a slip of the finger, the likeliest mistake is a word too few or too many: auc, f1_score.
    worded = [other for other in folded if f"_{typed}_" in f"_{other}_" or typed.startswith(f"{other}_")]
    nearest = (
        difflib.get_close_matches(typed, folded, n=1, cutoff=0.8)
        or difflib.get_close_matches(typed, worded, n=1, cutoff=0)
        or difflib.get_close_matches(typed, folded, n=1)
    )
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def listing(items: Iterable[object], *, most: int = 5) -> str:
    """The first few items, and how many more there are."""
    texts = [str(item) for item in items]
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown


def counted(count: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {plural(noun)}"


def plural(noun: str) -> str:
    """`rows`, `days`, `queries`."""
    return f"{noun[:-1]}ies" if noun.endswith("y") and noun[-2] not in "aeiou" else f"{noun}s"


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say in one line how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise EvalflowError(
            f'{purpose} needs the {extra!r} extra: run `pip install ".[{extra}]"` in your evalflow checkout.'
        ) from error
