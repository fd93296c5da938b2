"""The charts and findings of a multilabel task."""

from evalflow.engine.by_class import count_in_row
from evalflow.engine.replicates import FULL
from evalflow.engine.summary import Confusion, Summary
from evalflow.engine.terms import Array, Term
from evalflow.result.figures import Figure
from evalflow.tasks.classification.scoring import PRECISION_AT_STEP
from evalflow.tasks.diagnosis import Diagnosis, WholeDataset
from evalflow.tasks.multilabel import figures, findings
from evalflow.tasks.multilabel.changes import changes_in_f1
from evalflow.tasks.multilabel.counts import EVERY_TAG, by_tag
from evalflow.tasks.multilabel.keys import MultilabelSpec
from evalflow.tasks.multilabel.outputs import known_tags
from evalflow.tasks.multilabel.score_metrics import areas_by_tag, positives_by_tag


def diagnose(whole: WholeDataset[MultilabelSpec]) -> Diagnosis:
    spec = whole.spec
    shared = {str(model): data for model, data in whole.shared.items()}
    deciding = {model: data for model, data in shared.items() if data.roles.gives_labels}
    any_model = whole.any_model
    support = positives_by_tag(next(iter(shared.values())), EVERY_TAG)[FULL, 0]
    replicated = {model: by_tag(data) for model, data in deciding.items()}
    areas = {
        model: areas_by_tag(data, PRECISION_AT_STEP)[FULL, 0]
        for model, data in shared.items()
        if "score" in data.roles.terms and _sorts_every_tag(spec)
    }
    actual_sizes = _rows_by_size(any_model, any_model.target)
    sizes = {model: _rows_by_size(whole.plain[model], data.prediction) for model, data in deciding.items()}
    any_model.wait()

    tags = whole.rows.classes
    counts = {model: Confusion(*(part[FULL, 0] for part in each)) for model, each in replicated.items()}
    changes = {
        model: changes_in_f1(each, replicated[spec.baseline], shared[model])
        for model, each in replicated.items()
        if spec.baseline in replicated and model != spec.baseline
    }
    drawn: list[Figure] = [figures.sizes_chart(actual_sizes, sizes)]
    if counts:
        drawn.insert(0, figures.f1_by_tag(tags, support, counts))
    drawn += [
        figures.changes_plot(model, str(spec.baseline), tags, each, spec.intervals.confidence)
        for model, each in changes.items()
        if each
    ]
    drawn += [
        figures.table_by_tag(model, tags, support, counts.get(model), areas.get(model), weighted=bool(spec.weight))
        for model in shared
        if model in counts or model in areas
    ]
    is_known = known_tags(any_model.roles)
    found = [
        *findings.on_target(spec, tags, is_known, support, actual_sizes),
        *(
            finding
            for model, each in counts.items()
            for finding in findings.on_model(model, tags, is_known, each, actual_sizes.sum())
        ),
        *(
            finding
            for model, each in changes.items()
            if each
            for finding in findings.on_changes(model, str(spec.baseline), tags, each)
        ),
    ]
    return Diagnosis(drawn, found)


def _sorts_every_tag(spec: MultilabelSpec) -> bool:
    """Whether the metrics give each tag's average precision anyway. It is too costly to compute for a table alone."""
    wanted = {"average_precision_macro", "average_precision_weighted", "average_precision(class=*)"}
    return spec.metrics is None or not wanted.isdisjoint(spec.named_metrics)


def _rows_by_size(data: Summary, tags: Term) -> Array:
    """By their number of tags, from 0."""
    sizes: Array = data.tally(count_in_row(tags), len(data.classes) + 1)[FULL, 0]
    return sizes
