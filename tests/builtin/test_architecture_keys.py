"""Each key of architecture, found again by simulation or exhaustive search."""

import re
from fractions import Fraction
from functools import partial
from itertools import combinations, permutations, product
from typing import NamedTuple

from tests.builtin.hard_suite import Question, shortest_plans

ask = partial(Question, "architecture")


def test_a_token_bucket_rejects_the_requests_in_the_key():
    question = ask("token_bucket")
    (capacity,), (rate,) = question.numbers(r"at most (\d+) tokens"), question.numbers(r"gains (\d+) tokens")
    tokens, now, rejected = capacity, 0, set()
    for name, second, cost in question.tables[0]:
        tokens, now = min(capacity, tokens + rate * (Fraction(second) - now)), Fraction(second)
        if tokens >= int(cost):
            tokens -= int(cost)
        else:
            rejected.add(name)
    question.assert_key(rejected)


def time_to_fail(attempt, waits, deadline):
    elapsed = attempt
    for wait in waits:
        assert elapsed + wait != deadline, "the key must not hang on the meaning of 'after'"
        if elapsed + wait > deadline:
            break
        elapsed += wait + attempt
    return elapsed


def test_the_retries_take_as_long_as_the_key():
    service = time_to_fail(120, [50, 100, 200, 400], 600)
    gateway = time_to_fail(service, [100] * 3, 1500)
    ask("retry_storm").assert_key(time_to_fail(gateway, [250] * 4, float("inf")))


def test_a_quorum_store_returns_the_key():
    question = ask("cap_partition")
    (rows,) = question.tables
    copies = {key: dict.fromkeys(nodes.split(), (0, value)) for key, nodes, _, _, value in rows}
    quorums = {key: {"writes": int(write), "reads": int(read)} for key, _, write, read, _ in rows}
    (healed,) = question.numbers(r"^(\d+)\. The split heals")
    results = []
    for step, client, verb, key, value in question.find(r"^(\d+)\. (West|East) (\w+) (\w+)(?: = (\d+))?"):
        reachable = "134567" if int(step) > healed else {"West": "134", "East": "567"}[client]
        nodes = [node for node in copies[key] if node in reachable]
        succeeds = len(nodes) >= quorums[key][verb]
        if verb == "reads":
            results.append(max(copies[key][node] for node in nodes)[1] if succeeds else "error")
        elif succeeds:
            copies[key].update(dict.fromkeys(nodes, (int(step), value)))
    question.assert_key(results)


PHONE, CONTACT = frozenset(["phone"]), frozenset(["contact"])
BOTH = PHONE | CONTACT


class Service(NamedTuple):
    columns: frozenset = PHONE
    current: frozenset = PHONE
    required: frozenset = PHONE
    writes: frozenset = PHONE
    reads: frozenset = PHONE
    indexed: frozenset = PHONE

    @property
    def is_safe(self):
        return self.required <= self.writes <= self.columns and self.reads <= self.current & self.indexed


def migration_steps(now):
    """Every step but H, which locks the table."""
    for name, writes, reads in [("K", BOTH, PHONE), ("A", BOTH, CONTACT), ("E", CONTACT, CONTACT)]:
        current = now.current & writes
        if now.reads <= current:
            yield name, now._replace(writes=writes, reads=reads, current=current)
    yield "F", now._replace(columns=now.columns | CONTACT)
    yield "B", now._replace(columns=now.columns - PHONE, current=now.current - PHONE, required=now.required - PHONE)
    if now.columns == PHONE:
        yield "D", now._replace(columns=CONTACT, current=CONTACT, required=CONTACT)
    if now.current >= PHONE:
        yield "C", now._replace(current=now.writes)
    if now.current >= CONTACT:
        yield "J", now._replace(indexed=BOTH)
    if now.reads != PHONE:
        yield "G", now._replace(required=frozenset())


def test_one_shortest_migration_is_safe():
    def safe_steps(now):
        return ((name, after) for name, after in migration_steps(now) if after.is_safe)

    (plan,) = shortest_plans(Service(), safe_steps, lambda now: now.columns == CONTACT)
    ask("zero_downtime_migration").assert_key(plan)


def test_one_cheapest_set_of_sites_survives_every_failure():
    question = ask("cheapest_redundancy")
    (sites,), (needed,) = question.tables, question.numbers(r"at least (\d+) replicas")
    failures = list(product({site[1] for site in sites}, {site[2] for site in sites}))
    costs = {
        frozenset(site[0] for site in chosen): sum(int(site[3]) for site in chosen)
        for size in range(len(sites) + 1)
        for chosen in combinations(sites, size)
        if all(sum(not set(failure) & set(site) for site in chosen) >= needed for failure in failures)
    }
    (cheapest,) = (names for names, cost in costs.items() if cost == min(costs.values()))
    question.assert_key(set(cheapest))


def is_legal(order):
    if any(int(later[3]) < int(earlier[2]) for earlier, later in combinations(order, 2)):
        return False
    register = "0"
    for kind, arguments, _, _ in order:
        if kind != "write" and arguments[0] != register:
            return False
        register = arguments[-1]
    return True


def test_exactly_the_histories_in_the_key_have_a_legal_order():
    question = ask("linearizable_histories")
    operations = re.compile(r"(\w+)\((\S+)\) (\d+)-(\d+)").findall
    histories = question.find(r"^([A-H]): (.*)")
    question.assert_key({name for name, text in histories if any(map(is_legal, permutations(operations(text))))})
