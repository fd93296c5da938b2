"""No module relies on another having been imported before it."""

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
