"""Job J: job B's very rows, with one model or the labels in a second file that is joined on text ids."""

from functools import partial

import polars as pl

from benchmarks.speed import inputs
from benchmarks.speed.job import File, Job

_IDS_OF_A_PIECE = 10**7  # a huge file is made a piece at a time, and no piece has more rows
_SECOND_MODEL = {"champion": "champion", "candidate": {"prediction": "candidate", "dataset": "other"}}


def make(rows, random, *, moved, is_second=False, shuffled=False):
    """The first file lacks the `moved` column, and the second has only that and the id."""
    (of_ids,) = random.spawn(1)  # which leaves `random` to give job B's numbers
    piece = of_ids.bit_generator.seed_seq.spawn_key[-1]
    numbers = pl.Series(10**9 + piece * _IDS_OF_A_PIECE + of_ids.permutation(rows))
    frame = inputs.binary(rows, random).with_columns(id=pl.format("order-{}", numbers))
    if not is_second:
        return frame.drop(moved)
    second = frame.select("id", moved)
    return second[of_ids.permutation(rows)] if shuffled else second


def _job(rows, moved, evaluation, *, shuffled=True, peers=()):
    stem = f"joined-{rows // 10**6}M-{moved}"
    second = partial(make, moved=moved, is_second=True, shuffled=shuffled)
    files = {
        "rows": File(f"{stem}-first.parquet", partial(make, moved=moved), rows),
        "other": File(f"{stem}-{'shuffled' if shuffled else 'second'}.parquet", second, rows),
    }
    return Job(files, inputs.BINARY | {"id": "id"} | evaluation, peers)


JOBS = {
    "J": _job(10**7, "candidate", {"models": _SECOND_MODEL}, peers=("joined_polars_ds",)),
    "J-in-order": _job(10**7, "candidate", {"models": _SECOND_MODEL}, shuffled=False, peers=("joined_polars_ds",)),
    "J-100M": _job(10**8, "y", {"target": {"column": "y", "dataset": "other", "key": "id"}}),
}
