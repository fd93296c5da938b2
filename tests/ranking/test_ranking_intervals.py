"""A quick part of benchmarks/uncertainty/ranking.py."""

from benchmarks.uncertainty import ranking


def test_intervals_hold_the_truth_about_as_often_as_they_say():
    shares = ranking.coverage(ranking.Population.make(queries=2000), queries=200, runs=250)
    # 250 samples have a standard error of 1.4 points.
    assert all(0.91 <= share <= 0.99 for of_metric in shares.values() for share in of_metric), shares
