"""A log of requests and deployments, in which one request has to be found."""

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


class _Log(NamedTuple):
    lines: list[str]
    requests: list[_Request]
    deployed: dict[str, list[str]]
    """Each service's versions that were not rolled back, oldest first."""


def make(rng: Random, level: int) -> Row:
    while True:
        log = _log(rng, level)
        question, candidates = _question(rng, level, log)
        if len(candidates) < 2:
            continue
        orders = _orders(candidates)
        which = rng.choice(list(orders))
        if orders[which][0] != _orders(log.requests)[which][0]:  # Otherwise the question's condition would not matter.
            return {
                "log": "\n".join(log.lines),
                "question": f"What is the id of the {which} {question}?",
                "answer": orders[which][0].id,
                "wrong": orders[which][1].id,
            }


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
    minute, releases = rng.randrange(6 * 60, 14 * 60), 1
    for number, ms in zip(ids, durations, strict=True):
        minute += rng.randint(1, 4)
        service = rng.choice(services)
        start, chance = f"{minute // 60:02}:{minute % 60:02} {service}", rng.random()
        if level > 2 and chance < 0.12:
            releases += 1
            deployed[service].append(f"v{releases}")
            lines.append(f"{start} deployed v{releases}")
        elif level > 3 and chance < 0.22 and len(deployed[service]) > 1:
            lines.append(f"{start} rolled back {deployed[service].pop()}")
        else:
            user, status = rng.choice(users), rng.choice([200, 200, 200, 404, 500, 503])
            requests.append(_Request(len(lines), service, f"r{number}", user, status, ms, deployed[service][-1]))
            lines.append(f"{start} id=r{number} user={user} status={status} {ms}ms")
    return _Log(lines, requests, deployed)


def _question(rng: Random, level: int, log: _Log) -> tuple[str, list[_Request]]:
    """Words for some of the requests, and those requests."""
    requests = log.requests
    one = rng.choice(requests)
    of_service = [request for request in requests if request.service == one.service]
    of_user = [request for request in requests if request.user == one.user]
    if level == 1:
        return rng.choice([(f"request to {one.service}", of_service), (f"request by {one.user}", of_user)])
    if level == 2:
        return rng.choice(
            [
                (f"request to {one.service} by {one.user}", [r for r in of_service if r in of_user]),
                (f"request by {one.user} with a status of 500 or above", [r for r in of_user if r.status >= 500]),
                (f"request to {one.service} with a status other than 200", [r for r in of_service if r.status != 200]),
            ]
        )
    same_version = [request for request in of_service if request.version == one.version]
    served = f"request to {one.service} that was served by the same version as {one.id} (counting {one.id} itself)"
    if level == 3:
        later = [request for request in of_user if request.line > one.line and request.status != 200]
        failed = f"request with a status other than 200 that the user of {one.id} made after {one.id}"
        return rng.choice([(served, same_version), (failed, later)])
    rule = "given that a rollback brings back the version that the service had before the one named"
    live = [request for request in of_service if request.version == log.deployed[one.service][-1]]
    undone = [request for request in of_user if request.version not in log.deployed[request.service]]
    question, candidates = rng.choice(
        [
            (served, same_version),
            (f"request to {one.service} that was served by the version that it runs at the end of the log", live),
            (f"request by {one.user} that was served by a version that was later rolled back", undone),
        ]
    )
    return f"{question}, {rule}", candidates
