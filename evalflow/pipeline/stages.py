"""The stages of one evaluation, in their order. Each takes the last one's output, and none changes the config."""

import numpy as np

from evalflow import sources
from evalflow.data.catalog import Catalog
from evalflow.data.inputs import column_lister
from evalflow.gates.occasion import Occasion
from evalflow.pipeline.examples import list_examples
from evalflow.pipeline.judging import judge
from evalflow.pipeline.loading import load
from evalflow.pipeline.planning import EvaluationPlan
from evalflow.pipeline.populations import measure_all
from evalflow.pipeline.predicting import predict
from evalflow.pipeline.recording import record
from evalflow.pipeline.searching import search
from evalflow.pipeline.slicing import cut_into_slices
from evalflow.pipeline.tuning import tune
from evalflow.result.records import Evaluation


def evaluate(plan: EvaluationPlan, catalog: Catalog, occasion: Occasion) -> Evaluation:
    dataset = plan.spec.dataset
    # Undefined values travel as NaN until they are recorded, so NumPy's warnings about them say nothing new.
    with sources.reading(dataset, catalog.specs[dataset]), np.errstate(all="ignore"):
        loaded = load(plan, catalog)
        predicted = predict(loaded)
        sliced = cut_into_slices(predicted)
        tuned = tune(sliced, catalog.scratch)
        measured = measure_all(tuned, catalog.scratch)
        columns_of = column_lister(plan.spec, catalog)
        judged = judge(search(measured, columns_of), occasion)
        return record(judged, list_examples(measured, columns_of))
