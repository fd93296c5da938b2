"""Tells whether two datasets hold the same rows, whatever their names, formats and orders."""

import polars as pl

from evalflow.core.columns import NO_PREDICTION, NO_TARGET, ROW, TARGET
from evalflow.data.rows import Rows
from evalflow.errors import DataError
from evalflow.spec.sections import EvaluationSpec

# Two samples of labels may well have the same counts. With so many kinds of row, chance does not bring that about.
_MANY_KINDS = 20


def refuse_same_rows(spec: EvaluationSpec, own: Rows, reference: Rows, consequence: str) -> None:
    if _are_the_same(own, reference):
        raise DataError(
            f"The reference {spec.reference!r} holds the same rows as dataset {spec.dataset!r}, {consequence}. "
            "Check the `path` and the `filter` of both."
        )


def _are_the_same(own: Rows, other: Rows) -> bool:
    """In the columns that both have."""
    if own.count + own.dropped != other.count + other.dropped:
        return False
    left_out = {ROW, NO_TARGET, NO_PREDICTION, *([] if own.has_target and other.has_target else [TARGET])}
    shared = [name for name in own.everything.schema if name in other.everything.schema and name not in left_out]
    first = _digests(own, shared)
    second = _digests(other, shared)
    if first["in place"].sum() == second["in place"].sum():
        return True
    return first["anywhere"].sum() == second["anywhere"].sum() and (first["kinds"] >= _MANY_KINDS).any()


def _digests(rows: Rows, columns: list[str]) -> pl.DataFrame:
    """Of each part. A text file and a typed one differ in their types, so all but floats are compared as text."""
    schema = rows.everything.schema
    cells = [
        pl.col(name) if schema[name].is_float() or schema[name].is_nested() else pl.col(name).cast(pl.String)
        for name in columns
    ]
    of_row = pl.struct(cells).hash()
    digests = {
        "anywhere": of_row.cast(pl.Int128).sum(),
        "in place": pl.struct(ROW, *cells).hash().cast(pl.Int128).sum(),
        "kinds": of_row.approx_n_unique(),
    }
    (found,) = rows.everything.ask(lambda part: part.select(**digests))
    return found
