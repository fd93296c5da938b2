"""Makes the files of ranking.yaml: where will each aircraft fly from New York in the first half of October 2013?

python configs/make_data_ranking.py
"""

import polars as pl
from make_data import DATA, public

AIRCRAFT = 300
LISTED = 12  # destinations for each
HALF_LIFE_DAYS = 45
TOP_GRADE = 3
START = pl.date(2013, 10, 1)
END = pl.date(2013, 10, 15)


def write_run(name: str, scores: pl.DataFrame) -> None:
    ordered = scores.sort("tailnum", "score", "dest", descending=[False, True, False])
    ranked = ordered.with_columns(rank=pl.int_range(1, pl.len() + 1).over("tailnum")).filter(pl.col("rank") <= LISTED)
    lines = ranked.select("tailnum", pl.lit("Q0"), "dest", "rank", pl.col("score").round(3), run=pl.lit(name))
    lines.write_csv(DATA / f"destinations-{name}.run", separator=" ", include_header=False)


def main() -> None:
    flights = public("nycflights13", "flights").drop_nulls("tailnum").with_columns(date=pl.date("year", "month", "day"))
    past = flights.filter(pl.col("date") < START)
    future = flights.filter(pl.col("date").is_between(START, END))
    fleet = past.group_by("tailnum").agg(pl.col("carrier").last(), past_flights=pl.len())
    fleet = fleet.join(future, on="tailnum", how="semi").sort("tailnum").sample(AIRCRAFT, seed=0).sort("tailnum")
    fleet.rename({"tailnum": "query"}).write_csv(DATA / "aircraft.csv")

    grades = future.join(fleet, on="tailnum", how="semi").group_by("tailnum", "dest").len().sort("tailnum", "dest")
    qrels = grades.select("tailnum", pl.lit(0), "dest", pl.col("len").clip(upper_bound=TOP_GRADE))
    qrels.write_csv(DATA / "destinations.qrels", separator=" ", include_header=False)

    routes = past.group_by("carrier", "dest").len().with_columns(share=pl.col("len") / pl.sum("len").over("carrier"))
    candidates = fleet.join(routes, on="carrier")
    write_run("popular", candidates.with_columns(score=100 * pl.col("share")))
    recency = 0.5 ** ((START - pl.col("date")).dt.total_days() / HALF_LIFE_DAYS)
    own = past.group_by("tailnum", "dest").agg(visits=recency.sum())
    with_own = candidates.join(own, on=["tailnum", "dest"], how="left")
    write_run("recent", with_own.with_columns(score=pl.col("visits").fill_null(0) + 5 * pl.col("share")))


if __name__ == "__main__":
    main()
