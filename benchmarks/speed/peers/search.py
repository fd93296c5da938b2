"""Deepchecks' search for weak segments, with its defaults, which sample 10,000 rows. It prints a value to check."""

import json
import os
import sys

os.environ |= {"DISABLE_LATEST_VERSION_CHECK": "True", "DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "True"}


def search_deepchecks(path):
    import numpy as np
    import pandas as pd
    from deepchecks.tabular import Dataset
    from deepchecks.tabular.checks import WeakSegmentsPerformance

    frame = pd.read_parquet(path).drop(columns="champion")
    chance = frame.pop("candidate").to_numpy()
    predicted = (chance >= 0.5).astype(int)
    dataset = Dataset(frame, label="y", cat_features=list(frame.select_dtypes("object")))
    result = WeakSegmentsPerformance().run(dataset, y_pred=predicted, y_proba=np.column_stack([1 - chance, chance]))
    print(result.value["weak_segments_list"].head(3).to_string(), file=sys.stderr)
    yield "candidate", "accuracy", "", (predicted == frame["y"]).mean()


if __name__ == "__main__":
    print(json.dumps([(*key, float(value)) for *key, value in globals()[sys.argv[1]](*sys.argv[2:])]))
