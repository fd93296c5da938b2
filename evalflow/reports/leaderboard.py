"""The candidates of a `select`, the best first, and the sentence that names the winner."""

from evalflow.core.wording import signed
from evalflow.errors import listing, plural
from evalflow.reports.bounds import Bounds
from evalflow.reports.digits import EvenDigits
from evalflow.reports.tables import Cell, Grid, value_cell
from evalflow.reports.text import clip
from evalflow.result.records import Evaluation, Standing


def leaderboard(evaluation: Evaluation) -> Grid | None:
    if not (board := evaluation.leaderboard):
        return None
    values = {each.model: each for each in evaluation.metrics if each.metric == board.metric and not each.slice}
    bounds = Bounds(evaluation)
    digits = EvenDigits(each.value for each in values.values())
    columns = [
        Cell("model", kind="label"),
        Cell(board.metric),
        Cell("behind", board.leader or ""),
        Cell("outcome", kind="label"),
    ]
    rows = [
        [
            Cell(each.model, kind="label"),
            value_cell(values.get(each.model), bounds, digits),
            _behind(each),
            Cell(_outcome(each, evaluation), listing(each.failed_gates, most=2), "label"),
        ]
        for each in board.standings
    ]
    caption = "The intervals of the differences allow for the number of models." if evaluation.confidence else ""
    return Grid(f"Leaderboard by {board.metric}", caption, columns, rows)


def selection_sentence(evaluation: Evaluation) -> str:
    """Empty where nothing was selected."""
    board = evaluation.leaderboard
    if not (board and evaluation.selected):
        return ""
    candidates = [each for each in board.standings if each.model != evaluation.baseline]
    passing = sum(not each.failed_gates for each in candidates)
    among = f"the {passing:,} of {len(candidates):,} candidates that passed"
    if passing == len(candidates):
        among = f"all {passing:,} candidates"
    place = f"the best by {board.metric} of {among}"
    if passing == 1:
        place = (
            f"the only one of {len(candidates):,} candidates that passed" if candidates[1:] else "the only candidate"
        )
    sentence = f"{clip(evaluation.selected, 60)} is selected, as {place}."
    if tied := [clip(each.model, 60) for each in board.standings if each.is_tied]:
        sentence += f" These {plural(evaluation.unit)} cannot tell it from {listing(tied, most=10)}."
    return sentence


def _behind(standing: Standing) -> Cell:
    if standing.behind is None:
        return Cell("–")
    limits = standing.low, standing.high
    if limits == (None, None):
        return Cell(signed(standing.behind))
    remark = "unclear" if standing.is_tied else "worse" if standing.behind > 0 else "better"
    kind = "" if standing.is_tied else remark
    digits = EvenDigits([standing.behind, *limits], digits=3)
    return Cell(digits.signed(standing.behind), digits.interval(*limits), kind, remark)


def _outcome(standing: Standing, evaluation: Evaluation) -> str:
    if standing.model == evaluation.selected:
        return "selected"
    if standing.model == evaluation.baseline:
        return "baseline"
    if standing.failed_gates:
        return "ruled out"
    return "passed" if evaluation.gates else ""
