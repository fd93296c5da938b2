"""A first config for scores of examples."""

import re
from collections import defaultdict

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import says
from evalflow.errors import ConfigError, listing
from evalflow.tasks.hints import Floor, FoundColumns, Guess, Hints, Margin, Model, Plan

Grid = dict[str, dict[str, ColumnProfile]]  # by score, each model's column

_MARGINS = {"higher": 0.02, "lower": 0.1}  # shares of the baseline's mean. Times and costs vary more between runs
_MOST_WORDS_OF_A_MODEL = 3


def hints(found: FoundColumns) -> Hints | None:
    is_meant = found.choices.score or found.choices.task == "scores"
    columns = [
        column
        for column in (*found.predictions, *found.others)
        if column.is_number or column.labels == {"true", "false"}
    ]
    scored = [column for column in columns if _direction(column.name, found)]
    has_predictions = any(column.says("prediction", "algorithm") for column in columns if column not in scored)
    if not is_meant and (found.target or has_predictions or not scored):
        return None
    return Hints(reason="rows have scores and no target", specificity=9, plan=lambda: _plan(scored, found))


def _direction(name: str, found: FoundColumns) -> str | None:
    if given := found.choices.score:
        return next(
            (way for score, way in given.items() if re.search(rf"(^|[\W_]){re.escape(score)}($|[\W_])", name)), None
        )
    ways = [way for way in _MARGINS if says(name, f"better_{way}")]
    return ways[0] if len(ways) == 1 else None


def _plan(columns: list[ColumnProfile], found: FoundColumns) -> Plan:
    absent = [name for name in found.choices.score if not any(name in column.name for column in columns)]
    if absent or not columns:
        raise ConfigError(
            f"No column of numbers holds {listing(absent) or 'a known score'}. Name each score with its good "
            "direction, as in --score correct=higher."
        )
    grids = [_grid(columns, words, found) for size in range(1, _MOST_WORDS_OF_A_MODEL + 1) for words in (size, -size)]
    grid = max(grids, key=lambda each: sum(map(len, each.values())))
    grid = grid or {column.name: {"model": column} for column in columns}
    directions = {score: str(_direction(score, found)) for score in grid}
    names = next(iter(grid.values()))
    models: dict[str, Model] = {
        name: {"scores": {score: row[name].name for score, row in grid.items()}} for name in names
    }
    means = {f"mean(of={score})": way for score, way in directions.items()}
    return Plan(
        models=models,
        keys=[Guess("scores", directions, "each with its good direction")],
        used=columns,
        floors=[Floor(metric, better=way) for metric, way in means.items()],
        margins=[Margin(metric, _MARGINS[way], is_relative=True) for metric, way in means.items()],
    )


def _grid(columns: list[ColumnProfile], words: int, found: FoundColumns) -> Grid:
    """The scores that all models have, if so many words at the start (or the end) of a name are the model's."""
    grid: Grid = defaultdict(dict)
    for column in columns:
        parts = re.split(r"[_./ ]", column.name)
        first = "_".join(parts[:words])
        last = "_".join(parts[words:])
        model, score = (first, last) if words > 0 else (last, first)
        if model and _direction(score, found) and not _direction(model, found):
            grid[score][model] = column
    models = max(grid.values(), key=len, default={}).keys()
    return {score: row for score, row in grid.items() if row.keys() == models} if len(models) > 1 else {}
