"""Gives a role to another model by editing `fledge.toml`, with its comments and layout kept."""

import codecs
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from merlin_site.config.decoding import read_text, read_toml
from merlin_site.config.loading import MAX_BYTES
from merlin_site.config.settings import FILE, LOCAL_FILE, Config
from merlin_site.errors import UserError
from merlin_site.gate.swap import required_after_swap
from merlin_site.system.files import write_atomically


def adopt(config: Config, role: str, model: str) -> list[str]:
    """`model` is a provider's name, or else an Ollama tag. Returns what was changed, in words."""
    _refuse_local_keys(config, role, model)
    path = (config.root / FILE).resolve()
    text = read_text(path, MAX_BYTES)
    try:
        edited, changes = _edited(text.replace("\r\n", "\n"), config, role, model)
    except TOMLKitError as error:
        raise UserError(f'{FILE}: cannot be edited ({error}); set "provider" in [merlin.roster.{role}]') from error
    mark = codecs.BOM_UTF8 if path.read_bytes().startswith(codecs.BOM_UTF8) else b""
    write_atomically(path, mark + (edited.replace("\n", "\r\n") if "\r\n" in text else edited).encode())
    return changes


def _edited(text: str, config: Config, role: str, model: str) -> tuple[str, list[str]]:
    document: Any = tomlkit.parse(text)
    merlin, incumbent = document["merlin"], config.roster[role].provider
    merlin["roster"][role]["provider"] = model
    changes = [f"The role {role} now has {model} in place of {incumbent}."]
    if today := config.gate.required_providers:
        wanted = required_after_swap(config, today, role, model)
        if set(wanted) != set(today):
            _set_names(merlin["gate"]["required_providers"], wanted, model)
            changes.append(f"required_providers is now {', '.join(merlin['gate']['required_providers'])}.")
    if model in config.providers:
        return document.as_string(), changes
    keys = _new_provider(config, incumbent, model)
    price = f", at {incumbent}'s cost_per_hour" if "cost_per_hour" in keys else ""
    changes.append(f"{model} was added as an Ollama provider{price}.")
    if isinstance(merlin["providers"], InlineTable):
        merlin["providers"][model] = keys
        return document.as_string(), changes
    # At the end of the file, where the new table cannot come between a comment and what that describes.
    table = tomlkit.dumps({"merlin": {"providers": {model: keys}}})
    return f"{document.as_string().rstrip()}\n\n{table}", changes


def _set_names(names: Any, wanted: tuple[str, ...], model: str) -> None:
    """The model takes the incumbent's place in the list, so that every comment stays where it was."""
    for index in reversed(range(len(names))):
        if names[index] not in wanted:
            if model in names:
                del names[index]
            else:
                names[index] = model
    if model not in names:
        names.append(model)


def _new_provider(config: Config, incumbent: str, tag: str) -> dict[str, object]:
    """It has the settings that a trial gives a tag. An hour on the same Ollama costs what it does for the incumbent."""
    keys: dict[str, object] = {"type": "ollama", "model": tag}
    held = config.providers[incumbent]
    if held.type == "ollama" and not held.base_url and held.cost_per_hour not in (None, config.bench.cost_per_hour):
        keys["cost_per_hour"] = held.cost_per_hour
    return keys


def _refuse_local_keys(config: Config, role: str, model: str) -> None:
    """The shared file must work without the local one, and an edit must not be overridden by it."""
    if not (config.root / LOCAL_FILE).exists():
        return
    local = read_toml(config.root / LOCAL_FILE, MAX_BYTES).get("merlin", {})
    shared = read_toml(config.root / FILE, MAX_BYTES).get("merlin", {})
    only_local = local.get("providers", {}).keys() - shared.get("providers", {}).keys()
    for is_local, what in (
        ("provider" in local.get("roster", {}).get(role, {}), f"the holder of the role {role}"),
        ("required_providers" in local.get("gate", {}), "required_providers"),
        (config.parents.get(model, model) in only_local, f'the provider "{model}"'),
    ):
        if is_local:
            raise UserError(f"{LOCAL_FILE}: sets {what}, and --adopt edits only {FILE}; move it there first")
