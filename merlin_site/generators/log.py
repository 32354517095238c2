"""A log of requests and deployments, in which one request has to be found."""

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from merlin_site.generators.material import PEOPLE, SERVICES, Row, by_level


class _Request(NamedTuple):
    line: int
    service: str
    id: str
    user: str
    status: int
    ms: int
    version: str
    newest: str
    """The version that was last deployed, which a reader who overlooks rollbacks takes for `version`."""


_Condition = Callable[[_Request], bool]


class _Log(NamedTuple):
    lines: list[str]
    requests: list[_Request]
    deployed: dict[str, list[str]]
    """Each service's versions that were not rolled back, oldest first."""
    newest: dict[str, str]


class _Question(NamedTuple):
    words: str
    conditions: list[_Condition]
    misread: _Condition = lambda _: True
    """A careless reading of the last condition."""


def make(rng: Random, level: int) -> Row:
    kind = rng.randrange(by_level(level, 1, 3, 2, 3))
    while True:
        log = _log(rng, level)
        for one in rng.sample(log.requests, 8):
            question = _questions(level, log, one)[kind]
            which = "only" if level == 1 else rng.choice(["first", "last", "slowest", "quickest"])
            if ids := _answer_and_decoy(log.requests, question, which):
                return {
                    "log": "\n".join(log.lines),
                    "question": f"What is the id of the {which} {question.words}?",
                    "answer": ids[0],
                    "wrong": ids[1],
                }


def _answer_and_decoy(requests: list[_Request], question: _Question, which: str) -> list[str]:
    """Nothing, unless every shortcut gives a wrong answer: another order, or a condition that is dropped or misread."""

    def picks(conditions: list[_Condition]) -> dict[str, _Request]:
        left = [request for request in requests if all(holds(request) for holds in conditions)]
        return {order: ranked[0] for order, ranked in _orders(left).items() if ranked}

    right = picks(question.conditions)
    if not right or (which == "only" and right["first"] != right["last"]):
        return []
    orders = ["first", "last"] if which == "only" else [which]
    answer = right[orders[0]]
    readings = [[other for other in question.conditions if other is not dropped] for dropped in question.conditions]
    readings += [[*question.conditions[:-1], question.misread], []]
    lazy = [picks(reading).get(order) for reading in readings for order in orders]
    lazy += [right[order] for order in ("first", "last") if order not in orders]
    if answer in lazy or answer.id in question.words:
        return []
    return [answer.id, picks([])[orders[0]].id]


def _orders(requests: list[_Request]) -> dict[str, list[_Request]]:
    return {
        "first": requests,
        "last": requests[::-1],
        "slowest": sorted(requests, key=lambda request: -request.ms),
        "quickest": sorted(requests, key=lambda request: request.ms),
    }


def _log(rng: Random, level: int) -> _Log:
    count = by_level(level, 12, 24, 45, 80)
    services = rng.sample(SERVICES, by_level(level, 4, 4, 3, 3))
    users = [name.lower() for name in rng.sample(PEOPLE, 4)]
    deployed = {service: ["v1"] for service in services}
    ids, durations = rng.sample(range(100, 1000), count), rng.sample(range(20, 990), count)
    lines: list[str] = []
    requests = []
    minute, newest = rng.randrange(6 * 60, 14 * 60), dict.fromkeys(services, "v1")
    for number, ms in zip(ids, durations, strict=True):
        minute += rng.randint(1, 4)
        service = rng.choice(services)
        start, chance = f"{minute // 60:02}:{minute % 60:02} {service}", rng.random()
        if level > 2 and chance < 0.12:
            newest[service] = f"v{int(newest[service][1:]) + 1}"
            deployed[service].append(newest[service])
            lines.append(f"{start} deployed {newest[service]}")
        elif level > 3 and chance < 0.22 and len(deployed[service]) > 1:
            lines.append(f"{start} rolled back {deployed[service].pop()}")
        else:
            user, status = rng.choice(users), rng.choice([200, 200, 200, 404, 500, 503])
            versions = deployed[service][-1], newest[service]
            requests.append(_Request(len(lines), service, f"r{number}", user, status, ms, *versions))
            lines.append(f"{start} id=r{number} user={user} status={status} {ms}ms")
    return _Log(lines, requests, deployed, newest)


def _questions(level: int, log: _Log, one: _Request) -> list[_Question]:
    """What the level may ask about the requests that resemble `one`."""

    def same(field: str) -> _Condition:
        return lambda request: bool(getattr(request, field) == getattr(one, field))

    def failed(request: _Request) -> bool:
        return request.status != 200

    service, user = same("service"), same("user")
    if level < 3:
        return [
            _Question(f"request to {one.service} by {one.user}", [service, user]),
            _Question(f"request by {one.user} with a status of {one.status}", [user, same("status")]),
            _Question(f"request to {one.service} with a status other than 200", [service, failed]),
        ]
    served = f"request to {one.service} that was served by the same version as {one.id}"
    if level == 3:
        later = f"request with a status other than 200 that the user of {one.id} made after {one.id}"
        return [
            _Question(served, [service, same("version")]),
            _Question(later, [failed, user, lambda r: r.line > one.line], lambda r: r.line >= one.line),
        ]
    rule = "given that a rollback brings back the version that the service had before the one named"
    return [
        _Question(f"{served}, {rule}", [service, same("version")], same("newest")),
        _Question(
            f"request to {one.service} that was served by the version that it runs at the end of the log, {rule}",
            [service, lambda r: r.version == log.deployed[r.service][-1]],
            lambda r: r.newest == log.newest[r.service],
        ),
        _Question(
            f"request by {one.user} that was served by a version that was later rolled back, {rule}",
            [user, lambda r: r.version not in log.deployed[r.service]],
            lambda r: r.newest not in log.deployed[r.service],
        ),
    ]
