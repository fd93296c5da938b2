"""Job OLS by hand: `python fits.py ols_numpy FILE`. Gives point values only, with no errors, tests or intervals."""

import json
import sys

import numpy as np
import polars as pl

FOLDS = 5


def ols_numpy(path):
    """The normal equations, with each fold's cross-products taken from those of all rows."""
    data = pl.read_parquet(path, columns=["y", "champion", "candidate", "region"])
    columns = [data["champion", "candidate"], data["region"].to_dummies(), data[["y"]]]
    shuffled = np.random.default_rng(0).permutation(len(data))
    folds = [np.hstack([part[np.sort(shuffled[fold::FOLDS])].to_numpy() for part in columns]) for fold in range(FOLDS)]
    products = [rows.T @ rows for rows in folds]

    def solve(sums):
        return np.linalg.solve(sums[:-1, :-1], sums[:-1, -1])

    total = sum(products)
    errors = np.concatenate(
        [rows @ np.append(solve(total - own), -1) for rows, own in zip(folds, products, strict=True)]
    )
    values = {
        "fit.coefficient(term=champion)": solve(total)[0],
        "mse": np.mean(errors**2),
        "mae": np.abs(errors).mean(),
    }
    return [["fit", metric, "", value] for metric, value in values.items()]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
