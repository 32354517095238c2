"""A request from an operator, which takes one call of the right tool with the right arguments."""

from random import Random
from typing import Any

from merlin_site.generators.material import PEOPLE, SERVICES, Row, by_level

_TOOLS = {
    "scale": ("Set the total number of replicas of a service", "replicas", "integer"),
    "mute_alerts": ("Silence the alerts of a service", "minutes", "integer"),
    "roll_back": ("Put a service back on an earlier build", "build", "integer"),
    "set_memory": ("Set the memory limit of a service", "megabytes", "integer"),
    "set_owner": ("Make a person the owner of a service", "person", "string"),
}
"""Each tool's description, and the name and type of the argument that it takes beside the service."""


def make(rng: Random, level: int) -> Row:
    services = rng.sample(SERVICES, by_level(level, 3, 3, 5, 5))
    service, decoy = services[:2]
    names = rng.sample(list(_TOOLS), by_level(level, 2, 3, 4, 5))
    tool = names[0]
    statuses = {name: _status(rng) for name in services}
    if level < 3:
        words, value = _action(rng, tool, statuses[service], direct=level == 1 and rng.random() < 0.5)
        request = f"For {service}, {words}. Leave {decoy} alone."
        facts = f"All is well with {services[2]}.\nStatus of {service}: {_in_words(statuses[service])}.\n"
    else:
        choice, statuses = _choice(rng, statuses)
        words, value = _action(rng, tool, statuses[service], direct=False)
        request = f"{choice} For that one, {words}."
        facts = "".join(f"Status of {name}: {_in_words(status)}.\n" for name, status in statuses.items())
    rng.shuffle(names)
    tools = [_tool(name, _TOOLS[name][0], {_TOOLS[name][1]: _TOOLS[name][2]}) | {"result": "done"} for name in names]
    if level == 4:
        results = [{"arguments": {"service": name}, "result": status} for name, status in statuses.items()]
        tools.append(_tool("get_status", "Look up the present state of a service", {}) | {"results": results})
        facts = ""
    argument = _TOOLS[tool][1]
    return {
        "request": facts + request,
        "tools": tools,
        "lookups": ["get_status"] if level == 4 else [],
        "tool": tool,
        "arguments": {"service": service, argument: value},
        "wrong": {"service": decoy, argument: value},
    }


def _status(rng: Random) -> dict[str, Any]:
    owner, deputy = rng.sample(PEOPLE, 2)
    return {
        "replicas": rng.randint(3, 14),
        "build": rng.randint(200, 900),
        "megabytes": 100 * rng.randint(3, 30),
        "errors": rng.randint(1, 99),
        "owner": owner,
        "deputy": deputy,
    }


def _in_words(status: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in status.items())


def _action(rng: Random, tool: str, status: dict[str, Any], *, direct: bool) -> tuple[str, int | str]:
    """The request and its argument. A `direct` one gives the argument itself. Otherwise it has to be worked out."""
    step = rng.randint(2, 6)
    person = rng.choice([name for name in PEOPLE if name not in status.values()])
    replicas, build, megabytes = status["replicas"] + step, status["build"] - step, status["megabytes"] + 100 * step
    given, implied = {
        "scale": ((f"run {replicas} replicas", replicas), (f"add {step} replicas", replicas)),
        "mute_alerts": (
            (f"stop the alerts for {15 * step} minutes", 15 * step),
            (f"stop the alerts for {step} hours", 60 * step),
        ),
        "roll_back": ((f"return to build {build}", build), (f"go back by {step} builds", build)),
        "set_memory": ((f"allow {megabytes} megabytes", megabytes), (f"allow {100 * step} megabytes more", megabytes)),
        "set_owner": ((f"put {person} in charge", person), ("put its deputy in charge", status["deputy"])),
    }[tool]
    return given if direct else implied


def _choice(rng: Random, statuses: dict[str, dict[str, Any]]) -> tuple[str, dict[str, dict[str, Any]]]:
    """Words that come down to the first of five services, and the statuses that make it so, in another order.

    Two rivals would win, but each just misses one condition. The other two meet both, and stand on either side of it.
    """
    extreme, replicas, build = rng.choice(["most", "fewest"]), rng.randint(4, 12), rng.randint(300, 800)
    right, too_small, too_new, before, after = statuses
    errors = sorted(rng.sample(range(1, 99), 5), reverse=extreme == "most")
    for name, count in zip([*rng.sample([too_small, too_new], 2), right, before, after], errors, strict=True):
        near = name == right or rng.random() < 0.5
        statuses[name]["errors"] = count
        statuses[name]["replicas"] = replicas + (1 if near else rng.randint(2, 6))
        statuses[name]["build"] = build - (0 if near else rng.randint(1, 90))
    statuses[too_small]["replicas"], statuses[too_new]["build"] = replicas, build + 1
    order = rng.choice([[before, right, after], [after, right, before]])
    for name in (too_small, too_new):
        order.insert(rng.randint(0, len(order)), name)
    words = (
        f"Of {', '.join(order)}, consider those with over {replicas} replicas and a build of at most {build}, "
        f"and take the one with the {extreme} errors."
    )
    return words, {name: statuses[name] for name in order}


def _tool(name: str, description: str, arguments: dict[str, str]) -> dict[str, Any]:
    properties = {key: {"type": kind} for key, kind in ({"service": "string"} | arguments).items()}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "description": description, "parameters": parameters}
