"""A question to answer in SQL, which is tried on hidden rows of a made-up database."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from merlin_site.generators.material import PEOPLE, Row, by_level


class _Domain(NamedTuple):
    owner: str
    trait: str
    traits: tuple[str, ...]
    event: str
    amount: str
    statuses: tuple[str, ...]


_MONTHS = ("January", "February", "March", "April", "May")
# Most are at the edge of a month, where a question's bounds lie.
_DAYS = [
    str(date(2026, month, 1) + timedelta(days)) for month in range(2, 8) for days in (-20, -14, -9, -3, -2, -1, 0, 1)
]
_DOMAINS = (
    _Domain("customer", "city", ("Lima", "Oslo", "Pune"), "invoice", "amount", ("paid", "open", "void")),
    _Domain("agent", "team", ("red", "blue", "gold"), "call", "minutes", ("solved", "dropped", "passed")),
    _Domain("driver", "depot", ("north", "east", "south"), "trip", "km", ("done", "late", "cancelled")),
    _Domain("author", "desk", ("news", "sport", "arts"), "article", "views", ("live", "draft", "pulled")),
    _Domain("tenant", "plan", ("free", "team", "pro"), "backup", "megabytes", ("stored", "failed", "expired")),
    _Domain("supplier", "country", ("Chile", "Kenya", "Nepal"), "shipment", "kg", ("arrived", "lost", "held")),
    _Domain("project", "language", ("go", "rust", "java"), "build", "seconds", ("green", "broken", "skipped")),
    _Domain("employee", "office", ("Accra", "Perth", "Turin"), "expense", "dollars", ("approved", "denied", "new")),
)


def make(rng: Random, level: int) -> Row:
    while True:
        d = rng.choice(_DOMAINS)
        tables = [
            f"{d.event}s(id INTEGER, {d.owner}_id INTEGER, {d.amount} INTEGER, status TEXT, day TEXT)",
            f"{d.owner}s(id INTEGER, name TEXT, {d.trait} TEXT)",
        ]
        question, query, careless = rng.choice(_questions(rng, d)[by_level(level, 0, 1, 2, 3)])
        if level > 1 and rng.random() < 0.75:
            words, kept = _scope(rng, d)
            question = f"Treat {words} as if they did not exist. {question}"
            within = f"WITH {d.event}s AS (SELECT * FROM main.{d.event}s WHERE {kept}) "
            query, careless = within + query, within + careless
        if databases := _telling_databases((_script(rng, d, tables) for _ in range(40)), query, careless):
            return {
                "schema": "\n".join(tables[:level]),
                "question": question,
                "databases": repr(databases),
                "answer": query,
                "wrong": careless,
            }


def _telling_databases(scripts: Iterator[str], query: str, careless: str) -> list[tuple[str, object]]:
    """Three or more, each with its right rows, that catch every near miss. None, if the scripts cannot."""
    uncaught = [careless, *_near_misses(query)]
    databases: list[tuple[str, object]] = []
    for script in scripts:
        with contextlib.closing(sqlite3.connect(":memory:")) as database:
            wanted = database.executescript(script).execute(query).fetchall()
            passing = [wrong for wrong in uncaught if database.execute(wrong).fetchall() == wanted]
        if wanted and (passing != uncaught or len(databases) < 3):
            databases.append((script, wanted))
            uncaught = passing
        if len(databases) >= 3 and not uncaught:
            return databases
    return []


def _near_misses(query: str) -> Iterator[str]:
    """The query with one of its conditions left out, or with one bound off by one."""
    for found in re.finditer(r" (!?=|[<>]=?) ('[\w-]+'|\d+)", query):
        relation, bound = found.groups()
        changes = [" IS NOT ''"]
        if bound.isdigit():
            changes += [f" {relation} {int(bound) + shift}" for shift in (-1, 1)]
        elif bound.startswith("'2026"):
            changes += [f" {relation} date({bound}, '{shift} day')" for shift in (-1, 1)]
        yield from (query[: found.start()] + change + query[found.end() :] for change in changes)


def _scope(rng: Random, d: _Domain) -> tuple[str, str]:
    """Words for some rows that a question leaves out, and the condition that keeps the others."""
    least, month, first = rng.randint(3, 5), rng.randint(2, 3), rng.randint(5, 12)
    return rng.choice(
        [
            (f"{d.event}s with {d.amount} under {least}", f"{d.amount} >= {least}"),
            (f"{d.event}s dated before 2026-0{month}-01", f"day >= '2026-0{month}-01'"),
            (f"the test {d.event}s, whose ids are 1 to {first},", f"id > {first}"),
        ]
    )


def _script(rng: Random, d: _Domain, tables: list[str]) -> str:
    """The last two owners have no events, and the first has the same name as the second."""
    names = rng.sample(PEOPLE, 8)
    owners = [(number, name, rng.choice(d.traits)) for number, name in enumerate([names[0], *names], 1)]
    days = enumerate(rng.sample(_DAYS, 40), 1)
    events = [(n, rng.randint(1, 7), rng.randint(1, 12), rng.choice(d.statuses), day) for n, day in days]
    rng.shuffle(owners)
    rng.shuffle(events)
    inserts = [
        f"INSERT INTO {table}s VALUES {str(rows)[1:-1]}" for table, rows in ((d.owner, owners), (d.event, events))
    ]
    return "; ".join([*(f"CREATE TABLE {table}" for table in tables), *inserts])


def _questions(rng: Random, d: _Domain) -> list[list[tuple[str, str, str]]]:
    """For each level, some questions, each with its query and the query of someone who missed one point."""
    status, other = rng.sample(d.statuses, 2)
    trait, limit, month, few = rng.choice(d.traits), rng.randint(4, 8), rng.randint(2, 5), rng.randint(2, 4)
    measure, aggregate = rng.choice([("total", "SUM"), ("highest", "MAX"), ("lowest", "MIN")])
    events, amount, owner, key = f"{d.event}s", d.amount, d.owner, f"{d.owner}_id"
    joined = f"FROM {owner}s o JOIN {events} e ON e.{key} = o.id"
    left = f"FROM {owner}s o LEFT JOIN {events} e ON e.{key} = o.id"
    own = f"FROM {events} x WHERE x.{key} = e.{key}"

    def asked(question: str, query: str, point: str, missed: str) -> tuple[str, str, str]:
        return question, query, query.replace(point, missed)

    return [
        [
            asked(
                f"Give only the id of each {d.event} with status '{status}' and {amount} of at least {limit}, "
                "newest day first.",
                f"SELECT id FROM {events} WHERE status = '{status}' AND {amount} >= {limit} ORDER BY day DESC",
                ">=", ">",
            ),
            asked(
                f"Give the number of different {owner}s that have {events} with status '{status}' and a day in "
                f"{_MONTHS[month - 1]} 2026.",
                f"SELECT COUNT(DISTINCT {key}) FROM {events} WHERE status = '{status}' "
                f"AND day >= '2026-0{month}-01' AND day < '2026-0{month + 1}-01'",
                "DISTINCT ", "",
            ),
            asked(
                f"Give each {key} that has more than {few} {events} whose status is not '{status}', lowest "
                f"{key} first.",
                f"SELECT {key} FROM {events} WHERE status != '{status}' GROUP BY 1 HAVING COUNT(*) > {few} ORDER BY 1",
                "> ", ">= ",
            ),
            asked(
                f"Give each status and its {measure} {amount}, over the {events} dated before 2026-0{month}-01, "
                "ordered by status.",
                f"SELECT status, {aggregate}({amount}) FROM {events} WHERE day < '2026-0{month}-01' "
                "GROUP BY 1 ORDER BY 1",
                f"0{month}-01", f"0{month + 1}-01",
            ),
        ],
        [
            asked(
                f"Give each {d.trait} that has {events} with status '{status}', and their total {amount}, "
                f"ordered by {d.trait}.",
                f"SELECT o.{d.trait}, SUM({amount}) {joined} WHERE status = '{status}' GROUP BY 1 ORDER BY 1",
                "SUM(", "SUM(DISTINCT ",
            ),
            asked(
                f"Give the name of each {owner} whose {events} have a total {amount} over {5 * limit}, lowest "
                f"{owner} id first.",
                f"SELECT name {joined} GROUP BY o.id HAVING SUM({amount}) > {5 * limit} ORDER BY o.id",
                "GROUP BY o.id", "GROUP BY name",
            ),
            asked(
                f"Give the id and the {owner}'s name of the {few} newest {events} of {owner}s whose {d.trait} "
                f"is '{trait}', newest first.",
                f"SELECT e.id, name {joined} WHERE {d.trait} = '{trait}' ORDER BY day DESC LIMIT {few}",
                " DESC", "",
            ),
        ],
        [
            asked(
                f"Give every {owner}'s id and number of {events} with status '{status}', even if it is 0, "
                "lowest id first.",
                f"SELECT o.id, COUNT(e.id) {left} AND status = '{status}' GROUP BY 1 ORDER BY 1",
                " AND ", " WHERE ",
            ),
            asked(
                f"Give the id of each {owner} with no {d.event} of status '{status}' and {amount} over "
                f"{limit}, lowest id first.",
                f"SELECT o.id {left} AND status = '{status}' AND {amount} > {limit} WHERE e.id IS NULL ORDER BY 1",
                "> ", ">= ",
            ),
            asked(
                f"Give the id of each {d.event} with status '{status}' whose {amount} is above the average of "
                f"all its {owner}'s {events}, lowest id first.",
                f"SELECT id FROM {events} e WHERE status = '{status}' AND {amount} > (SELECT AVG({amount}) "
                f"{own}) ORDER BY 1",
                f" WHERE x.{key} = e.{key}", "",
            ),
        ],
        [
            asked(
                f"Give every {owner}'s id, and the total {amount} of their '{status}' {events} minus that of "
                f"their '{other}' ones, "
                f"counting only each {owner}'s {few} newest {events} of any status. It is 0 if none counts. "
                "Put the highest result first, then the lowest id.",
                f"SELECT o.id, SUM(CASE status WHEN '{status}' THEN {amount} WHEN '{other}' THEN -{amount} ELSE 0 END) "
                f"{left} AND (SELECT COUNT(*) {own} AND x.day > e.day) < {few} GROUP BY 1 ORDER BY 2 DESC, 1",
                "LEFT ", "",
            ),
            asked(
                f"Give the id of each {d.event} with status '{status}' whose {amount} is higher than that of "
                f"the same {owner}'s previous {d.event} "
                f"of any status, and the increase. Leave out {owner}s whose {d.trait} is '{trait}'. Put the "
                "oldest first.",
                f"SELECT e.id, {amount} - (SELECT {amount} {own} AND x.day < e.day ORDER BY x.day DESC) AS rise "
                f"{joined} WHERE status = '{status}' AND rise > 0 AND {d.trait} != '{trait}' ORDER BY day",
                "x.day DESC", "x.id DESC",
            ),
            asked(
                f"For each {owner} who has {events} and whose newest one does not have status '{status}', "
                f"give the {owner}'s id and the first "
                f"day on which their running total of {amount} reached at least {3 * limit}, or NULL if it "
                "never did. Put the lowest id first.",
                f"SELECT {key}, MIN(CASE WHEN (SELECT SUM({amount}) {own} AND x.day <= e.day) >= {3 * limit} "
                "THEN day END) "
                f"FROM {events} e WHERE (SELECT status {own} ORDER BY x.day DESC) != '{status}' GROUP BY 1 ORDER BY 1",
                "<=", "<",
            ),
        ],
    ]  # fmt: skip
