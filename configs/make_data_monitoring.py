"""Makes data/flights-2013-12-03.csv: one day of data/flights.parquet, as it stood before the flights had landed.

python configs/make_data_monitoring.py
"""

from datetime import date
from pathlib import Path

import polars as pl

DATA = Path(__file__).parent / "data"
DAY = date(2013, 12, 3)

if __name__ == "__main__":
    flights = pl.read_parquet(DATA / "flights.parquet").filter(date=DAY)
    flights.drop("late", "arr_delay", "p_champion").write_csv(DATA / f"flights-{DAY}.csv")
