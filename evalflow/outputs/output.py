"""What every place that receives a run's result can do."""

from typing import ClassVar, Protocol

from evalflow.reports.result import Result


class Output(Protocol):
    # Whether the run is an error if this cannot be delivered. One that is not essential says so in a warning instead.
    is_essential: ClassVar[bool]

    def check(self) -> None:
        """Raises if nothing could ever be delivered. A run asks the essential ones before any work; `validate`, all."""

    def deliver(self, result: Result) -> None:
        """If the run then ends in an error, this is called again with that, which must take the verdict's place."""
