"""A small part of benchmarks/uncertainty/estimates.py: the bundled flights, week by week."""

import polars as pl
import pytest

from benchmarks.uncertainty.estimates import averaged, in_turn
from tests.helpers import ROOT


def test_estimates_are_as_close_as_the_peer_and_their_intervals_hold():
    flights = pl.read_parquet(ROOT / "configs" / "data" / "flights.parquet").select("date", y="late", p="p_candidate")
    found = averaged(in_turn("binary", flights, days=7, reference_days=49, time="date"))
    assert len(found) == 2
    for weeks, error, held, half_width, error_of_peer in found.values():
        assert (weeks, error) == (10, pytest.approx(error_of_peer))
        assert held >= 0.9
        assert half_width < 4 * error
