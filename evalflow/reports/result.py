"""A run's records, as Python users meet them."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Self, get_args

from evalflow.core import report_files
from evalflow.core.wording import slice_name
from evalflow.errors import DataError
from evalflow.result.records import Comparison, MetricValue, RunRecord, SliceSummary, Verdict
from evalflow.result.stored import dump, parse

if TYPE_CHECKING:
    import polars as pl

_MOST_FAILURES = 50


@dataclass(kw_only=True, repr=False)
class Result(RunRecord):
    """The verdict of a run, with every number behind it. In a notebook it shows its report."""

    @property
    def metrics(self) -> "pl.DataFrame":
        """A row for each evaluation, model, metric and slice."""
        return self._by_slice("metrics", MetricValue)

    @property
    def comparisons(self) -> "pl.DataFrame":
        """A row for each difference from the baseline."""
        return self._by_slice("comparisons", Comparison)

    @property
    def gates(self) -> "pl.DataFrame":
        """A row for each gate, model and slice."""
        return self._table("gates", Verdict)

    @property
    def summaries(self) -> "pl.DataFrame":
        """A row for each model and metric, or difference, of which the result keeps only some slices."""
        return self._table("summaries", SliceSummary)

    def raise_for_status(self) -> None:
        """Raises an AssertionError that lists the failed checks, if the run failed."""
        __tracebackhide__ = True  # pytest then shows the caller's line, and the message
        if not self:
            from evalflow.reports.failures import failures_as_text

            raise AssertionError(failures_as_text(self, most=_MOST_FAILURES))

    def to_json(self) -> str:
        return dump(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        return parse(cls, text, "The text")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a results.json, or the one in a run's output folder."""
        file = Path(path, report_files.RESULTS) if Path(path).is_dir() else Path(path)
        try:
            return parse(cls, file.read_bytes(), str(file))
        except OSError as error:
            raise DataError(f"Cannot read {file}: {error.strerror}. Give the path of a run's results.json.") from None

    def __bool__(self) -> bool:
        """As the exit code: `assert evalflow.run(config)` must not pass a failed run."""
        return self.status in ("passed", "ungated")

    def __repr__(self) -> str:
        return f"<Result {self.name!r}: {self.status}>"

    def _repr_html_(self) -> str:
        from evalflow.reports import render_for_notebook

        return render_for_notebook(self)

    def _by_slice(self, attribute: str, kind: type[MetricValue | Comparison]) -> "pl.DataFrame":
        from evalflow.reports.partial_frame import PartialFrame

        summaries = [
            (evaluation.name, each)
            for evaluation in self.evaluations
            for each in evaluation.summaries
            if (each.baseline is not None) == (kind is Comparison)
        ]
        table = self._table(attribute, kind)
        return PartialFrame.of(table, summaries) if summaries else table

    def _table(self, attribute: str, kind: type[MetricValue | Comparison | Verdict | SliceSummary]) -> "pl.DataFrame":
        import polars as pl

        number_types = {float: pl.Float64, int: pl.Int64}
        pairs = [(each.name, record) for each in self.evaluations for record in getattr(each, attribute)]
        columns = [pl.Series("evaluation", [name for name, _ in pairs], pl.String)]
        for field in fields(kind):
            values = [getattr(record, field.name) for _, record in pairs]
            if field.name == "slice":
                values = list(map(slice_name, values))
            if field.name == "columns":
                values = list(map(", ".join, values))
            types = (field.type, *get_args(field.type))
            dtype = next((number_types[each] for each in number_types if each in types), pl.String)
            columns.append(pl.Series(field.name, values, dtype, strict=False))
        return pl.DataFrame(columns)
