"""The contract between the readers of datasets and everything after them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from evalflow.result.records import DatasetInfo

Kind = Literal[
    "number", "text", "label", "labels", "time", "clock", "auto", "any", "vector", "scored", "compared", "shown"
]


class Wanted(NamedTuple):
    """A column, and the type that its role asks for. One column may be wanted as several kinds.

    number  Float32 or Float64. Empty, NA and NaN cells are null or NaN. Other text is a data error.
    text    String or Categorical as typed (`007`, `NA`), empty cells null; typed sources keep their own type.
    label   As `text`; columns of class labels, which may not differ in letter case alone.
    labels  List of labels. An empty list is a value, and null is none.
    time    Date or Datetime, or a number where the column holds numbers. It puts instants in their true order.
    clock   As `time`, but what the clock showed, in the data's own zone or the dataset's `timezone`. For periods.
    auto    As `number` if the column is numeric (for text: if every cell reads as a number), else as `label`.
    any     Typed sources keep their own type. Text is read as `auto`, but numbers with a damaged cell stay text.
    vector  List or Array of numbers; or as `number`, if the column holds single numbers.
    scored  As `vector`; but records of a class and its number give a struct of two lists, `classes` and `values`.
    compared  As a filter reads it: floats, a clock, truth values or text. All null if it is none of these.
    shown   Text of a bounded length, whatever it holds.
    """

    column: str
    kind: Kind

    @property
    def alias(self) -> str:
        return f"{self.kind}:{self.column}"


@dataclass(frozen=True)
class Dataset:
    name: str
    # ROW, KEPT (only if there is a filter) and the alias of each wanted column, in the source's order of rows.
    frame: pl.LazyFrame
    rows: int
    # Where a row is, for messages: `data.csv, line 12`.
    locate: Callable[[int], str]
    describe: Callable[[], DatasetInfo]
    # Of a source with types: a frame that reads only these rows. A window function then sees no others.
    rows_in: Callable[[range], pl.LazyFrame] | None = None
    is_text: bool = False  # the source has no types of its own
    depends_on_request: bool = False  # some of its columns might be read otherwise, if they were wanted alone
