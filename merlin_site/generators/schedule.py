"""Several calendars, in which the earliest or the latest time for a meeting has to be found."""

from collections.abc import Iterator
from random import Random

from merlin_site.generators.material import PEOPLE, Row, bulleted, by_level

Spans = list[tuple[int, int]]
"""Starts and ends, in minutes after midnight."""
_STEP = 15


def make(rng: Random, level: int) -> Row:
    asked = [("earliest", "start"), ("earliest", "end"), ("latest", "start")]
    which, edge = rng.choice(asked[: by_level(level, 1, 3, 2, 2)])
    people, opens = rng.sample(PEOPLE, by_level(level, 1, 2, 3, 4)), 60 * rng.randint(6, 12)
    closes, length = opens + 60 * by_level(level, 9, 7, 8, 9), rng.choice([30, 45, 60])
    starts = list(range(opens, closes - length + 1, _STEP))[:: 1 if which == "earliest" else -1]
    while True:
        first = _calendar(rng, opens, closes, by_level(level, 5, 3, 3, 3))
        # The rest after a booking seldom decides the answer, unless the others are kept free just after it.
        rested = rng.choice(first)[1] + _STEP if level > 2 else 0
        if not _is_free(first, rested, rested + length):
            continue
        booked = [first, *(_calendar(rng, opens, closes, 3, (rested, rested + length)) for _ in people[1:3])]
        booked += [_calendar(rng, opens, closes, 3) for _ in people[3:]]
        hours = rng.randint(1, 3) if level > 3 else 0
        shown = [_moved(spans, 60 * hours, 60 * hours) if n == 1 else spans for n, spans in enumerate(booked)]
        busy = [_moved(booked[0], 0, _STEP if level > 2 else 0), *booked[1:]]
        start = _first_free(starts, length, busy, either=level > 3)
        if start is not None and start not in _guesses(starts, length, busy, booked, shown):
            break
    lines = [f"{name} is busy {_written(spans)}." for name, spans in zip(people, shown, strict=True)]
    rules = [
        f"{'Everyone' if level > 1 else people[0]} must attend a {length}-minute meeting, "
        f"held within {_written([(opens, closes)])} office time. It may touch a booking but not overlap one."
    ]
    if level > 2:
        rules.append(f"{people[0]} needs {_STEP} minutes free after each booking before this meeting can start.")
    if level > 3:
        lines[1] = f"{lines[1][:-1]}, by a clock that is {hours} h ahead of the office's."
        rules.append(f"One of {people[-2]} and {people[-1]} is enough, if they stay for the whole meeting.")
    answer = start + (length if edge == "end" else 0)
    return {
        "calendars": bulleted(lines),
        "question": " ".join([*rules, f"What is the {which} time at which it can {edge}?"]),
        "answer": _spellings(answer),
        "wrong": _clock(answer + _STEP),
    }


def _first_free(starts: list[int], length: int, busy: list[Spans], *, either: bool) -> int | None:
    """With `either`, one of the last two people is enough."""
    teams = [busy[:-1], [*busy[:-2], busy[-1]]] if either else [busy]
    calendars = [[span for spans in team for span in spans] for team in teams]
    return next((start for start in starts for spans in calendars if _is_free(spans, start, start + length)), None)


def _guesses(
    starts: list[int], length: int, busy: list[Spans], booked: list[Spans], shown: list[Spans]
) -> Iterator[int | None]:
    """The starts that a reader gives who takes the first or the last booking, or who ignores a person or a rule."""
    forwards, either = starts[0] < starts[1], booked != shown
    edges = [end if forwards else start - length for spans in busy for start, end in spans]
    yield from (edges[0], edges[-1], min(edges), max(edges))
    for absent in range(len(busy)):
        yield _first_free(starts, length, [*busy[:absent], [], *busy[absent + 1 :]], either=either)
    moments = starts if forwards else [start + length - _STEP for start in starts]
    if (moment := _first_free(moments, _STEP, busy, either=either)) is not None:
        yield starts[moments.index(moment)]
    if busy != booked:
        yield _first_free(starts, length, booked, either=either)
    if either:
        yield _first_free(starts, length, busy, either=False)
        yield _first_free(starts, length, [busy[0], *shown[1:]], either=True)


def _moved(spans: Spans, start_by: int, end_by: int) -> Spans:
    return [(start + start_by, end + end_by) for start, end in spans]


def _calendar(rng: Random, opens: int, closes: int, bookings: int, free: tuple[int, int] = (0, 0)) -> Spans:
    edges = sorted(rng.sample(range(opens, closes - _STEP * (bookings - 1), _STEP), 2 * bookings))
    # Each booking is a step longer than it was drawn, so that none is shorter than half an hour.
    spans = [(edges[2 * n] + _STEP * n, edges[2 * n + 1] + _STEP * (n + 1)) for n in range(bookings)]
    return spans if _is_free(spans, *free) else _calendar(rng, opens, closes, bookings, free)


def _is_free(spans: Spans, start: int, end: int) -> bool:
    return all(end <= begins or ends <= start for begins, ends in spans)


def _written(spans: Spans) -> str:
    return ", ".join(f"{_clock(start)}-{_clock(end)}" for start, end in spans)


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def _spellings(minutes: int) -> list[str]:
    hour, half = (minutes // 60 - 1) % 12 + 1, "AM" if minutes < 12 * 60 else "PM"
    spelt = [_clock(minutes), _clock(minutes).removeprefix("0"), f"{hour}:{minutes % 60:02} {half}"]
    return list(dict.fromkeys([*spelt, f"{hour:02}:{minutes % 60:02} {half}"]))
