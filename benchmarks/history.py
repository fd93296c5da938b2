"""Does a long history slow a run down? Times the flagship example with no history and with ten years of daily runs."""

import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import evalflow
from evalflow.config.loader import load
from evalflow.history import History, RunFacts
from evalflow.resources import bundled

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


def seconds(config: Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "evalflow", "run", config, "-q", "-o", config.with_suffix("")], check=True)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        configs = make_configs(Path(folder))
        rounds = [[seconds(config) for config in configs.values()] for _ in range(REPEATS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(configs, medians, strict=True):
        print(f"{name}: {median:.2f} s, {median / medians[0]:.2f}x")


if __name__ == "__main__":
    main()
