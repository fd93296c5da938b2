"""What tests of fit need where rows have unequal sampling weights."""

import numpy as np

from evalflow.engine.summary import Summary
from evalflow.engine.terms import Array

# A variance that comes from the weights themselves is too rough below this many effective rows.
_FEWEST_ROWS = 30
COUNTS_REMEDY = "if each row stands for so many rows, name the column under `frequency`, not `weight`"


def needs_enough_rows(data: Summary) -> None:
    reason = f"with unequal weights it needs {_FEWEST_ROWS} effective rows; {COUNTS_REMEDY}"
    data.undefined_where(_has_unequal_weights(data) & (data.effective_rows < _FEWEST_ROWS), reason)


def _has_unequal_weights(data: Summary) -> Array:
    return np.asarray(data.effective_rows < data.rows * (1 - 1e-9))  # beyond rounding
