"""Answers the tests of `scout` from what the model is shown, with no code of the generators'."""

import json
import re
from datetime import date, timedelta

from tests.builtin.graded import answer, call

_EMAIL, _ORDER, _PHONE = r"(\w+@example\.org)", r"([A-Z]-\d{4})", r"(555-\d{4})"
_SAID = {
    "order": [
        rf"but {_ORDER} was not",
        rf"about order {_ORDER}",
        rf"{_ORDER} has gone wrong",
        rf"it is order {_ORDER}",
    ],
    "email": [rf"(?:answer to|write back to|reach me at|reply to) {_EMAIL}"],
    "product": [r"it is the (\w+) that is faulty", r"Faulty: the (\w+)", r"the faulty one is the (\w+)"],
    "phone": [rf"(?:Call|call me on) {_PHONE}"],
    "damaged": [r"(\d+) came damaged", r"(\d+) units out of \d+ are cracked", r"again, (\d+) units are damaged"],
}


def ticket(test):
    heading, *messages = test.prompt.split("\n\n")[0].splitlines()
    sent = date.fromisoformat(heading.split()[-1])
    assert f"{sent:%A}" in heading
    known = {"phone": None}
    for text in messages:
        for key, patterns in _SAID.items():
            for value in (value for pattern in patterns for value in re.findall(pattern, text)):
                known[key] = int(value) if key == "damaged" else value
        if m := re.search(r"Only (\d+) of the (\d+) units are undamaged", text):
            known["damaged"] = int(m[2]) - int(m[1])
        if m := re.search(r"(\d+) more damaged", text):
            known["damaged"] += int(m[1])
        if m := re.search(r"quoted \$(\d+) and charged \$(\d+)", text):
            known["refund"] = int(m[2]) - int(m[1])
        if m := re.search(r"\$(\d+) of the refund has reached us", text):
            known["refund"] -= int(m[1])
        if m := re.search(r"(\d+) days from today", text):
            known["deadline"] = sent + timedelta(int(m[1]))
        if m := re.search(r"the coming (\w+)", text):
            (known["deadline"],) = (day for n in range(1, 8) if f"{(day := sent + timedelta(n)):%A}" == m[1])
        if m := re.search(r"(\d+) days later than I said", text):
            known["deadline"] += timedelta(int(m[1]))
    return json.dumps({key: known[key] for key in re.findall(r"(?m)^- (\w+):", test.prompt)}, default=str)


def log(test, rollbacks=True):
    lines, question = test.prompt.split("\n\n")
    running, before, undone, requests = {}, {}, [], {}
    for line in lines.splitlines():
        _, service, *words = line.split()
        if words[0] == "deployed":
            before[service, words[1]], running[service] = running.get(service, "v1"), words[1]
        elif words[0] == "rolled":
            if rollbacks:
                assert running[service] == words[2]
                running[service] = before[service, words[2]]
            undone.append((service, words[2]))
        else:
            fields = dict(word.split("=") for word in words[:3])
            facts = {
                "service": service,
                "version": running.get(service, "v1"),
                "ms": int(words[3][:-2]),
                "n": len(requests),
            }
            requests[fields["id"]] = fields | facts
    conditions = {
        r"request to (\w+)": lambda r, name: r["service"] == name,
        r"(?<!served) by (\w+)": lambda r, name: r["user"] == name,
        r"status of (\d+)": lambda r, status: r["status"] == status,
        r"status other than (\d+)": lambda r, status: r["status"] != status,
        r"same version as (r\d+)": lambda r, other: r["version"] == requests[other]["version"],
        r"the user of (r\d+)": lambda r, other: r["user"] == requests[other]["user"],
        r"made after (r\d+)": lambda r, other: r["n"] > requests[other]["n"],
        r"made from (r\d+)": lambda r, other: r["n"] >= requests[other]["n"],
        r"runs at the end of the log": lambda r, _: r["version"] == running.get(r["service"], "v1"),
        r"later rolled back": lambda r, _: (r["service"], r["version"]) in undone,
    }
    left = list(requests.values())
    for pattern, holds in conditions.items():
        for found in re.findall(pattern, question):
            left = [request for request in left if holds(request, found)]
    which = re.search(r"id of the (\w+)", question)[1]
    if which == "only":
        (only,) = left
        return answer(only["id"])
    key, pick = {"first": ("n", min), "last": ("n", max), "quickest": ("ms", min), "slowest": ("ms", max)}[which]
    (best,) = (request for request in left if request[key] == pick(other[key] for other in left))
    return answer(best["id"])


def _fits(words, facts):
    if ", unless " in words:
        rule, exception = words.split(", unless ")
        return _fits(rule, facts) and not _fits(exception, facts)
    if " and " in words:
        return all(_fits(part, facts) for part in words.split(" and "))
    if words.startswith("either "):
        return any(_fits(part, facts) for part in words.removeprefix("either ").split(" or "))
    key, relation, value = re.fullmatch(r"(.+) is (over |at most |not |)(\w+)", words).groups()
    if value.isdigit():
        return (int(facts[key]) > int(value)) == (relation == "over ")
    return (facts[key] == value) == (relation == "")


def routing(test):
    rules = re.findall(r"(?m)^\d+\. (?:If (.+)|Otherwise): (\w+)$", test.prompt)
    queues = {}
    for letter, line in re.findall(r"(?m)^Ticket (\w): (.+)", test.prompt):
        facts = dict(part.rsplit(" ", 1) for part in line.split(", "))
        queues[letter] = next(queue for words, queue in rules if not words or _fits(words, facts))
    return json.dumps(queues)


def formatting(test):
    def rule(pattern, default=""):
        return next(iter(re.findall(pattern, test.prompt)), default)

    services = [(name, int(count)) for name, count in re.findall(r"(\w+) has (\d+) alerts", test.prompt)]
    services = [(name, count) for name, count in services if count >= int(rule(r"fewer than (\d+)", 0))]
    if rule("alphabetical"):
        services.sort()
    if rule("most alerts first"):
        services.sort(key=lambda service: service[1], reverse=True)
    parts = []
    for name, count in services:
        short = name[: int(rule(r"first (\d+) letters", 99))]
        number = "=" + str(count).zfill(3) if rule("zeros to three digits") else ""
        parts.append((short.upper() if rule("capital letters") else short) + number)
    ending = f"#{sum(count for _, count in services)}" if rule("End the line with #") else ""
    return rule(r'Start the line with "(.+)"') + rule(r"\((.)\) between").join(parts) + ending


def dispatch(test, agent):
    request = test.prompt.partition(" Call the tool")[0]
    statuses = {
        name: {key: int(value) if value.isdigit() else value for key, value in re.findall(r"(\w+) (\w+)", facts)}
        for name, facts in re.findall(r"Status of (\w+): (.+)", request)
    }
    if m := re.search(r"For (\w+), (.+?)\.", request):
        service, words = m.groups()
    else:
        names, extreme, words = re.search(
            r"Of (.+), consider .+ the (\w+) errors. For that one, (.+)\.", request
        ).groups()
        statuses = statuses or {name: agent("get_status", service=name) for name in names.split(", ")}
        left = names.split(", ")
        for limit in re.findall(r"over (\d+) replicas", request):
            left = [name for name in left if statuses[name]["replicas"] > int(limit)]
        for limit in re.findall(r"build of at most (\d+)", request):
            left = [name for name in left if statuses[name]["build"] <= int(limit)]
        if not left:
            return "No service fits."
        ranked = sorted(left, key=lambda name: statuses[name]["errors"])
        assert len({statuses[name]["errors"] for name in left}) == len(left)
        service = {"most": ranked[-1], "fewest": ranked[0], "first": left[0], "last": left[-1]}[extreme]
    status, n = statuses[service], int(re.sub(r"\D", "", words) or 0)
    tool, argument, value = {
        "run N replicas": ("scale", "replicas", n),
        "add N replicas": ("scale", "replicas", status["replicas"] + n),
        "stop the alerts for N minutes": ("mute_alerts", "minutes", n),
        "stop the alerts for N hours": ("mute_alerts", "minutes", n * 60),
        "return to build N": ("roll_back", "build", n),
        "go back by N builds": ("roll_back", "build", status["build"] - n),
        "allow N megabytes": ("set_memory", "megabytes", n),
        "allow N megabytes more": ("set_memory", "megabytes", status["megabytes"] + n),
        "put its deputy in charge": ("set_owner", "person", status["deputy"]),
        "put N in charge": ("set_owner", "person", words.split()[1]),
    }[re.sub(r"\d+|[A-Z]\w+", "N", words)]
    return call(tool, service=service, **{argument: value})
