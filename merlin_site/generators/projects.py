"""A small project with visible and hidden tests, in which a fault is planted or a function is missing."""

import json
import re
import textwrap
import tomllib
from collections.abc import Callable
from pathlib import Path
from random import Random
from string import Template
from typing import Any, NamedTuple

from merlin_site.generators.material import PRODUCTS, SERVICES, Row, by_level

PARTS = tomllib.loads(Path(__file__).with_name("projects.toml").read_text(encoding="utf-8"))
_FAULT = re.compile("«(.*?)»")
_PROJECTS = ("ledger", "meter", "tally", "stock", "tariff", "kiosk", "depot", "survey")
_CHAINS = {
    3: {"cleaning": 2, "totals": 1, "pricing": 2},
    4: {"parsing": 1, "cleaning": 2, "totals": 1, "pricing": 3, "display": 1},
}
"""How many functions of each module `report` calls, in that order."""


class Function(NamedTuple):
    name: str
    module: str
    """Empty for a function of the project's main file."""
    takes: str
    gives: str
    comment: str
    bodies: list[str]
    """The right one, and then one for each fault."""
    runs: list[Callable[[Any], Any]]
    """What each of the bodies does."""
    inputs: list[Any]

    def exposing(self, run: Callable[[Any], Any]) -> list[Any]:
        """The inputs for which `run` gives a wrong result."""
        return [given for given in self.inputs if run(given) != self.runs[0](given)]


def task(rng: Random, level: int, language: str) -> Row:
    only = rng.choice([name for name in PARTS["modules"] if level > 1 or name != "parsing"])
    plan = _CHAINS.get(level, {only: by_level(level, 1, 3, 0, 0)})
    names = [(module, name) for module in plan for name in rng.sample(list(PARTS["functions"][module]), plan[module])]
    functions = [draw(rng, module, name, language) for module, name in names]
    flawed = rng.sample(functions, by_level(level, 1, 1, 1, 3))
    faults = {function.name: rng.randrange(1, len(function.bodies)) for function in flawed}
    if level < 3:
        functions = [function._replace(module="") for function in functions]
        subject, tested = flawed[0], functions
        faulty = [subject.runs[faults[subject.name]]]
    else:
        subject = _report(functions, PARTS[language])
        faulty, tested = [_chained(functions, {name: faults[name]}) for name in faults], [subject]
        functions = [*functions, subject]
    exposing = [subject.exposing(run) for run in faulty]
    # One input shows a fault in the visible tests, and others must be left to show it in the hidden ones.
    if min(map(len, exposing)) < 4:
        return task(rng, level, language)
    visible = {function.name: rng.sample(function.inputs[2:8], 2) for function in tested}
    visible[subject.name] += [inputs[1] for inputs in exposing if inputs[1] not in visible[subject.name]]
    bodies = {function.name: function.bodies[faults[function.name]] for function in flawed}
    if is_missing := level == 4 or (level == 2 and rng.random() < 0.5):
        bodies[flawed[0].name] = PARTS[language]["unwritten"]
    request = ["one_fault", "missing" if is_missing else "one_of_three", "deep_fault", "several"][level - 1]
    project, shown = _Project(PARTS[language], rng.choice(_PROJECTS), functions), exposing[0][1]
    files, mended = project.sources(bodies), project.sources({})
    answer = {path: text for path, text in mended.items() if text != files[path]}
    return {
        "request": Template(PARTS["requests"][request]).substitute(
            root=project.text("root"),
            tests=project.text("visible"),
            name=subject.name,
            call=project.call(subject, shown),
            got=json.dumps(faulty[0](shown)),
            wanted=json.dumps(subject.runs[0](shown)),
        ),
        "files": files | {project.text("visible"): project.tests(visible)},
        "hidden": {project.text("hidden"): project.tests({function.name: function.inputs for function in functions})},
        "answer": answer,
        "calls": [{"tool": "write_file", "arguments": {"path": path, "content": answer[path]}} for path in answer],
    }


def draw(rng: Random, module: str, name: str, language: str) -> Function:
    """With inputs that show each of its faults, and either of its numbers being off by one."""
    part, (takes, gives) = PARTS["functions"][module][name], PARTS["modules"][module].values()

    def bodies(language: str, a: int, b: int) -> list[str]:
        pieces = [piece.split("¦") for piece in _FAULT.split(Template(part[language]).substitute(a=a, b=b))]
        faults = [(None, ""), *((piece, wrong) for piece in pieces for wrong in piece[1:])]
        return ["".join(wrong if piece is place else piece[0] for piece in pieces) for place, wrong in faults]

    while True:
        a, b = rng.randint(3, 9), rng.randint(20, 60)
        runs = [_compiled(takes, body) for body in bodies("python", a, b)]
        comment, inputs = Template(part["comment"]).substitute(a=a, b=b), _inputs(rng, takes, part, a, b)
        function = Function(name, module, takes, gives, comment, bodies(language, a, b), runs, inputs)
        near = {bodies("python", a + x, b + y)[0] for x, y in ((-1, 0), (1, 0), (0, -1), (0, 1))}
        slips = [_compiled(takes, body) for body in near - {bodies("python", a, b)[0]}]
        if all(function.exposing(run) for run in [*runs[1:], *slips]):
            return function


def _compiled(takes: str, body: str) -> Callable[[Any], Any]:
    names: dict[str, Callable[[Any], Any]] = {}
    exec(f"def run({takes}):\n{textwrap.indent(body, ' ')}", names)  # This runs only the lines of projects.toml.
    return names["run"]


def _inputs(rng: Random, takes: str, part: dict[str, Any], a: int, b: int) -> list[Any]:
    """All different, and the shortest first."""
    edges = [a - 1, a, a + 1, b - 1, b, b + 1]
    if takes == "amount":
        return sorted({0, 1, *edges, *rng.sample(range(2, 100), 4), *rng.sample(range(100, 4000), 7), 999, 1000})

    def value() -> int:
        return rng.choice([rng.choice(edges), rng.randint(1, 70)])

    def word() -> str:
        name, pieces = rng.choice(SERVICES + PRODUCTS), part.get("pieces", ["{word}", "{Word}", "{word}{n}", "v{m}"])
        return str(rng.choice(pieces).format(word=name, Word=name.title(), n=value(), m=rng.randint(1, 9)))

    sizes = (0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 7, 8, 10, 12)
    if takes == "values":
        return [list(values) for values in dict.fromkeys(tuple(value() for _ in range(size)) for size in sizes)]
    return list(dict.fromkeys(" ".join(word() for _ in range(size)) for size in sizes))


def _chained(functions: list[Function], faults: dict[str, int]) -> Callable[[Any], Any]:
    def run(value: Any) -> Any:
        for function in functions:
            value = function.runs[faults.get(function.name, 0)](value)
        return value

    return run


def _report(functions: list[Function], forms: dict[str, Any]) -> Function:
    first, last = functions[0], functions[-1]
    body = "\n".join(
        Template(forms["last_step" if f is last else "step"]).substitute(
            name=f.name, gives=f.gives, takes=f.takes if f is first else forms["borrow"][f.takes] + f.takes
        )
        for f in functions
    )
    comment = f"Takes the {first.takes} through each step in turn."
    return Function("report", "", first.takes, last.gives, comment, [body], [_chained(functions, {})], first.inputs)


class _Project(NamedTuple):
    forms: dict[str, Any]
    """How its language writes each thing."""
    name: str
    functions: list[Function]

    def text(self, form: str, function: Function | None = None, **values: str) -> str:
        if function:
            kinds = {"type": self.forms["types"][function.takes], "result": self.forms["results"][function.gives]}
            values = function._asdict() | kinds | values
        return Template(self.forms[form]).substitute(values, project=self.name)

    def call(self, function: Function, given: object) -> str:
        return f"{function.name}({self.forms['borrow'][function.takes]}{json.dumps(given)})"

    def sources(self, bodies: dict[str, str]) -> dict[str, str]:
        """A function that `bodies` does not name has its right body."""
        inner = [function for function in self.functions if function.module]
        head = [*dict.fromkeys(self.text("declare", f) for f in inner), *(self.text("use", f) for f in inner)]
        parts = {self.text("root"): ["".join(head)] if inner else []}
        for function in self.functions:
            body = textwrap.indent(bodies.get(function.name, function.bodies[0]), "    ")
            path = self.text("module" if function.module else "root", function)
            parts.setdefault(path, []).append(self.text("function", function, body=body))
        others = self.forms.get("others", {})
        files = {path: Template(text).substitute(project=self.name) for path, text in others.items()}
        return files | {path: self.forms["between"].join(texts) for path, texts in parts.items()}

    def tests(self, inputs: dict[str, list[Any]]) -> str:
        tested = [function for function in self.functions if function.name in inputs]
        tests = []
        for f in tested:
            cases = (
                self.text("case", f, call=self.call(f, x), wanted=json.dumps(f.runs[0](x))) for x in inputs[f.name]
            )
            tests.append(self.text("test", f, cases="".join(cases)))
        uses = "".join(self.text("test_use" if f.module else "test_use_root", f) for f in tested)
        return self.text("tests", uses=uses, tests="\n".join(tests))
