"""What a gate may ask to have measured again, where the first measurement leaves its verdict in doubt."""

from collections.abc import Sequence
from typing import Protocol

from evalflow.engine.terms import Array
from evalflow.metrics.measurements import Key, Measurements


class SecondLook(Protocol):
    """`slices` marks the slices that are asked about."""

    def undefined_for_any_model(self, key: Key, slices: Array) -> Array:
        """Those whose target, not the model, leaves the metric undefined."""

    def without(self, key: Key, slices: Array, set_aside: Sequence[Array]) -> tuple[Measurements, Array]:
        """A model and the baseline without some buckets; and how many rows those buckets hold.

        `set_aside` has an array by bucket and slice for each kind of bucket.
        """
