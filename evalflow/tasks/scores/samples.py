"""Several samples of one question: which rows they are, and whether `pass_at` can count them."""

from functools import partial
from pathlib import Path

import polars as pl

from evalflow.core.columns import CLUSTER, FREQUENCY, ROW, WEIGHT
from evalflow.data.groups import CountedTable, map_groups
from evalflow.data.hashing import stable_hash
from evalflow.data.inputs import Input
from evalflow.data.rows import Rows, counted_rows, frequency_among
from evalflow.data.table import LazyTable
from evalflow.errors import DataError, counted
from evalflow.tasks.scores.keys import ScoresSpec

_MOST_COUNTED = 100_000  # distinct values; a first part with so many is no mere number of a sample


def implied_cluster(spec: ScoresSpec, table: LazyTable) -> Input | None:
    """Samples of one question are alike. In an `id` such as [question, sample], the first part names the question.

    Where another part has more values, the order may be the other way round, and a guess could narrow the intervals.
    """
    if spec.cluster or len(spec.id) < 2 or spec.id[0] == spec.time or not spec.intervals.enabled:
        return None
    parts = [Input(column, "text") for column in spec.id]
    found = table.ask(*(partial(_some_distinct, part.values) for part in parts))
    counts = [min(hashes.n_unique(), _MOST_COUNTED) for hashes in found]
    if counts[0] < max(counts):
        most = spec.id[counts.index(max(counts))]
        raise DataError(
            f"Rows that share a part of their `id` may be alike, as the samples of one question are, and it is unclear "
            f"which part that is: {spec.id[0]!r} has {counted(counts[0], 'value')}, and {most!r} has more. Name it "
            f"under `cluster`. If all rows are independent, `cluster: {most}` serves."
        )
    return parts[0]


def _some_distinct(values: pl.Expr, part: pl.LazyFrame) -> pl.LazyFrame:
    return part.select(values).unique().head(_MOST_COUNTED).select(stable_hash([values]))


def check_samples(spec: ScoresSpec, rows: Rows, most_drawn: int, scratch: Path) -> None:
    """Every cluster needs enough samples for the largest k, and one weight for them all."""
    table = rows.table.select(*(name for name in (ROW, CLUSTER, FREQUENCY, WEIGHT) if name in rows.table.schema))
    clusters = map_groups(_by_cluster, [CLUSTER], [CountedTable(table, rows.source_rows)], scratch)
    is_short = pl.col("samples") < most_drawn
    counts, short, uneven = clusters.ask(
        lambda part: part.select(short=is_short.sum().cast(pl.Int64), fewest=pl.col("samples").min()),
        lambda part: part.filter(is_short).head(1),
        lambda part: part.filter("is_uneven").head(1),
    )
    if len(short):
        fewest = counts.select(pl.col("fewest").min()).item()
        dropped = " Rows that lack a score do not count." if rows.dropped else ""
        raise DataError(
            f"pass_at with k={most_drawn} needs {most_drawn:,} samples of each {spec.cluster!r}, and "
            f"{counts['short'].sum():,} of them {'has' if counts['short'].sum() == 1 else 'have'} fewer: "
            f"{str(short[CLUSTER][0])!r} has {short['samples'][0]:,} (see {rows.locate(short[ROW][0])}).{dropped} Add "
            f"samples, or lower k to {fewest:,}."
        )
    if len(uneven):
        raise DataError(
            f"pass_at weighs whole clusters, but {spec.weight!r} differs between the samples of the {spec.cluster!r} "
            f"{str(uneven[CLUSTER][0])!r} (see {rows.locate(uneven[ROW][0])}). Give them one weight. For counts of "
            "samples, use `frequency`."
        )


def _by_cluster(rows: pl.DataFrame) -> pl.DataFrame:
    samples = counted_rows(frequency_among(rows.schema))
    is_uneven = pl.col(WEIGHT).min() != pl.col(WEIGHT).max() if WEIGHT in rows else pl.lit(False)
    return rows.group_by(CLUSTER).agg(pl.col(ROW).min(), samples=samples, is_uneven=is_uneven)
