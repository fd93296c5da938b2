"""A first config for search results and recommendations."""

from evalflow.data.profile import ColumnProfile
from evalflow.errors import ConfigError
from evalflow.tasks.hints import Floor, FoundColumns, Guess, Hints, Margin, Model, Plan

_METRIC = "ndcg(k=10)"


def hints(found: FoundColumns) -> Hints | None:
    target = found.target
    is_asked_for = found.choices.task == "ranking" or bool(found.choices.judgements)
    has_ranked_items = bool(found.saying("rank") and found.saying("item"))
    is_meant = is_asked_for or has_ranked_items or bool(target and target.says("relevance"))
    # A user and an item also stand beside a predicted click or rating.
    queries = [*found.saying("query"), *(found.saying("asker") if is_meant else ())]
    query = next((column for column in queries if column.distinct < found.rows and not column.is_fractional), None)
    if query is None or not (target.is_number if target else is_meant):
        return None
    return Hints(reason=f"each {query.name!r} has several items", specificity=7, plan=lambda: _plan(query, found))


def _plan(query: ColumnProfile, found: FoundColumns) -> Plan:
    keys = [Guess("query", query.name, "what the items are ranked for")]
    if found.choices.judgements:
        keys.append(
            Guess(
                "target",
                {"column": found.choices.target or "relevance", "dataset": "judgements"},
                "looked up by query and item",
            )
        )
    elif found.target is None:
        raise ConfigError(
            "The file ranks items, but does not say which are relevant. Name the qrels file with --judgements, or "
            "a column with --target."
        )
    items = [column for column in (*found.saying("item"), *found.saying("id")) if column is not query]
    item = next((column for column in items if found.identifies([query, column])), items[0] if items else None)
    if item:
        keys.append(Guess("id", item.name, "the item, within a query"))
    named = [] if found.choices.model else found.saying("prediction", "score", "rank")
    numbers = [column for column in (*found.predictions, *named) if column.is_number]
    ranks = [column for column in numbers if column.says("rank") and not column.is_fractional]
    scores = [column for column in numbers if column not in ranks]
    models: dict[str, Model] = {column.name: {"score": column.name} for column in scores}
    return Plan(
        models=models or {column.name: {"rank": column.name} for column in ranks},
        keys=keys,
        used=found.others if found.choices.judgements else [query, *items, *numbers, *_varying(query, found)],
        has_own_layout=True,
        floors=[Floor(_METRIC, perfect=1)],
        margins=[Margin(_METRIC, 0.01)],
        # Tied scores give the mean over all orders. A run lists only its best items, so it shows no guess.
        guessing_model=None if found.choices.judgements else {"score": "guessing"},
        columns={} if found.choices.judgements else {"guessing": "0"},
    )


def _varying(query: ColumnProfile, found: FoundColumns) -> list[ColumnProfile]:
    """The columns that differ within a query, and so cannot slice queries."""
    queries = query.sample.alias("query").to_frame()
    return [
        column
        for column in found.others
        if not (column.may_be_classes or column.is_time)
        or queries.with_columns(other=column.sample).n_unique() > queries.n_unique()
    ]
