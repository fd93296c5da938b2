"""Tells a column of ids by its name, for `search: all` and for drift's `columns: all`.

Each takes the rule whose mistakes cost it less. Drift leaves out only what is surely an id, since a column that it
skips can never fail a gate. The search leaves out whatever may be one, since it quotes values in its filters.
"""

from evalflow.data.vocabulary import words_of

_MOST_CODES = 100  # a column with no more values holds codes, such as a store's, whatever it is called
_SURE_WORDS = {"id", "uuid", "guid"}
_LIKELY_WORDS = _SURE_WORDS | {"key", "index", "idx", "row", "unnamed"}


def is_surely_id(name: str, distinct: int) -> bool:
    """As `user_id` or `orderID`, but not `id_checks`."""
    return distinct > _MOST_CODES and not _SURE_WORDS.isdisjoint(words_of(name)[-1:])


def may_be_id(name: str, distinct: int) -> bool:
    """Also as `id_customer`, `order_key` or `Unnamed: 0`."""
    return distinct > _MOST_CODES and not _LIKELY_WORDS.isdisjoint(words_of(name))
