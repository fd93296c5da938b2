"""Job D as a user of NannyML would write it. `drift.py NAME TODAY REFERENCE` prints the values as JSON."""

import json
import os
import sys


def drift_nannyml(today_path, reference_path):
    """Only one distance for each column, with today as one chunk. All that evalflow gives would take it far longer."""
    os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"
    import nannyml
    import pandas as pd

    today, reference = pd.read_parquet(today_path), pd.read_parquet(reference_path)
    calculator = nannyml.UnivariateDriftCalculator(
        column_names=list(reference.columns),
        continuous_methods=["kolmogorov_smirnov"],
        categorical_methods=["jensen_shannon"],
        chunk_number=1,
    )
    results = calculator.fit(reference).calculate(today).filter(period="analysis").to_df()
    for column in calculator.categorical_column_names:
        yield None, f"js_distance(column={column})", "", results[column, "jensen_shannon", "value"].item()
    for column in calculator.continuous_column_names:
        yield None, f"ks_distance(column={column})", "", results[column, "kolmogorov_smirnov", "value"].item()


if __name__ == "__main__":
    print(json.dumps([(*key, float(value)) for *key, value in globals()[sys.argv[1]](*sys.argv[2:])]))
