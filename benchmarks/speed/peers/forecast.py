"""Job F with utilsforecast on Polars: `python forecast.py PEER FILE` prints [model, metric, slice, value] as JSON."""

import json
import sys
from functools import partial

import polars as pl
from utilsforecast import losses
from utilsforecast.evaluation import evaluate

MODELS = ("champion", "candidate")
MASE = "mase(season=7)"


def forecast_utilsforecast(path):
    """Its naive forecast takes the rows in the file's order, which must be that of time."""
    return _values(pl.read_parquet(path))


def unsorted_utilsforecast(path):
    return _values(pl.read_parquet(path).sort("ds"))


def _values(rows):
    metrics = [losses.mae, losses.rmse, losses.smape, partial(losses.mase, seasonality=7)]
    by_series = evaluate(rows, metrics, list(MODELS), train_df=rows).partition_by("metric", as_dict=True)
    for model in MODELS:
        mae, rmse, smape, mase = (by_series[name,][model] for name in ("mae", "rmse", "smape", "mase"))
        # The series are equally long, so their means pool into those of all rows. Its smape is half of the usual one.
        overall = {"mae": mae.mean(), "rmse": (rmse**2).mean() ** 0.5, "smape": 2 * smape.mean(), MASE: mase.mean()}
        yield from ([model, metric, "", value] for metric, value in overall.items())
        # Of so many series, evalflow's result keeps the worst and the best.
        ranked = by_series["mase",].select("unique_id", model).sort(model)
        for series, value in pl.concat([ranked.head(5), ranked.tail(20)]).rows():
            yield [model, MASE, str(series), value]


if __name__ == "__main__":
    print(json.dumps(list(globals()[sys.argv[1]](*sys.argv[2:]))))
