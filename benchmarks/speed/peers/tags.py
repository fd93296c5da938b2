"""Job L as a user of scikit-learn would write it. Run as a script: `tags.py NAME FILE` prints the values as JSON."""

import json
import sys

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer


def _values(y, p):
    predicted = p >= 0.5
    yield "f1_micro", metrics.f1_score(y, predicted, average="micro")
    yield "f1_macro", metrics.f1_score(y, predicted, average="macro")
    yield "hamming_loss", metrics.hamming_loss(y, predicted)
    yield "average_precision_macro", metrics.average_precision_score(y, p, average="macro")


def columns_scikit_learn(path):
    frame = pd.read_parquet(path)
    return _values(frame.filter(regex="^y_").to_numpy(), frame.filter(regex="^p_").to_numpy())


def lists_scikit_learn(path):
    frame = pd.read_parquet(path)
    return _values(MultiLabelBinarizer().fit_transform(frame["y"]), np.stack(frame["p"]))


if __name__ == "__main__":
    print(json.dumps([("m", name, "", float(value)) for name, value in globals()[sys.argv[1]](*sys.argv[2:])]))
