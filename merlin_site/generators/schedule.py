"""Several calendars, in which the earliest or the latest time for a meeting has to be found."""

from random import Random

from merlin_site.generators.material import PEOPLE, Row, bulleted, by_level

Spans = list[tuple[int, int]]
"""Starts and ends, in minutes after midnight."""
_STEP = 15


def make(rng: Random, level: int) -> Row:
    while True:
        opens = 60 * rng.randint(7, 11)
        closes, length = opens + 60 * by_level(level, 5, 6, 8, 9), rng.choice([30, 45, 60])
        people = rng.sample(PEOPLE, by_level(level, 2, 3, 4, 5))
        busy = {name: _calendar(rng, opens, closes, by_level(level, 1, 2, 2, 3)) for name in people}
        rules = ["It may touch a booking but not overlap one."]
        lines = {name: f"{name} is busy {_written(spans)}." for name, spans in busy.items()}
        if level > 2:
            name = people[0]
            busy[name] = [(start, end + _STEP) for start, end in busy[name]]
            rules.append(f"{name} needs {_STEP} minutes free after each booking before this meeting can start.")
        teams = [people]
        if level > 3:
            name, hours = people[1], rng.randint(1, 3)
            theirs = [(start + 60 * hours, end + 60 * hours) for start, end in busy[name]]
            lines[name] = f"{name} is busy {_written(theirs)}, by a clock that is {hours} h ahead of the office's."
            teams = [people[:-1], [*people[:-2], people[-1]]]
            rules.append(f"One of {people[-2]} and {people[-1]} is enough, if they stay for the whole meeting.")
        starts = list(range(opens, closes - length + 1, _STEP))
        which, edge = rng.choice([("earliest", "start"), ("earliest", "end"), ("latest", "start")])
        if which == "latest":
            starts.reverse()
        free = [s for s in starts if any(all(_is_free(busy[name], s, s + length) for name in team) for team in teams)]
        if free and free[0] not in starts[:3]:
            answer = free[0] + (length if edge == "end" else 0)
            hours_open = f"{_clock(opens)}-{_clock(closes)}"
            ask = f"Everyone must attend a {length}-minute meeting, held within {hours_open} office time."
            return {
                "calendars": bulleted(lines.values()),
                "question": " ".join([ask, *rules, f"What is the {which} time at which it can {edge}?"]),
                "answer": _spellings(answer),
                "wrong": _clock(answer + _STEP),
            }


def _calendar(rng: Random, opens: int, closes: int, bookings: int) -> Spans:
    while True:
        starts = sorted(rng.sample(range(opens, closes - 30, _STEP), bookings))
        spans = [(start, min(closes, start + _STEP * rng.randint(2, 7))) for start in starts]
        if all(end < start for (_, end), start in zip(spans, starts[1:], strict=False)):
            return spans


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
