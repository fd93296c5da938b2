"""What the report shows of slices and folds, drawn from the metric and comparison records."""

import math
from collections import defaultdict
from itertools import islice

from evalflow.errors import counted
from evalflow.reports.bounds import Bounds
from evalflow.reports.tables import Cell, Grid, direction, is_of_fit, model_order, value_cell
from evalflow.result.figures import Chart, Estimate, Forest, Rule, Trace
from evalflow.result.records import Comparison, Evaluation, MetricInfo, MetricValue
from evalflow.result.wording import number, slice_name, slice_value

_FOLD = "cv.fold"
_FOREST_ROWS = 16
_MOST_PLOTS = 6
_PLOTTED_METRICS = 2  # unless more are gated by slice
_MOST_COLUMNS = 16
_MOST_CELLS = 6_000

Columns = tuple[str, ...]
Values = tuple[str | None, ...]
Records = dict[tuple[str, str | None], MetricValue]  # by metric and model


class Slices:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.models = model_order(evaluation)
        self.bounds = Bounds(evaluation)
        self.records = defaultdict[Columns, dict[Values, Records]](lambda: defaultdict(dict))
        for each in evaluation.metrics:
            self.records[tuple(each.slice)][tuple(each.slice.values())][each.metric, each.model] = each
        self.overall = self.records.pop((), {}).get((), {})
        self.over_time = {tuple(each.columns) for each in evaluation.slicings if each.over_time}
        gated = [check for check in evaluation.gates if check.slice or check.kind == "max_gap"]
        gated.sort(key=lambda check: check.status != "failed")
        self.gated = list(dict.fromkeys((check.metric, check.model) for check in gated))

    def forests(self) -> list[Forest]:
        """Differences from the baseline where there is one, and otherwise values."""
        slicings = {columns for columns in self.records if columns not in self.over_time and _FOLD not in columns}
        metrics = self._plotted(slicings)
        source: list[Comparison] | list[MetricValue] = self.evaluation.comparisons or self.evaluation.metrics
        found = defaultdict[tuple[str, str | None], list[Comparison | MetricValue]](list)
        for each in source:
            if each.metric in metrics and each.value is not None and (not each.slice or tuple(each.slice) in slicings):
                found[each.metric, each.model].append(each)
        keys = [key for key in dict.fromkeys([*self.gated, *found]) if any(each.slice for each in found.get(key, ()))]
        return [self._forest(*key, found[key]) for key in keys[:_MOST_PLOTS]]

    def timelines(self) -> list[Chart]:
        charts = (
            self._timeline(columns, metric)
            for columns in self.records
            if columns in self.over_time and len(columns) == 1
            for metric in self._plotted({columns})
        )
        return list(islice(charts, _MOST_PLOTS))

    def tables(self) -> list[Grid]:
        slicings = [columns for columns in self.records if _FOLD not in columns]
        return [self._table(columns, _MOST_CELLS // len(slicings)) for columns in slicings]

    def folds(self) -> list[Grid]:
        return [self._fold_table(columns) for columns in self.records if _FOLD in columns]

    def _metrics(self, slicings: set[Columns]) -> list[str]:
        """The metrics that these slicings have, the gated ones first."""
        keys = (key for columns in self.records if columns in slicings for key in _first(self.records[columns]))
        present = dict.fromkeys(metric for metric, _ in keys if metric != "rows" and not is_of_fit(metric))
        return [*dict.fromkeys([*(metric for metric, _ in self.gated if metric in present), *present])]

    def _plotted(self, slicings: set[Columns]) -> list[str]:
        count = max(_PLOTTED_METRICS, len({metric for metric, _ in self.gated}))
        return self._metrics(slicings)[: min(count, _MOST_PLOTS)]

    def _info(self, metric: str) -> MetricInfo:
        return self.evaluation.metric_info.get(metric, MetricInfo(""))

    def _badness(self, record: Comparison | MetricValue) -> float:
        info, value = self._info(record.metric), record.value
        if value is None:
            return -math.inf
        if info.ideal is not None and not info.better:
            return abs(value - (0 if isinstance(record, Comparison) else info.ideal))
        return value if info.better == "lower" else -value

    def _forest(self, metric: str, model: str | None, records: list[Comparison | MetricValue]) -> Forest:
        failed = self.bounds.failed
        whole, parts = [each for each in records if not each.slice], [each for each in records if each.slice]
        chosen = sorted(parts, key=lambda each: (failed(each), self._badness(each)), reverse=True)[:_FOREST_ROWS]
        estimates = [
            Estimate(
                label=slice_name(each.slice), model=model, value=each.value, low=each.low, high=each.high,
                bound=self.bounds.beside(each), failed=failed(each),
            )
            for each in whole + sorted(chosen, key=self._badness, reverse=True)
        ]  # fmt: skip
        info, is_difference = self._info(metric), isinstance(records[0], Comparison)
        order = "worst first" if info.better else "lowest first" if info.ideal is None else "furthest out first"
        extent = f"{len(chosen)} of {len(parts):,} slices" if len(chosen) < len(parts) else counted(len(parts), "slice")
        subject = f"{model} − {self.evaluation.baseline}" if is_difference else model
        hint = direction(info) if info.better or not is_difference else ""
        keys = " A dashed line is a gate's bound." * any(each.bound is not None for each in estimates)
        keys += " ✕ marks a failed gate." * any(each.failed for each in estimates)
        return Forest(
            title=f"{metric} by slice" + (f": {subject}" if subject else ""),
            caption=f"{extent}, {order}.{keys}",
            x_label=(f"difference in {metric}" if is_difference else metric) + (f" ({hint})" if hint else ""),
            estimates=estimates,
            reference=0.0 if is_difference else whole[0].value if whole else None,
        )

    def _timeline(self, columns: Columns, metric: str) -> Chart:
        periods = sorted((values[0], records) for values, records in self.records[columns].items() if values[0])
        traces = []
        for model in self.models:
            points = [(period, records[metric, model]) for period, records in periods if (metric, model) in records]
            traces.append(
                Trace(
                    name=model or metric,
                    model=model,
                    x=[period for period, _ in points],
                    y=[each.value for _, each in points],
                    low=[each.low for _, each in points],
                    high=[each.high for _, each in points],
                    notes=[counted(each.rows, "row") for _, each in points],
                )
            )
        checks = (each for each in self.evaluation.gates if each.metric == metric and tuple(each.slice) == columns)
        bounds = {check.bound: check.kind for check in checks if check.kind in ("min", "max")}
        return Chart(
            title=f"{metric} by {columns[0]}",
            x_label=columns[0],
            y_label=metric,
            x_scale="time",
            traces=[trace for trace in traces if trace.x],
            rules=[Rule(value=at, label=f"{kind} {number(at)}") for at, kind in bounds.items() if at is not None],
        )

    def _table(self, columns: Columns, most_cells: int) -> Grid:
        metrics = self._metrics({columns})[:_MOST_COLUMNS]
        slices = list(self.records[columns].items())
        room = max(most_cells // ((len(metrics) + 3) * len(self.models)), 5)
        caption = ""
        if len(slices) > room and metrics:
            caption = f"The {room} slices where {metrics[0]} is worst."
            key = (metrics[0], self.models[-1])
            slices.sort(key=lambda item: -self._badness(item[1][key]) if key in item[1] else math.inf)
        rows = [row for values, records in slices[:room] for row in self._rows(_label(values), records, metrics)]
        title = f"By {' and '.join(columns)}: {counted(len(slices), 'slice')}"
        omitted = max(len(slices) - room, 0) * len(self.models)
        return Grid(title, caption, self._header(", ".join(columns), metrics), rows, omitted)

    def _fold_table(self, columns: Columns) -> Grid:
        table = self._table(columns, _MOST_CELLS)
        metrics = self._metrics({columns})[:_MOST_COLUMNS]
        folds = self.records[columns].values()
        rows = self._rows("pooled", self.overall, metrics)
        for place, model in enumerate(self.models):
            spreads = [
                _spread([each[metric, model].value for each in folds if (metric, model) in each]) for metric in metrics
            ]
            rows.append([*self._lead("mean of folds" * (place == 0), "", model), *spreads])
        caption = (
            "Pooled values score all out-of-fold predictions together, and are the ones shown elsewhere. A fold's "
            f"value scores its own rows alone; their mean comes with their standard deviation. {table.caption}"
        )
        return Grid("", caption, self._header("fold", metrics), rows + table.rows, table.omitted)

    def _header(self, name: str, metrics: list[str]) -> list[Cell]:
        return [*self._lead(name, "rows", self.models[0] and "model"), *map(Cell, metrics)]

    def _rows(self, label: str, records: Records, metrics: list[str]) -> list[list[Cell]]:
        count = f"{max((each.rows for each in records.values()), default=0):,}"
        return [
            [
                *(self._lead("", "", model) if place else self._lead(label, count, model)),
                *(_brief(value_cell(records.get((metric, model)), self.bounds)) for metric in metrics),
            ]
            for place, model in enumerate(self.models)
        ]

    @staticmethod
    def _lead(label: str, rows: str, model: str | None) -> list[Cell]:
        return [Cell(label, kind="label"), Cell(rows), *([Cell(model, kind="label")] if model else [])]


def _first(slices: dict[Values, Records]) -> Records:
    return next(iter(slices.values()))


def _label(values: Values) -> str:
    return ", ".join(map(slice_value, values))


def _brief(cell: Cell) -> Cell:
    """The reason for an undefined value would swamp a wide table."""
    return cell._replace(detail="") if cell.kind == "undefined" else cell


def _spread(values: list[float | None]) -> Cell:
    defined = [value for value in values if value is not None]
    if not defined or len(defined) < len(values):
        return Cell("undefined", kind="undefined") if values else Cell("–")
    mean = math.fsum(defined) / len(defined)
    if len(defined) == 1:
        return Cell(number(mean))
    deviation = math.hypot(*(value - mean for value in defined)) / math.sqrt(len(defined) - 1)
    return Cell(number(mean), f"± {number(deviation)}")
