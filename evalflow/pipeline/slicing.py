"""Finds the slices of every slicing, and refuses a gated one in which a model abstains."""

from dataclasses import dataclass, replace
from typing import Any

from evalflow.core.columns import FOLD
from evalflow.core.shares import exceeds
from evalflow.core.wording import percent, slice_name
from evalflow.data import slices
from evalflow.data.slices import Quantiles, cut, find_quantiles
from evalflow.data.slicing import FOLDS, Slicing, find_slice
from evalflow.engine.roles import NoTargetError
from evalflow.errors import ConfigError, DataError, counted
from evalflow.pipeline.planning import distinct
from evalflow.pipeline.predicting import Predicted
from evalflow.pipeline.reference import blaming_reference
from evalflow.spec.sections import GateSpec, SlicingSpec

MOST_UNLISTED = 1_000  # slices, up to which the result keeps all of a slicing that the config does not list


@dataclass(frozen=True)
class Sliced(Predicted):
    reference: "Sliced | None"  # by the same slicings, in the same order; its slices are its own
    slicings: list[Slicing]  # the whole dataset first
    # None if the series are too many to be slices. It is among `slicings` only if it was asked for, or a metric is
    # given for each series.
    series: Slicing | None
    quantiles: Quantiles

    @property
    def whole(self) -> Slicing:
        return self.slicings[0]

    @property
    def series_are_asked_for(self) -> bool:
        """Whether the config slices by them, or gates them."""
        if self.series is None:
            return False
        is_gated = any(self.series in self.gated_slicings(gate) for gate in self.plan.spec.gates)
        return is_gated or self.series.spec in self.plan.spec.slices

    def is_only_summed_up(self, slicing: Slicing) -> bool:
        """Thousands of series that no one asked for. Their intervals would be most of the work, so they get none."""
        are_many_series = slicing is self.series and len(slicing.slices) > MOST_UNLISTED
        return are_many_series and self.plan.spec.keep_slices != "all" and not self.series_are_asked_for

    def gated_slicings(self, gate: GateSpec) -> list[Slicing | None]:
        """None stands for folds where there are none."""
        return [self.slicing_by(wanted) for wanted in self.plan.slicings_of(gate)]

    def slicing_by(self, spec: SlicingSpec) -> Slicing | None:
        return next((slicing for slicing in self.slicings if slicing.spec == spec), None)

    def by(self, specs: list[SlicingSpec]) -> "Sliced":
        """With these slicings in place of its own. The whole dataset must come first."""
        specs = [each for each in distinct(specs) if FOLD not in each.names]
        slicings = [self.slicing_by(each) or cut(self.rows, [each], self.quantiles)[0] for each in specs]
        return replace(self, slicings=slicings)

    def regardless_of_target(self) -> "Sliced":
        """The same slices, of all rows that have their predictions."""
        of_all_rows = {each: each.regardless_of_target() for each in filter(None, [*self.slicings, self.series])}
        return replace(
            self,
            rows=self.rows.regardless_of_target(),
            roles={model: roles.without("target", NoTargetError()) for model, roles in self.roles.items()},
            slicings=[of_all_rows[each] for each in self.slicings],
            series=self.series and of_all_rows[self.series],
        )


def cut_into_slices(predicted: Predicted, quantiles: Quantiles | None = None) -> Sliced:
    """The reference is cut at the `quantiles` of the evaluated rows, so that a slice is one range in both."""
    plan = predicted.plan
    has_folds = FOLD in predicted.rows.table.schema
    asked = [each for each in plan.slicings if has_folds or FOLD not in each.names]
    specs = distinct([*asked, *([FOLDS] if has_folds else []), plan.by_series])
    quantiles = quantiles or find_quantiles(predicted.rows, specs)
    slicings = cut(predicted.rows, specs, quantiles, optional=plan.by_series)
    series = next((each for each in slicings if each.spec == plan.by_series), None) if plan.spec.series else None
    if plan.spec.series and not series and plan.by_series in asked:
        raise ConfigError(
            f"Slicing by the series, {' and '.join(map(repr, plan.by_series.names))}, gives more than "
            f"{slices.MAX_SLICES:,} slices. Slice and gate by a column that groups them, or split them among several "
            "evaluations, each on a dataset with its own `filter`."
        )
    if series and plan.by_series not in asked and not any(each.metric.by_series for each in plan.metrics):
        slicings.remove(series)

    with blaming_reference(plan):
        reference = cut_into_slices(predicted.reference, quantiles) if predicted.reference else None
    inherited: dict[str, Any] = vars(predicted) | {"reference": reference}
    sliced = Sliced(**inherited, slicings=slicings, series=series, quantiles=quantiles)
    if predicted.rows.dropped:
        _refuse_abstaining(sliced)
    return sliced


def _refuse_abstaining(sliced: Sliced) -> None:
    """A model must not pass a slice's gate by leaving its hard rows blank."""
    spec = sliced.plan.spec
    for gate in spec.gates:
        for slicing in filter(None, sliced.gated_slicings(gate)):
            named = find_slice(gate.slices.one, slicing.slices) if gate.slices.one else None
            for index, rows in enumerate((slicing.rows + slicing.dropped).tolist()):
                if rows >= gate.min_rows and (not gate.slices.one or index == named):
                    enforce_prediction_limit(slicing, index, spec.max_missing.prediction)


def enforce_prediction_limit(slicing: Slicing, index: int, allowed: float) -> None:
    complete, dropped, blank = (int(each[index]) for each in (slicing.rows, slicing.dropped, slicing.no_prediction))
    labelled_blank = dropped - int(slicing.no_target[index])
    # Unlabelled rows must not dilute the share. Chance alone seldom doubles it among the labelled ones.
    for lacking, rows, which, times in (
        (blank, complete + dropped, "", 1),
        (labelled_blank, complete + labelled_blank, " that have a target", 2),
    ):
        if lacking >= times and exceeds(lacking, rows, times * allowed):
            raise DataError(
                f"In the gated slice {slice_name(slicing.slices[index])}, a prediction is missing in "
                f"{counted(lacking, 'row')} of {rows:,}{which} ({percent(lacking / rows)}), and `max_missing` allows "
                f"{percent(allowed)}. Fill in the predictions, or raise `max_missing.prediction`."
            )
