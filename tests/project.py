"""A small project to run: 40 rows, and a config whose lines tests can change."""

import json
import subprocess
import sys
import textwrap

CONFIG = """\
datasets:
  holdout: data.csv
evaluations:
  release:
    task: binary
    target: y
    models: {champion: old, candidate: new}
    baseline: champion
    metrics: [accuracy]
    slices: [region]
    gates:
      - {metric: accuracy, min: 0.8}
"""
GATE = "{metric: accuracy, min: 0.8}"


def write_data(path, *, wrong=4):
    """Of 40 rows, `old` gets 8 wrong and `new` gets `wrong` wrong: its accuracy is 1 - wrong / 40."""

    def score(row, misses):
        return 0.9 if (row % 2 == 1) != (row < misses) else 0.1

    rows = (f"{row},{row % 2},{score(row, 8)},{score(row, wrong)},{'eu' if row < 30 else 'us'}" for row in range(40))
    path.write_text("\n".join(["id,y,old,new,region", *rows]) + "\n")
    return path


def project(folder, text=CONFIG, *, top="", gate=GATE, wrong=4):
    """Write churn.yaml and its data. `top` is added at the end of the config."""
    write_data(folder / "data.csv", wrong=wrong)
    config = folder / "churn.yaml"
    config.write_text(textwrap.dedent(text).replace(GATE, gate) + textwrap.dedent(top), encoding="utf-8")
    return config


def command(*arguments):
    return [sys.executable, "-m", "evalflow", *map(str, arguments)]


def evalflow_process(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120, check=False, **options)


def stored(folder):
    return json.loads((folder / "results.json").read_text(encoding="utf-8"))
