"""The names of the columns that evalflow adds to rows."""

from collections.abc import Iterable
from typing import Final

ROW = "evalflow:row"  # the row's position in the dataset before any filter, from 0, as Int64
# Whether the row passes the dataset's filter. Readers do not apply it, as a join must know the ids that it leaves out.
KEPT = "evalflow:kept"
FOLD = "cv.fold"  # the fold that scores the row; users see this name in slices
FOUND = "(found)"  # in a slice that `search` found, the key whose value is its filter

TARGET = "role:target"
WEIGHT = "role:weight"
EXPOSURE = "role:exposure"  # where present, the target is a rate, and the weight includes the exposure
CLUSTER = "role:cluster"
ALSO_CLUSTER = "role:also cluster"  # a hash of clusters that a task has found; a slice that has only one ignores them
TIME = "role:time"
PERIOD = "role:period"  # a column that is cut with `every`; further ones are "role:period 2" and so on
SERIES = "role:series"  # the position of the row's series, for formulas
ID_HASH = "role:id hash"  # 64 bits that name the row, wherever it stands in the file

# Present only where rows with large frequencies are cut into pieces.
FREQUENCY = "role:frequency"  # the rows that a piece stands for
PIECE = "role:piece"  # its bucket

# Present only if some rows lack a value.
NO_TARGET = "role:no target"
NO_PREDICTION = "role:no prediction"

# The kinds that columns are read as for `search`, and for `examples`.
COMPARED: Final = "compared"
SHOWN: Final = "shown"

_OF_A_MODEL = "model:"
_ROWS_OF_A_MODEL = "evalflow:rows of:"


def model_column(model: str, role: str) -> str:
    """The column of one of a model's outputs, such as its `prediction` or its `score`."""
    return f"{_OF_A_MODEL}{model}:{role}"


def is_among(column: str, names: Iterable[str]) -> bool:
    """A config may write a column in any letter case."""
    return column.casefold() in map(str.casefold, names)


def is_incidental(column: str) -> bool:
    """Whether it was read only for `search` or `examples`, and so may hold anything."""
    return column.partition(":")[0].rpartition("/")[2] in (COMPARED, SHOWN)


def is_model_column(column: str) -> bool:
    return column.startswith(_OF_A_MODEL)


def model_of_column(column: str) -> str:
    """The model whose output a `model_column` is."""
    return column.removeprefix(_OF_A_MODEL).rpartition(":")[0]


def rows_of_model(model: str) -> str:
    """The name under which one model's rows of `long` data count as a dataset."""
    return _ROWS_OF_A_MODEL + model


def model_of_rows(dataset: str | None) -> str | None:
    """The reverse; None for a real dataset."""
    return dataset.removeprefix(_ROWS_OF_A_MODEL) if dataset and dataset.startswith(_ROWS_OF_A_MODEL) else None


def row_in(dataset: str) -> str:
    """The column that says where in the file that model's row stands."""
    return f"{dataset}/{ROW}"


def cluster_total_column(column: str | None, code: str | None) -> str:
    """The total of a column, or else the number of rows, in the row's cluster and in its slice by the column `code`."""
    return f"cluster total:{code or 'whole'}:{column or 'rows'}"
