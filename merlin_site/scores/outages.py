"""Tells a server's outage from a model's own failure to answer."""

from collections.abc import Sequence
from itertools import groupby

from merlin_site.results.archive import Observation
from merlin_site.results.records import ANSWERED

_SHORTEST_OUTAGE = 3
"""This many requests in a row that bring no token say more about the server than about their tests."""


def excused_rows(observations: Sequence[Observation]) -> set[int]:
    """The ids of those of one provider's rows, given oldest first, that are neither a pass nor a failure of its model.

    Those are the ungraded rows, the errors, and the timeouts in an outage. An error or such a timeout does become the
    model's failure when the same test brings it again, although the model has been answering other tests.
    """
    if all(seen.row.status in ("pass", "fail") for seen in observations):
        return set()
    excused = {id(seen) for seen in observations if seen.row.status in ("error", "ungraded")}
    for (_, silent), neighbours in groupby(observations, lambda seen: (seen.result.run, _is_silent(seen))):
        stretch = list(neighbours)
        if silent and len(stretch) >= _SHORTEST_OUTAGE:
            excused.update(map(id, stretch))
    return excused - _came_again(observations)


def _is_silent(seen: Observation) -> bool:
    return seen.row.status == "error" or (seen.row.status == "timeout" and seen.row.ttft_ms is None)


def _came_again(observations: Sequence[Observation]) -> set[int]:
    live_runs = {seen.result.run for seen in observations if seen.row.status in ANSWERED}
    answers, again = 0, set()
    answers_at_first_silence: dict[tuple[str, str, str], int] = {}
    for seen in observations:
        test = (seen.result.suite, seen.row.name, seen.row.ask_hash)
        if seen.row.status in ANSWERED:
            answers += 1
            answers_at_first_silence.pop(test, None)
        elif _is_silent(seen):
            has_answered_since = answers_at_first_silence.setdefault(test, answers) < answers
            if has_answered_since and seen.result.run in live_runs:
                again.add(id(seen))
    return again
