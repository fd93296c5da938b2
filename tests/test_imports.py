"""No module relies on another having been imported before it, and a run imports no task but its own."""

import subprocess
import sys

from tests.helpers import ROOT

# One interpreter keeps the libraries loaded, and forgets all of evalflow before each import.
EACH_ALONE = """
import importlib, pathlib, sys

for path in sorted(pathlib.Path("evalflow").rglob("*.py")):
    for loaded in [name for name in sys.modules if name.partition(".")[0] == "evalflow"]:
        del sys.modules[loaded]
    if path.stem != "__main__":
        print(importlib.import_module(".".join(path.with_suffix("").parts).removesuffix(".__init__")).__name__)
"""


def test_every_module_imports_alone():
    finished = subprocess.run([sys.executable, "-c", EACH_ALONE], cwd=ROOT, capture_output=True, text=True, check=False)
    assert finished.returncode == 0, finished.stderr
    assert len(finished.stdout.split()) == len(list((ROOT / "evalflow").rglob("*.py"))) - 1


def test_a_run_imports_only_its_own_task():
    code = "import sys, evalflow; evalflow.run('configs/flights.yaml'); print(*sys.modules)"
    finished = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True)
    tasks = [name for name in finished.stdout.split() if name.startswith("evalflow.tasks.") and name.endswith(".task")]
    assert sorted(tasks) == ["evalflow.tasks.binary.task", "evalflow.tasks.task"]
