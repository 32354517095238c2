"""Lists what a script or a file can rely on, a fact to a line, so that two versions can be compared as sets."""

import json

import click

from merlin_site.cli import main

READERS = [
    "bench --history",
    "bench --dry-run",
    "plan --resume",
    "show local quiz",
    "show local tools",
    "compare local hosted",
    "roster",
    "regrade --all --dry-run",
    "gate",
    "suites",
    "check --suite quiz",
    "doctor",
]
TEAM_READERS = ["trial new", "speed --history", "roster", "compare new old", "show new support", "show new repair"]


def commands(command=main, path="merlin"):
    """Each command with the parameters that it demands, each argument by its position, and each flag."""
    demanded = sum(each.required for each in command.params)
    yield from (f"{path} demands at most {count}" for count in range(demanded, len(command.params) + 1))
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    yield from (f"{path} argument {place}" for place, _ in enumerate(arguments, 1))
    for option in command.params:
        for flag in option.opts + option.secondary_opts if isinstance(option, click.Option) else ():
            yield f"{path} {flag}" if option.is_flag else f"{path} {flag} VALUE"
            if option.multiple:
                yield f"{path} {flag} may be repeated"
            yield from (f"{path} {flag} {choice}" for choice in getattr(option.type, "choices", ()))
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def file_keys(project):
    """The keys and fixed values that each kind of file may hold, according to its JSON Schema."""
    for kind in ("fledge", "suite", "result"):
        schema = json.loads(project.run("check", "--schema", kind).stdout)
        yield from _schema_keys(schema, schema.get("$defs", {}), kind, frozenset())


def _schema_keys(node, definitions, path, within):
    if not isinstance(node, dict) or node.get("$ref") in within:
        return
    if "$ref" in node:
        node, within = definitions[node["$ref"].rpartition("/")[2]], within | {node["$ref"]}
    for variant, reference in node.get("discriminator", {}).get("mapping", {}).items():
        yield from _schema_keys({"$ref": reference}, definitions, f"{path}({variant})", within)
    if "discriminator" in node:
        return
    yield from (f"{path} = {value}" for value in node.get("enum", ()))
    for inner in [node.get("items"), node.get("additionalProperties"), *node.get("anyOf", ())]:
        yield from _schema_keys(inner, definitions, path, within)
    for key, inner in node.get("properties", {}).items():
        yield f"{path}.{key}"
        yield from _schema_keys(inner, definitions, f"{path}.{key}", within)


def json_keys(project, team):
    for folder, readers in ((project, READERS), (team, TEAM_READERS)):
        for command in readers:
            yield from _data_keys(folder.json(*command.split(), status=None), f"{command}: ")


def _data_keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from _data_keys(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _data_keys(item, f"{path}.{key}")


def hashes(project):
    for suite in project.json("suites"):
        yield from (f"{suite['name']}/{test['name']} {test['ask_hash']} {test['hash']}" for test in suite["tests"])
