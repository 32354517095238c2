"""Makes a suite from a promptfoo configuration: a test for each of its prompts with each of its tests."""

import csv
import glob
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from itertools import product
from operator import getitem
from pathlib import Path
from typing import Any

import jinja2
import jinja2.meta
import tomlkit
import yaml
from jinja2.sandbox import ImmutableSandboxedEnvironment

from merlin_site.config.decoding import RecordError
from merlin_site.config.project_files import project_text
from merlin_site.errors import UserError
from merlin_site.importers.draft import Draft
from merlin_site.importers.promptfoo_assertions import (
    LeftOutError,
    Table,
    as_text,
    checks_of,
    from_cell,
    refuse_other_keys,
)
from merlin_site.suites.given_files import GivenFiles
from merlin_site.suites.limited_process import TooCostlyError, bounded
from merlin_site.suites.loading import imported_test
from merlin_site.suites.named_files import with_texts
from merlin_site.suites.records import MAX_TESTS
from merlin_site.system.files import shown, slug

_TEST_KEYS = {"description", "vars", "assert", "options", "metadata"}
_OPTIONS = {"prefix", "suffix", "disableVarExpansion", "runSerially", "provider", "rubricPrompt"}
_TEXT_FILES = (".txt", ".md", ".j2", ".html", ".xml", ".csv", ".sql")
_DATA_FILES = (".json", ".jsonl", ".yaml", ".yml")
_NAMES_A_SOURCE = re.compile(r"(?:file://|exec:).*|\w+://\S+|[\w./*-]+\.\w{2,5}(:\w+)?")
_VENDORS = {
    "ollama": {"type": "ollama"},
    "openai": {"type": "openai", "api_key_env": "OPENAI_API_KEY"},
    "anthropic": {"type": "anthropic", "api_key_env": "ANTHROPIC_API_KEY"},
    "openrouter": {"type": "openai", "base_url": "https://openrouter.ai/api/v1", "api_key_env": "OPENROUTER_API_KEY"},
    "groq": {"type": "openai", "base_url": "https://api.groq.com/openai/v1", "api_key_env": "GROQ_API_KEY"},
}
_SAMPLING = ("temperature", "top_p", "top_k", "seed", "max_tokens", "num_predict", "num_ctx", "reasoning_effort")
# What a configuration of the wrong shape raises.
_MISSHAPEN = (TypeError, AttributeError, LookupError, ValueError, ArithmeticError, RecursionError)
_JINJA = ImmutableSandboxedEnvironment(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    finalize=lambda value: value if isinstance(value, jinja2.Undefined) else "" if value is None else as_text(value),
)
_JINJA.filters["load"] = json.loads
_JINJA.filters["dump"] = lambda value: json.dumps(value, ensure_ascii=False, separators=(",", ":"))


class _Loader(yaml.SafeLoader):
    """YAML 1.2, as promptfoo reads it, in which `no`, `12:30` and `2024-01-01` are text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


for _tag, _pattern in {"bool": "(?i:true|false)", "int": r"-?(0|[1-9]\d*)", "float": r"-?\d+\.\d+"}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"{_pattern}\Z"), None)


def import_promptfoo(path: Path, root: Path, draft: Draft) -> str:
    """Fills the draft, and returns the providers as TOML. Templates are a user's code, so the work is bounded."""
    providers = ""
    try:
        for name, made in bounded(lambda: _Configuration(path, root).items(), cpu_s=30, memory_mib=1024):
            if not name:
                providers = made
            elif isinstance(made, str):
                draft.drop(made, name)
            else:
                try:
                    draft.add(made)
                except ValueError as error:
                    draft.drop(str(error), name)
    except TooCostlyError as error:
        raise UserError(f"{shown(path)}: reading it {error}; look for a long loop, or split it") from error
    except LeftOutError as error:
        raise UserError(f"{shown(path)}: {error}; write it out in the configuration") from error
    except _MISSHAPEN as error:
        raise UserError(f"{shown(path)}: not laid out as promptfoo expects ({error}); check it there") from error
    return providers


class _Configuration:
    def __init__(self, path: Path, root: Path) -> None:
        self._path = path.absolute()
        self._folder = self._path.parent
        self._root = root if path.resolve().is_relative_to(root.resolve()) else self._folder
        self._config = self._parsed(self._path)
        if not isinstance(self._config, dict) or not self._config.get("prompts"):
            raise UserError(f'{shown(path)}: it has no "prompts"; name a promptfoo configuration that has some')

    def items(self) -> Iterator[tuple[str, Any]]:
        """Each test's name, with its table or the reason why it is left out. The providers come with no name."""
        config, count = self._config, 0
        names = Counter[str]()
        yield "", "\n".join(_provider(given, names) for given in self._providers())
        for key in ("scenarios", "redteam"):
            if config.get(key):
                yield key, "merlin imports only the tests that are written out"
        written = list(config["prompts"]) if isinstance(config["prompts"], dict) else _listed(config["prompts"])
        prompts = [prompt for given in written for prompt in self._prompts(given)]
        default = self._value(config.get("defaultTest")) or {}
        for number, test in enumerate(self._tests(config.get("tests") or [{}]), 1):
            if isinstance(test, str):
                yield f"test_{number}", test
                continue
            options = (default.get("options") or {}) | (test.get("options") or {})
            asserted = [*_listed(default.get("assert")), *_listed(test.get("assert"))]
            variables = self._variables(default) | self._variables(test)
            merged = default | test | {"options": options, "assert": asserted}
            cases = product(enumerate(self._combinations(variables, options), 1), enumerate(prompts, 1))
            for (case, values), (index, prompt) in cases:
                if (count := count + 1) > MAX_TESTS:
                    raise UserError(f"{shown(self._path)}: more than the limit of {MAX_TESTS:,} tests; split it")
                name = f"test_{number}{f'.{case}' if case > 1 else ''}{f'_prompt_{index}' if prompts[1:] else ''}"
                try:
                    yield name, self._test(name, merged, values, prompt)
                except (LeftOutError, RecordError, UserError) as error:
                    yield name, str(error)
                except (jinja2.TemplateError, yaml.YAMLError, *_MISSHAPEN) as error:
                    yield name, f"a template or a value cannot be read ({error})"

    def _test(self, name: str, test: Table, variables: Table, prompt: object) -> Table:
        if isinstance(prompt, LeftOutError):
            raise prompt
        refuse_other_keys(test, _TEST_KEYS, "test's key")
        refuse_other_keys(options := test["options"], _OPTIONS, "option")
        values = {key: self._variable(value) for key, value in variables.items()}
        values = {key: _with_references(value, values) for key, value in values.items()}
        checks = list(self._checks(test["assert"], values))
        if not checks:
            raise LeftOutError("it has no assertion")
        if options.get("prefix") or options.get("suffix"):
            prompt = (options.get("prefix") or "") + str(prompt) + (options.get("suffix") or "")
        filled = _filled(_if_chat(prompt), values)
        asked = _if_chat(filled)
        table: Table = {"name": name, "description": " ".join(as_text(test.get("description") or "").split())}
        table |= {"prompt" if isinstance(asked, str) else "messages": asked, "checks": checks}
        imported_test(GivenFiles(self._folder, self._root, set()).complete(table))
        return {key: value for key, value in table.items() if value}

    def _checks(self, assertions: list[Any], values: Table) -> Iterator[Table]:
        for given in assertions:
            assertion = self._value(given)
            if isinstance(assertion, list):
                yield from self._checks(assertion, values)
            elif assertion.get("type") == "assert-set" and assertion.keys() <= {"type", "assert", "metric"}:
                yield from self._checks(assertion["assert"], values)
            elif assertion.get("weight") != 0:  # There, such an assertion always passes.
                value = assertion.get("value")
                if not re.search("javascript|python|ruby", assertion["type"]):
                    value = self._value(value)
                    value = value if isinstance(value, dict) else _filled(value, values)
                if isinstance(value, str) and assertion["type"].endswith("-json"):
                    value = yaml.load(value, _Loader)
                yield from checks_of(assertion | {"value": value})

    def _providers(self) -> Iterator[Any]:
        for given in _listed(self._config.get("providers") or self._config.get("targets")):
            is_data = isinstance(given, str) and given.endswith(_DATA_FILES)
            yield from _listed(self._value(given)) if is_data else [given]

    def _prompts(self, given: Any) -> Iterator[object]:
        text = given.get("raw") or given.get("id") or next(iter(given)) if isinstance(given, dict) else given
        if isinstance(given, dict) and given.get("config"):
            yield LeftOutError('merlin has no match for a prompt\'s own "config"')
        elif not isinstance(text, str) or not _NAMES_A_SOURCE.fullmatch(text):
            yield text
        else:
            for path in self._paths(text):
                if path.suffix == ".txt":
                    yield from filter(None, map(str.strip, re.split(r"(?m)^---$", project_text(path, self._root))))
                elif path.suffix in (".md", ".j2", ".json"):
                    yield project_text(path, self._root)
                elif path.suffix in (".yaml", ".yml"):
                    yield as_text(self._parsed(path))
                else:
                    yield LeftOutError(f"merlin cannot take a prompt from {path.name}")

    def _tests(self, given: Any) -> Iterator[Table | str]:
        for test in _listed(given):
            if isinstance(test, dict) and "path" not in test:
                yield self._value(test)
                continue
            for path in self._paths(test["path"] if isinstance(test, dict) else test):
                if path.suffix == ".csv":
                    yield from self._rows(path)
                elif path.suffix in _DATA_FILES:
                    yield from self._tests(self._parsed(path))
                else:
                    yield f"merlin cannot take tests from {path.name}"

    def _rows(self, path: Path) -> Iterator[Table | str]:
        for row in csv.DictReader(io.StringIO(project_text(path, self._root))):
            if None in row or None in row.values():
                yield f"a row of {path.name} has more or fewer cells than its header"
            elif any(row.values()):
                special = {key[2:]: cell for key, cell in row.items() if key.startswith("__") and cell.strip()}
                expected = [special.pop(key) for key in list(special) if key.startswith("expected")]
                options = {key: special.pop(key) for key in ("prefix", "suffix") if key in special}
                variables = {key.strip(): cell for key, cell in row.items() if not key.startswith("__")}
                others = {key: cell for key, cell in special.items() if not key.startswith(("metadata", "metric"))}
                yield others | {"vars": variables, "assert": list(map(from_cell, expected)), "options": options}

    def _variables(self, test: Table) -> Table:
        given = _listed(test.get("vars"))
        tables = [self._parsed(self._paths(one)[0]) if isinstance(one, str) else one for one in given]
        return {key: value for table in tables for key, value in table.items()}

    def _combinations(self, variables: Table, options: Table) -> Iterator[Table]:
        """A list of texts, or a pattern of files, gives a test for each."""

        def choices(value: Any) -> list[Any]:
            if isinstance(value, str) and value.startswith("file://"):
                return [f"file://{path}" for path in self._paths(value)]
            is_texts = isinstance(value, list) and value and isinstance(value[0], str)
            return value if is_texts and not options.get("disableVarExpansion") else [value]

        return (dict(zip(variables, values, strict=True)) for values in product(*map(choices, variables.values())))

    def _variable(self, value: object) -> object:
        if isinstance(value, str) and value.startswith("package:"):
            raise LeftOutError("merlin runs no package for a variable")
        read = self._value(value, as_written=(".json", ".jsonl"))
        return as_text(read).removesuffix("\n") if isinstance(value, str) else read

    def _value(self, value: Any, as_written: tuple[str, ...] = ()) -> Any:
        """What a `file://` or a `$ref` stands for."""
        if isinstance(value, dict) and str(value.get("$ref")).startswith("#/") and len(value) == 1:
            with suppress(LookupError, TypeError):  # It may point inside a JSON Schema.
                return reduce(getitem, value["$ref"].split("/")[1:], self._config)
        if not isinstance(value, str) or not value.startswith("file://"):
            return value
        path = self._folder / value.removeprefix("file://")
        if path.suffix not in (*_DATA_FILES, *_TEXT_FILES):
            raise LeftOutError(f"merlin cannot take a value from {path.name}")
        is_data = path.suffix in _DATA_FILES and path.suffix not in as_written
        return self._parsed(path) if is_data else project_text(path, self._root).strip()

    def _paths(self, given: str) -> list[Path]:
        name = given.removeprefix("file://")
        found = sorted(glob.glob(name, root_dir=self._folder, recursive=True))
        return [self._folder / path for path in found or [name]]

    def _parsed(self, path: Path) -> Any:
        text = project_text(path, self._root)
        try:
            if path.suffix == ".jsonl":
                return [json.loads(line) for line in text.split("\n") if line.strip()]
            return json.loads(text) if path.suffix == ".json" else yaml.load(text, _Loader)
        except (yaml.YAMLError, ValueError) as error:
            raise UserError(f"{shown(path)}: {' '.join(str(error).split())}; mend it") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _with_references(value: object, values: Table) -> object:
    """A variable may name another."""
    if not isinstance(value, str):
        return value
    return re.sub(r"\{\{\s*(\w+)\s*\}\}", lambda found: as_text(values.get(found[1], found[0])), value)


def _if_chat(prompt: object) -> Any:
    """A prompt in JSON or YAML may be a list of messages."""
    if isinstance(prompt, str) and re.match(r'\s*(\[\s*\{[^{]*"role"|- role:)', prompt):
        with suppress(ValueError, yaml.YAMLError):
            return json.loads(prompt) if prompt.lstrip().startswith("[") else yaml.load(prompt, _Loader)
    return prompt


def _filled(value: Any, values: Table) -> Any:
    def fill(_: object, text: str) -> str:
        template, unset = _template(text)
        return template.render(unset | values)

    return with_texts(value, fill)


@cache
def _template(text: str) -> tuple[jinja2.Template, Table]:
    """A variable that is not set is empty, as in promptfoo. What only promptfoo could fill in is an error."""
    text = re.sub(r"(\{%-?\s*for \w+, *\w+ in [\w.]+)(?=\s*-?%\})", r"\1 | items", text)  # Nunjucks needs no filter.
    names = jinja2.meta.find_undeclared_variables(_JINJA.parse(text)) - {"env", "_conversation"}
    return _JINJA.from_string(text), dict.fromkeys(names, "")


def _provider(given: Any, names: Counter[str]) -> str:
    """Only settings that cannot hold a key are printed. `names` counts those given, since a model may come twice."""
    if not isinstance(given, dict):
        given = {"id": given}
    elif "id" not in given:  # The older form has the id as its only key.
        given = next(keys | {"id": id} for id, keys in given.items())
    id, config = given["id"], given.get("config") or {}
    found = re.fullmatch(r"(\w+):(?:(?:chat|messages|completion|responses):)?([\w.:/-]+)", id)
    if not found or found[1] not in _VENDORS or "apiBaseUrl" in config:
        kind = re.split(r"\W", id)[0]
        return f'# A provider of the kind "{kind}" has to be written by hand.\n'
    options = {key: config[key] for key in _SAMPLING if config.get(key) is not None}
    table = _VENDORS[found[1]] | {"model": found[2]} | ({"options": options} if options else {})
    others = ", ".join(slug(key) for key in (*given, *config) if key not in ("id", "label", "config", *options))
    name = slug(given.get("label") or found[2])
    names[name] += 1
    if names[name] > 1:
        name = f"{name}-{names[name]}"
    text = tomlkit.dumps({"merlin": {"providers": {name: table}}})
    return text + (f"# Not carried over: {others}.\n" if others else "")
