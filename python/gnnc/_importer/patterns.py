"""Means and softmaxes over a node's edges, which torch's code spells out in several ops."""

from typing import Any

from gnnc._importer.steps import End, Step

# A softmax's sum is at least 1, so an addend up to this doesn't change it in float32.
_NEGLIGIBLE = 1e-8


def _is(step: Any, op: str) -> bool:
    return isinstance(step, Step) and step.op == op


def _plain(step: Step) -> Step:
    """Looks through what doesn't change the value of a node that has edges."""
    while _is(step, "detach") or (_is(step, "where") and step.detail == "has edges"):
        step = step.operands[step.op == "where"]
    return step


def _difference(step: Any) -> tuple[Any, ...]:
    return step.operands[:2] if _is(step, "sub") and step.operands[2:] in ((), (1,)) else ()


def _reduced(step: Step, reducer: str, end: End) -> Any:
    """The messages, if `step` is that reduction of them."""
    return step.operands[0] if _is(step, "aggregate") and step.detail == (reducer, end) else None


def _mean(total: Step, count: Step) -> Step | None:
    if not (count.op in ("clamp", "clamp_min") and count.operands[1:] in ((1,), (1, None))):
        return None
    degree = count.operands[0]
    if not _is(degree, "degree") or degree.detail.loops in ("added", "removed"):
        return None
    messages: Step | None = _reduced(total, "sum", degree.detail)
    return messages and messages.then("aggregate", detail=("mean", degree.detail), rows=total.rows)


def _softmax(powers: Step, totals: Step) -> Step | None:
    if not (_is(powers, "exp") and _is(totals, "gather") and _difference(powers.operands[0])):
        return None
    scores, peaks = _difference(powers.operands[0])
    end, total = totals.detail, totals.operands[0]
    if _is(total, "add") and total.operands[2:] in ((), (1,)):
        total, addend = total.operands[:2]
        if isinstance(addend, Step) or abs(addend) > _NEGLIGIBLE:
            return None
    if not _is(peaks, "gather") or peaks.detail != end or _reduced(total, "sum", end) is not powers:
        return None
    compared = _reduced(_plain(peaks.operands[0]), "max", end)
    is_own_peak = compared is not None and _plain(compared) is _plain(scores)
    return scores.then("softmax", detail=end) if is_own_peak else None


def recognize(step: Step) -> Step:
    """The one step that does the work of a new elementwise step and its operands, or that step."""
    if step.op != "div" or not all(isinstance(each, Step) for each in step.operands[:2]):
        return step
    found = _mean(*step.operands[:2]) or _softmax(*step.operands[:2])
    is_same = found and (found.dtype, found.width) == (step.dtype, step.width)
    return found if found and is_same and not any(step.operands[2:]) else step
