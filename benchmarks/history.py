"""Times the flights example with no history and with ten years of daily runs: `python -m benchmarks.history`."""

import tempfile
from datetime import date, timedelta
from pathlib import Path

import evalflow
from benchmarks.speed.timing import run_command, time_in_turns
from benchmarks.tables import print_table
from evalflow.config.loader import load
from evalflow.core.resources import bundled
from evalflow.history import History, RunFacts

RUNS = 3650
REPEATS = 9
AGAINST = "      - {metric: roc_auc, max_degradation: 0.01, against: last_passed}\n"


def make_configs(folder: Path) -> dict[str, Path]:
    text = (bundled("configs") / "flights.yaml").read_text().replace("data/", f"{bundled('configs')}/data/")
    without, long = folder / "without.yaml", folder / "long.yaml"
    without.write_text(text)
    long.write_text(f"{text}{AGAINST}history: history.sqlite\n")
    result, history = evalflow.run(without), History(load(long)[0])
    for back in range(RUNS, 0, -1):
        result.provenance.run_date = str(date.today() - timedelta(days=back))
        history.add(result, RunFacts(pinned=False, only=[], folder=None))
    print(f"The history holds {RUNS:,} runs in {history.file.stat().st_size / 1e6:.0f} MB.")
    return {"no history": without, "history, trends and a gate against it": long}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = {name: run_command(config) for name, config in make_configs(Path(folder)).items()}
        timings = time_in_turns(commands, REPEATS)
    alone = timings["no history"].seconds
    rows = ([name, f"{each.seconds:.2f} s", f"{each.seconds / alone:.2f}x"] for name, each in timings.items())
    print_table("A long history", ["With", "Time", "Ratio"], rows)


if __name__ == "__main__":
    main()
