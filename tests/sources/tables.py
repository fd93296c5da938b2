"""One table, saved in every kind of source."""

import sqlite3
from contextlib import closing

import polars as pl

SOURCES = ("csv", "jsonl", "parquet", "sqlite", "frame")


def narrowed(table):
    """Each column in the smallest type that holds its values. Decimals of up to six digits fit a Float32."""

    def narrow(cells):
        if cells.dtype.is_integer():
            return (cells.cast(pl.UInt64) if cells.min() >= 0 else cells).shrink_dtype()
        if cells.dtype == pl.Float64 and cells.round_sig_figs(6).equals(cells):
            return cells.cast(pl.Float32)
        return cells.cast(pl.Categorical) if cells.dtype == pl.String else cells

    return pl.DataFrame(map(narrow, table))


def as_text(table):
    """Times as ISO text, with their offsets."""
    return table.with_columns(
        pl.selectors.datetime(time_zone="*").dt.to_string("%Y-%m-%d %H:%M:%S%:z"),
        (pl.selectors.datetime(time_zone=None) | pl.selectors.date()).cast(pl.String),
    )


def to_sqlite(table, connection):
    connection.execute(f"CREATE TABLE t ({', '.join(table.columns)})")
    connection.executemany(f"INSERT INTO t VALUES ({', '.join('?' * table.width)})", as_text(table).rows())
    connection.commit()


def ask_sqlite(table, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        to_sqlite(table, connection)
        return connection.execute(query).fetchall()


def save(table, source, folder):
    """The dataset's keys, and the frame to hand over, if any."""
    path = folder / f"table.{source}"
    if source == "frame":
        return {}, table
    if source == "sqlite":
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as connection:
            to_sqlite(table, connection)
        return {"database": f"sqlite:///{path}", "query": "SELECT * FROM t"}, None
    if source == "parquet":
        narrowed(table).write_parquet(path)
    elif source == "csv":
        as_text(table).write_csv(path)
    else:
        as_text(table).write_ndjson(path)
    return {"path": str(path)}, None
