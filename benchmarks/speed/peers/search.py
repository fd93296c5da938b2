"""Deepchecks' search for weak segments, with its defaults, which sample 10,000 rows. It prints a value to check."""

import json
import os
import sys
from contextlib import suppress

os.environ |= {"DISABLE_LATEST_VERSION_CHECK": "True", "DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "True"}


def search_deepchecks(path):
    import numpy as np
    import pandas as pd
    from deepchecks.core.errors import DeepchecksProcessError
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.checks import WeakSegmentsPerformance

    frame = pd.read_parquet(path).drop(columns="champion")
    chance = frame.pop("candidate").to_numpy()
    predicted = (chance >= 0.5).astype(int)
    dataset = Dataset(frame, label="y", cat_features=list(frame.select_dtypes("object")))
    with suppress(DeepchecksProcessError):  # which it raises after a whole search that found nothing
        WeakSegmentsPerformance().run(dataset, y_pred=predicted, y_proba=np.column_stack([1 - chance, chance]))
    yield "candidate", "accuracy", "", (predicted == frame["y"]).mean()


if __name__ == "__main__":
    print(json.dumps([(*key, float(value)) for *key, value in globals()[sys.argv[1]](*sys.argv[2:])]))
