"""Prints the tables of docs/intervals.md: `python -m benchmarks.uncertainty`."""

import click

from benchmarks.tables import print_table
from benchmarks.uncertainty import flights, percentiles, studies
from benchmarks.uncertainty.worlds import World

MAIN = {"binary": ["roc_auc", "average_precision", "f1", "recall", "log_loss"], "regression": ["rmse", "mae", "r2"]}
OTHER = {
    "binary": ["accuracy", "mcc", "ks", "recall_at_fpr(fpr=0.1)", "recall_at_precision(precision=0.6)"],
    "regression": ["median_absolute_error"],
}
ORDINARY = {
    f"{rows:,} rows{name}": World(rows, **settings)
    for name, settings in (
        ("", {}),
        (", clusters of 20", {"dependence": "clusters"}),
        (", uneven weights", {"weighted": True}),
    )
    for rows in (200, 5000)
}
HARD = {"50 rows": World(50)} | {
    f"{rows:,} rows, {name}": World(rows, **settings)
    for name, settings in (
        ("1% positives", {"positives": 0.01}),
        ("lognormal errors", {"lognormal": True}),
        ("AR(0.8)", {"dependence": "serial"}),
    )
    for rows in (200, 5000)
}


def _percent_pair(shares):
    return " / ".join(f"{100 * share:.1f}" for share in shares)


def by_metric(title, study, worlds, names, runs):
    def row(world):
        found = {}
        for task, of_task in names.items():
            if not (world.lognormal if task == "binary" else world.positives != 0.3):
                found |= study(world, task, of_task, runs)
        return [_percent_pair(found.get(name, ())) for name in columns]

    columns = [name for of_task in names.values() for name in of_task]
    print_table(title, ["", *columns], ([name, *row(world)] for name, world in worlds.items()))


@click.command()
@click.option("--runs", default=2000, show_default=True)
@click.argument(
    "only", nargs=-1, type=click.Choice(["coverage", "delong", "lenient", "strict", "flights", "percentiles"])
)
def main(runs, only):
    if not only or "coverage" in only:
        by_metric("Coverage, %: value / difference", studies.coverage, ORDINARY | HARD, MAIN, runs)
        by_metric("Coverage of other metrics", studies.coverage, ORDINARY, OTHER, runs)
    if not only or "delong" in only:
        samples = studies.delong_samples(300_000).items()
        rows = ([name, *(f"{each:.3f}" for each in studies.width_against_delong(rows))] for name, rows in samples)
        print_table("Width / DeLong's, 300,000 rows", ["", "one AUC", "difference"], rows)
    if not only or "lenient" in only:
        drops = {"equally good models": 0, "AUC 0.1 lower in one slice of 1,000 rows": 0.1}.items()
        print_table(
            "Lenient gate",
            ["", "blocked"],
            ([name, f"{studies.lenient_blocks(runs, drop):.1%}"] for name, drop in drops),
        )
    if not only or "strict" in only:
        by_metric(
            "Strict passes on the bound, %: value / difference", studies.on_the_bound, ORDINARY | HARD, MAIN, runs
        )
        by_metric("Strict passes of other metrics", studies.on_the_bound, ORDINARY, OTHER, runs)
        rows = (
            [
                str(count),
                *(
                    f"{share:.1%}"
                    for weighted in (False, True)
                    for share in studies.few_disagreements(count, runs, weighted=weighted).values()
                ),
            ]
            for count in (1, 2, 3, 4, 6, 10, 30)
        )
        header = ["Rows spoiled, on average", "accuracy", "log_loss", "accuracy, weights", "log_loss, weights"]
        print_table("Strict passes on the bound, with few disagreements", header, rows)
        rows = ([str(count), _percent_pair(studies.nearly_flawless(count, runs).values())] for count in (50, 200, 1000))
        print_table("Strict passes of a nearly flawless model, %: value / difference", ["Positives", "roc_auc"], rows)
    if not only or "flights" in only:
        shares = {days: flights.coverage(days, runs // 4) for days in (20, 60, 120)}
        rows = ([f"{days} days", *map(_percent_pair, found.values())] for days, found in shares.items())
        print_table("Coverage on real days of flights, %: value / difference", ["", *flights.METRICS], rows)
    if not only or "percentiles" in only:
        rows = (
            [
                f"{percent}th percentile, {count:,} rows",
                *(
                    _percent_pair(percentiles.on_the_bound(percent, count, tail, runs // 2))
                    for tail in percentiles.TAILS
                ),
            ]
            for percent, count in percentiles.SETTINGS
        )
        print_table("Strict passes of a plain function on the bound, %", ["", *percentiles.TAILS], rows)


if __name__ == "__main__":
    main()
