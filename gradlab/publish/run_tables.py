"""The numbers of training runs, for CSV and for JSON."""

from collections.abc import Mapping, Sequence

from gradlab.training.history import History
from gradlab.views.json_text import plain_values


def loss_rows(histories: Sequence[History]) -> list[Sequence[object]]:
    rows: list[Sequence[object]] = [("run", "pass", "loss", "held_out_loss", "accuracy")]
    for history in histories:
        losses = dict(enumerate(history.losses, 1))
        scores = {each.pass_number: each[1:3] for each in history.scores}
        rows += [
            (history.label, number, losses.get(number), *scores.get(number, (None, None)))
            for number in losses | scores
        ]
    return rows


def _by_pass(passes: Sequence[Mapping[str, float]]) -> dict[str, object]:
    """For each layer, a number for each pass; 0 where it had none."""
    layers = dict.fromkeys(layer for each in passes for layer in each)
    return {x: plain_values([each.get(x, 0.0) for each in passes]) for x in layers}


def run_document(history: History) -> dict[str, object]:
    return {
        "label": history.label,
        "losses": plain_values(history.losses),
        "accuracy": history.accuracy,
        "held_out": [[each.pass_number, plain_values(each.loss)] for each in history.scores],
        "diverged_at": history.diverged_at,
        "error": history.failure or None,
        "lines": [history.lines.get(each) for each in history.series] or None,
        "gradient_norms": _by_pass(history.norms),
        "update_sizes": _by_pass(history.updates),
    }
