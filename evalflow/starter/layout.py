"""How the rows belong together: which model each is of, what identifies it, its cluster and its time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from evalflow.data.profile import ColumnProfile
from evalflow.data.vocabulary import is_all_known, says, words_of
from evalflow.errors import ConfigError
from evalflow.starter.survey import Survey
from evalflow.tasks.hints import Guess

MOST_MODELS = 50  # more columns, or more values of one, are something other than rival models
_FEWEST_CLUSTERS = 20  # a column with fewer values is a slice, such as a region's id
_FOLD = re.compile(r"(?i)(fold|repeat|resample|bootstrap|slice)\d+.*")


@dataclass(frozen=True)
class RowLayout:
    survey: Survey
    ids: list[ColumnProfile]  # of rows, or of whatever several rows are about
    repeats: list[ColumnProfile]  # folds, samples and seeds
    time: ColumnProfile | None
    long: ColumnProfile | None
    case: list[ColumnProfile]  # what the rows of several models share

    @property
    def rows(self) -> int:
        return self.survey.rows // (self.long.distinct if self.long else 1)

    def identifies(self, columns: Sequence[ColumnProfile]) -> bool:
        key = [*columns, *filter(None, [self.long])]
        return not any(column.missing for column in columns) and self.survey.count_distinct(key) == self.survey.rows

    def is_same_for_all_models(self, column: ColumnProfile) -> bool:
        if not self.long:
            return True
        return self.survey.count_distinct([*self.case, column]) == self.survey.count_distinct(self.case)

    def keys(self) -> list[Guess]:
        """For a task whose rows stand by themselves."""
        guesses = []
        if key := self._row_key():
            names = [column.name for column in key]
            guesses.append(Guess("id", names if len(names) > 1 else names[0], "it tells the rows apart"))
        repeating = [column for column in self.ids if not self.identifies([column])]
        is_repeated = bool(self.repeats) and len(key) > 1
        clusters = [
            column
            for column in repeating
            if column.distinct >= _FEWEST_CLUSTERS or (is_repeated and column in key) or column.distinct * 4 > self.rows
        ]
        if clusters:
            coarsest = min(clusters, key=lambda column: column.distinct)
            guesses.append(Guess("cluster", coarsest.name, "it repeats, and its rows are not independent"))
        if self.time and self.time.is_time and self.time.distinct > 1:
            guesses.append(Guess("time", self.time.name, "rows that are near in time may be alike"))
        return guesses

    def _row_key(self) -> list[ColumnProfile]:
        options = [[column] for column in self.ids]
        if self.ids and self.repeats:
            options += [[*self.ids[:1], *self.repeats], [*self.ids, *self.repeats]]
        if self.long:
            options += [self.ids, [*self.ids, *self.repeats, *filter(None, [self.time])]]
        return next((key for key in options if key and self.identifies(key)), [])


def find_layout(survey: Survey, target: ColumnProfile | None) -> RowLayout:
    columns = [column for column in survey.columns if column is not target and not (column.is_list or column.missing)]
    discrete = [
        column
        for column in columns
        if not (column.is_fractional or column.is_time) and not column.says("prediction", "label")
    ]
    repeats = [column for column in discrete if column.distinct > 1 and _counts_repeats(column, survey.rows)]
    ids = [
        column
        for column in discrete
        if column.distinct > 1 and column not in repeats and not column.says("model_name")
        if column.says("id") or (column.says("entity", "repeat") and len(column.name.split("_")) == 1)
    ]
    prompts = [column for column in discrete if _names_prompts(column, ids)]
    ids = [column for column in ids if column not in prompts]
    ids.sort(key=lambda column: "unnamed" in words_of(column.name))  # a table's own row numbers come last
    times = [column for column in columns if column.is_time or (column.is_number and column.says("time"))]
    times = [column for column in times if not column.says("cutoff", "other_time")]
    time = max(times, key=lambda column: (column.is_time, column.says("time")), default=None)
    placing = [column for column in columns if column.says("cutoff", "query", "item") and not column.is_fractional]
    # A table's own row numbers differ between the rows of one case.
    key = [
        column
        for column in dict.fromkeys([*ids, *repeats, *filter(None, [time]), *placing])
        if column.distinct < survey.rows
    ]
    long = _long(survey, columns, key, prompts, is_resampled=bool(ids and repeats))
    return RowLayout(survey, ids, repeats, time, long, key)


def _names_prompts(column: ColumnProfile, ids: list[ColumnProfile]) -> bool:
    """A few prompts, beside the id of many examples, are rivals. Otherwise each prompt is itself an example."""
    is_few = column.says("prompt") and is_all_known(column.name) and 1 < column.distinct < _FEWEST_CLUSTERS
    examples = [other for other in ids if not other.says("repeat") and other.distinct > column.distinct]
    return is_few and any(not other.sample.is_unique().all() for other in examples)


def _counts_repeats(column: ColumnProfile, rows: int) -> bool:
    has_folds = column.may_be_classes and all(map(_FOLD.fullmatch, column.labels))
    return has_folds or (column.says("repeat") and column.distinct**2 <= 4 * rows)


def _long(
    survey: Survey,
    columns: list[ColumnProfile],
    key: list[ColumnProfile],
    prompts: list[ColumnProfile],
    *,
    is_resampled: bool,
) -> ColumnProfile | None:
    """The column that names each row's model, where every case has a row for each."""
    few = [column for column in columns if column not in key and 1 < column.distinct <= MOST_MODELS and column.labels]
    named = [column for column in few if column in prompts or _names_models(column)]
    cases = survey.count_distinct(key) if key else 1
    if cases == survey.rows:
        return None
    for column in [*named, *(few if is_resampled else [])]:  # a grid search names its column after the parameter
        if key and survey.count_distinct([*key, column]) == survey.rows and cases * 1.5 <= survey.rows:
            return column
    for column in named:
        counts = column.sample.unique_counts()
        is_even = survey.rows % column.distinct == 0 and (counts.n_unique() == 1 or len(column.sample) < survey.rows)
        if is_even or _has_known_models(column):
            raise ConfigError(
                f"{column.name!r} seems to name a model in each row, but no id says which of their rows belong "
                "together. "
                f"Add a column `id`, or judge one model, as in --filter \"{column.name} = '{min(column.labels)}'\"."
            )
    return None


def _has_known_models(column: ColumnProfile) -> bool:
    if column.says("model_name"):
        return any(says(label, "incumbent", "newcomer", "algorithm") for label in column.labels)
    return False


def _names_models(column: ColumnProfile) -> bool:
    is_pair = all(any(says(label, side) for label in column.labels) for side in ("incumbent", "newcomer"))
    return (column.says("model_name") and not (column.is_number and column.labels <= {"0", "1"})) or is_pair
