"""A first config for predicted numbers."""

from collections.abc import Sequence

from evalflow.tasks.hints import FirstGate, FoundColumns, Guess, Hints


def hints_for_numbers(found: FoundColumns, reason: str, specificity: int, keys: Sequence[Guess] = ()) -> Hints | None:
    if not found.target.is_number:
        return None
    rmse_of_the_mean = float(f"{found.target.sample.std(0):.3g}")
    gate = FirstGate("rmse", {"max": rmse_of_the_mean}, overall_margin="2%", slice_margin="5%")
    return Hints(reason=reason, specificity=specificity, keys=keys, fitted_model={"fit": "ols"}, gate=gate)
