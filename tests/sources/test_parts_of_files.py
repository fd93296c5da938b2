"""A worker reads its part of a dataset without the rows before it."""

from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from evalflow.core.columns import KEPT, ROW

LENGTHS = [3, 0, 2, 1, 0, 2]
ROWS = sum(LENGTHS)


def pieces():
    starts = np.cumsum([0, *LENGTHS])
    return [
        pl.DataFrame({"y": np.arange(start, start + length)}) for start, length in zip(starts, LENGTHS, strict=False)
    ]


def alike(folder):
    for number, piece in enumerate(pieces()):
        piece.write_parquet(folder / f"{number}.parquet")


def unlike(folder):
    for number, piece in enumerate(pieces()):
        piece.cast(pl.Float64 if number == 3 else pl.Int8).write_parquet(folder / f"{number}.parquet")


def partitioned(folder):
    for number, piece in enumerate(pieces()):
        (folder / f"day={number}").mkdir()
        piece.write_parquet(folder / f"day={number}" / "rows.parquet")


def arrow_streams(folder):
    for number, piece in enumerate(pieces()):
        piece.write_ipc_stream(folder / f"{number}.arrows")


def pandas_indexes(folder):
    for number, piece in enumerate(filter(len, pieces())):
        index = pd.RangeIndex(piece["y"].min(), piece["y"].max() + 1, name="y")
        pd.DataFrame({"other": 1}, index=index).to_parquet(folder / f"{number}.parquet")


@pytest.mark.parametrize("write", [alike, unlike, partitioned, arrow_streams, pandas_indexes])
def test_any_span_has_its_own_rows_in_the_types_of_the_whole(opened, tmp_path, write):
    write(tmp_path)
    dataset = opened(tmp_path, {"y": "text", "twice": "number"}, columns={"twice": "2 * y"}, filter="y > 3")
    for start, stop in combinations(range(ROWS + 1), 2):
        part = dataset.rows_in(range(start, stop)).collect()
        assert part.schema == dataset.frame.collect_schema()
        expected = [(row, row > 3, row, 2 * row) for row in range(start, stop)]
        assert part.select(ROW, KEPT, "text:y", "number:twice").rows() == expected


def test_earlier_files_are_not_opened(opened, tmp_path):
    alike(tmp_path)
    part = opened(tmp_path, {"y": "number"}).rows_in(range(4, ROWS))
    (tmp_path / "0.parquet").unlink()
    assert part.collect()["number:y"].to_list() == [4, 5, 6, 7]


def test_earlier_rows_of_a_file_are_not_decoded(opened, tmp_path):
    path = tmp_path / "rows.parquet"
    pl.DataFrame({"y": np.arange(3000.0)}).write_parquet(path, row_group_size=1000)
    dataset = opened(path, {"y": "number"})
    with path.open("r+b") as file:
        file.seek(pq.read_metadata(path).row_group(0).column(0).data_page_offset)
        file.write(b"\xff" * 100)
    assert dataset.rows_in(range(2500, 3000)).collect()["number:y"].to_list() == list(range(2500, 3000))
    with pytest.raises(pl.exceptions.PolarsError):
        dataset.rows_in(range(500)).collect()


def test_a_file_without_values_has_its_rows_in_every_part(opened, tmp_path):
    pl.DataFrame({"y": [None, float("nan"), None]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame({"y": ["a"]}).write_parquet(tmp_path / "1.parquet")
    dataset = opened(tmp_path, {"y": "text"})
    assert dataset.rows == 4
    assert dataset.rows_in(range(1, 4)).collect()["text:y"].to_list() == [None, None, "a"]
