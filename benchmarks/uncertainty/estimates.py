"""`estimated.` metrics on real flights, against NannyML's method: `python -m benchmarks.uncertainty.estimates`.

Models are trained on January to March of 2013. Then each later week, or day, is estimated without its labels, from the
weeks before it. The peer is confidence-based performance estimation, written here from its description with
scikit-learn's isotonic regression. The last tables have simulated rows.
"""

from collections import defaultdict
from datetime import date, timedelta
from functools import cache, partial

import click
import numpy as np
import polars as pl
from scipy import special
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import evalflow
from benchmarks.tables import print_table

FIRST_SCORED = date(2013, 4, 1)
REFERENCE_DAYS = 84
CLASSIFIERS = {
    "at take-off": ["dep_delay", "distance", "hour"],
    "the day before": ["distance", "hour", "carrier_code", "origin_code", "dest_code"],
}
REALISED = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p >= 0.5),
    "roc_auc": metrics.roc_auc_score,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


@cache
def scored_flights():
    """By model: the task, and the flights from April on with `y` and `p`."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    from configs.make_data import all_flights

    flights = all_flights()
    training = flights.filter(pl.col("date") < FIRST_SCORED)
    later = flights.filter(pl.col("date") >= FIRST_SCORED)
    found = {}
    for name, features in CLASSIFIERS.items():
        model = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(training[features], training["late"])
        chance = model.predict_proba(later[features])[:, 1]
        found[f"Late, {name}"] = "binary", later.select("date", "origin", y="late", p=chance)
    features = CLASSIFIERS["the day before"]
    model = HistGradientBoostingRegressor(random_state=0).fit(training[features], training["air_time"])
    found["Air time"] = "regression", later.select("date", "origin", y="air_time", p=model.predict(later[features]))
    return found


def confidence_based(reference, scores):
    """Each row is positive with its calibrated chance. The ROC curve adds those up as the threshold falls."""
    chance = IsotonicRegression(out_of_bounds="clip").fit(reference["p"], reference["y"]).predict(scores)
    _, level = np.unique(-scores, return_inverse=True)
    true_positives, false_positives = (np.append(0, np.bincount(level, each).cumsum()) for each in (chance, 1 - chance))
    return {
        "accuracy": np.where(scores >= 0.5, chance, 1 - chance).mean(),
        "roc_auc": np.trapezoid(true_positives / true_positives[-1], false_positives / false_positives[-1]),
    }


def estimates(task, reference, rows, **keys):
    names = ["accuracy", "roc_auc"] if task == "binary" else ["mae", "rmse"]
    ids = [f"estimated.{name}" for name in names]
    evaluation = {"task": task, "target": "y", "models": {"m": "p"}, "reference": "past", "metrics": ids, **keys}
    result = evalflow.run({"evaluations": {"e": evaluation}}, data={"now": rows.drop("y"), "past": reference})
    return result.evaluations[0].metrics


def outcomes(task, reference, rows, **keys):
    """By metric and slicing: the error, whether the interval held, its half-width, and the peer's error."""
    found = defaultdict(list)
    by_peer = confidence_based(reference, rows["p"].to_numpy()) if task == "binary" else {}
    for each in estimates(task, reference, rows, **keys):
        name = each.metric.removeprefix("estimated.")
        own = rows.filter(*(pl.col(column).cast(pl.String) == value for column, value in each.slice.items()), True)
        realised = REALISED[name](own["y"].to_numpy(), own["p"].to_numpy())
        of_peer = np.nan if each.slice else by_peer.get(name, np.nan)
        found[name, tuple(each.slice)].append(
            (
                abs(each.value - realised),
                each.low <= realised <= each.high,
                (each.high - each.low) / 2,
                abs(of_peer - realised),
            )
        )
    return found


def averaged(samples):
    pooled = defaultdict(list)
    for sample in samples:
        for key, found in sample.items():
            pooled[key] += found
    return {key: (len(found), *np.mean(found, axis=0)) for key, found in pooled.items()}


def in_turn(task, flights, days, every=7, reference_days=REFERENCE_DAYS, **keys):
    """So many days at a time, each from the days just before."""
    first, last = flights["date"].min(), flights["date"].max()
    for offset in range(reference_days, (last - first).days + 2 - days, every):
        start = first + timedelta(offset)
        reference = flights.filter(pl.col("date").is_between(start - timedelta(reference_days), start, closed="left"))
        rows = flights.filter(pl.col("date").is_between(start, start + timedelta(days), closed="left"))
        yield outcomes(task, reference, rows, **keys)


def after_august(task, flights):
    """Each week from September on, from a reference that is never renewed."""
    start = date(2013, 9, 2)
    reference = flights.filter(pl.col("date") < start)
    for week in range(17):
        rows = flights.filter((pl.col("date") - start).dt.total_days() // 7 == week)
        yield outcomes(task, reference, rows, time="date")


def simulated(random, days, rows_a_day, daily):
    """`daily` moves each day's log-odds in a way that the scores do not show."""
    day = np.repeat(np.arange(days), rows_a_day)
    log_odds = random.normal(-1, 1.5, len(day))
    y = random.random(len(day)) < special.expit(log_odds + random.normal(0, daily, days)[day])
    return pl.DataFrame({"date": day, "y": y.astype(int), "p": special.expit(1.5 * log_odds)})


def simulated_days(runs, days, rows_a_day, rows_today, daily):
    random = np.random.default_rng(0)
    for _ in range(runs):
        reference = simulated(random, days, rows_a_day, daily)
        yield outcomes("binary", reference, simulated(random, 1, rows_today, daily), time="date")


def against_reference(samples, rows, metric):
    """Both datasets come from one population, and each slice is a sample. How often a gate of no degradation errs.

    Gives the share of strict checks that pass, and of 95% intervals that hold 0.
    """
    random = np.random.default_rng(0)
    data = {name: simulated(random, samples, rows, daily=0) for name in ("now", "past")}
    gate = {"metric": metric, "against": "reference", "max_degradation": 0, "mode": "strict", "slices": ["date"]}
    evaluation = {"task": "binary", "target": "y", "models": {"m": "p"}, "reference": "past", "metrics": [metric]}
    checks = evalflow.run({"evaluations": {"e": evaluation | {"gates": [gate]}}}, data=data).gates
    return (checks["status"] == "passed").mean(), ((checks["low"] <= 0) & (checks["high"] >= 0)).mean()


def _cells(count, error, held, arm, of_peer):
    return [
        str(count),
        f"{error:.4f}",
        "" if np.isnan(of_peer) else f"{of_peer:.4f}",
        f"{100 * held:.0f}%",
        f"{arm:.3f}",
    ]


@click.command()
@click.option("--runs", default=200, show_default=True, help="Of each simulated world.")
def main(runs):
    header = ["Estimates", "Mean error", "CBPE's", "Held", "Half-width"]
    designs = {
        "Weeks": partial(in_turn, days=7, time="date", slices=["origin"]),
        "Every fifth day": partial(in_turn, days=1, every=5, time="date"),
        "Weeks from September on, from April to August": after_august,
        "Weeks, without `time`": partial(in_turn, days=7),
    }
    for title, design in designs.items():
        rows = [
            [model, name, *(slicing or [""]), *_cells(*found)]
            for model, (task, flights) in scored_flights().items()
            for (name, slicing), found in averaged(design(task, flights)).items()
        ]
        print_table(title, ["Model", "Metric", "By", *header], rows)
    worlds = [(30, 200, 200, 0.0), (30, 200, 200, 0.5), (6, 500, 500, 0.5), (10, 50, 20_000, 0.0), (30, 200, 40, 0.5)]
    rows = [
        [f"{world[0]} days of {world[1]}", f"{world[2]:,}", f"{world[3]:g}", name, *_cells(*found)]
        for world in worlds
        for (name, _), found in averaged(simulated_days(runs, *world)).items()
    ]
    print_table("Simulated days", ["Reference", "Rows today", "Daily shift", "Metric", *header], rows)
    names = ["roc_auc", "accuracy", "log_loss"]
    rows = [
        [f"{size:,} rows", *("{:.1%} / {:.1%}".format(*against_reference(2000, size, name)) for name in names)]
        for size in (50, 200, 1000)
    ]
    print_table("`against: reference`: strict passes on its bound / the interval holds", ["", *names], rows)


if __name__ == "__main__":
    main()
