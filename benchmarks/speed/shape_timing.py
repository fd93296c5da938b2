"""Times shapes of data at three sizes, through the command line and through Python."""

import shutil
import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import evalflow
from benchmarks.speed import growth
from benchmarks.speed.shapes import SHAPES
from benchmarks.speed.timing import run_command, time_once, write_config
from benchmarks.tables import print_table

SIZES = (10_000, 1_000_000, 10_000_000)


class Seconds(NamedTuple):
    command_line: float  # from files to reports
    python: float  # from frames to a result

    def __str__(self):
        return f"{self.command_line:.2f} / {self.python:.2f}"


def time_shape(shape, rows, folder):
    evaluation = {key: value for key, value in shape.evaluation.items() if value is not None}
    frames = {"rows": shape.make(rows, np.random.default_rng(7))}
    if shape.others:
        frames |= shape.others(frames["rows"])
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    paths = {name: _save(frame, shape.saved_as, folder / name) for name, frame in frames.items()}
    command_line = time_once(run_command(write_config(folder, "shape", paths, evaluation))).seconds
    start = time.perf_counter()
    evalflow.run({"evaluations": {"shape": {"dataset": "rows", **evaluation}}}, data=frames)
    return Seconds(command_line, time.perf_counter() - start)


def _save(frame, saved_as, stem):
    if saved_as.isdigit():
        stem.mkdir()
        for index, part in enumerate(frame.iter_slices(len(frame) // int(saved_as))):
            part.write_parquet(stem / f"{index:04}.parquet")
        return stem
    path = stem.with_suffix(f".{saved_as}")
    {"csv": frame.write_csv, "jsonl": frame.write_ndjson, "parquet": frame.write_parquet}[saved_as](path)
    return path


def _steepest(timings):
    """The most by which the time grows from one size to the next, either way in."""
    return f"{max(max(np.divide(larger, smaller)) for smaller, larger in pairwise(timings)):.1f}x"


def print_shapes(folder):
    def row(name, shape):
        sizes = [rows for rows in SIZES if rows <= (shape.most_rows or rows)]
        timings = [time_shape(shape, rows, folder / "shape") for rows in sizes]
        return [name, *map(str, timings), *([_steepest(timings[1:])] if len(sizes) == len(SIZES) else ["–", "–"])]

    header = ["Shape", *(f"{size:,} rows" for size in SIZES), "Last step"]
    print_table("Seconds: command line / Python", header, (row(*each) for each in SHAPES.items()))


def print_growth(folder):
    def row(name, shape_of, least):
        sizes = [least, 10 * least, 100 * least]
        timings = [time_shape(shape_of(size), growth.ROWS, folder / "shape") for size in sizes]
        return [name, f"{least:,}", *map(str, timings), _steepest(timings)]

    header = ["What grows", "From", "Seconds", "Ten times as many", "A hundred times", "Steeper step"]
    rows = (row(name, *each) for name, each in growth.GROWING.items())
    print_table(f"Seconds at {growth.ROWS:,} rows: command line / Python", header, rows)
