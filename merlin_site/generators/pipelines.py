"""Functions that are composed of steps, each with its words, its code and a plausible slip in that code."""

import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import Any, NamedTuple

from merlin_site.generators.material import PRODUCTS, SERVICES, numbered


class Step(NamedTuple):
    words: str
    code: str
    slip: str
    subtle: bool = False
    """Small models seldom get such a step right, so the shortest functions have none."""


class Pipeline(NamedTuple):
    name: str
    takes: str
    steps: list[Step]
    inputs: list[list[Any]]
    """Between them, these show every step's slip, any step that is left out, and any number that is off by one."""

    @property
    def specification(self) -> str:
        opening = f"`{self.name}(items)` takes {self.takes}, which may be empty, and does these steps in order:"
        return f"{opening}\n{numbered(step.words for step in self.steps)}"

    def source(self, slips: Sequence[Step] = ()) -> str:
        lines = [line for step in self.steps for line in (step.slip if step in slips else step.code).split("\n")]
        return "\n    ".join([f"def {self.name}(items):", *lines])

    def outputs(self, slips: Sequence[Step] = ()) -> list[Any]:
        names: dict[str, Any] = {}
        exec(self.source(slips), names)  # This runs only the lines that are written in this file.
        return [names[self.name](list(items)) for items in self.inputs]

    @property
    def tests(self) -> str:
        return (
            f"for items, wanted in {list(zip(self.inputs, self.outputs(), strict=True))!r}:\n"
            f"    got = {self.name}(list(items))\n"
            f"    assert got == wanted, f'{self.name}({{items}}) gave {{got!r}}, not {{wanted!r}}'\n"
        )


def compose(rng: Random, length: int) -> Pipeline:
    """A function of `length` steps, the last of which returns."""
    while True:
        name, takes, middles, endings, item = rng.choice([_readings, _tags])(rng)
        steps = [*rng.sample([*middles, *_list_steps(rng)], length - 1), rng.choice(endings)]
        if length == 2 and any(step.subtle for step in steps):
            continue
        inputs = [[item() for _ in range(size)] for size in (0, 1, 2, 3, 5, 6, 8, 9, 11, 12, 14, 16, 18, 20)]
        pipeline = Pipeline(name, takes, steps, inputs)
        outputs = pipeline.outputs()
        if len({repr(output) for output in outputs}) > 4 and all(p.outputs() != outputs for p in _astray(pipeline)):
            return pipeline


def _astray(pipeline: Pipeline) -> Iterator[Pipeline]:
    for step in pipeline.steps:
        codes = [step.slip, "return items" if step is pipeline.steps[-1] else "pass"]
        for number in re.findall(r"-?\d+", step.words)[:1]:
            codes += [step.code.replace(number, str(int(number) + shift), 1) for shift in (-1, 1)]
        for code in codes:
            yield pipeline._replace(steps=[s._replace(code=code) if s is step else s for s in pipeline.steps])


_Domain = tuple[str, str, list[Step], list[Step], Callable[[], Any]]
"""A function's name, what it takes, the steps that keep a list, those that return, and a maker of items."""


def _each(words: str, expression: str, slip: str) -> Step:
    return Step(words, f"items = [{expression} for x in items]", f"items = [{slip} for x in items]")


def _keep(words: str, condition: str, slip: str) -> Step:
    return Step(words, f"items = [x for x in items if {condition}]", f"items = [x for x in items if {slip}]")


def _list_steps(rng: Random) -> list[Step]:
    few, many = rng.randint(2, 3), rng.randint(5, 8)
    return [
        Step(f"Drop the first {few} items.", f"items = items[{few}:]", f"items = items[{few - 1}:]"),
        Step(f"Keep only the last {many} items.", f"items = items[-{many}:]", f"items = items[:{many}]"),
        Step(
            "Remove repeats, keeping the first of each in its place.",
            "items = list(dict.fromkeys(items))",
            "items = [x for x in items if items.count(x) == 1]",
            subtle=True,
        ),
        Step(
            "Collapse each run of equal neighbours into one item.",
            "items = [x for i, x in enumerate(items) if i == 0 or x != items[i - 1]]",
            "items = [x for i, x in enumerate(items) if x != items[i - 1]]",
            subtle=True,
        ),
    ]


def _readings(rng: Random) -> _Domain:
    low, cap, divisor, offset = rng.randint(-4, 3), rng.randint(9, 15), rng.randint(3, 5), rng.randint(2, 9)
    middles = [
        _keep(f"Drop the items below {low}.", f"x >= {low}", f"x > {low}"),
        _keep(f"Drop the multiples of {divisor}.", f"x % {divisor} != 0", f"x // {divisor} != 0"),
        _each(f"Replace any item above {cap} by {cap}.", f"min(x, {cap})", f"max(x, {cap})"),
        _each(f"Add {offset} to each odd item.", f"x + {offset} if x % 2 else x", f"x if x % 2 else x + {offset}"),
        _each("Halve each item, rounding down.", "x // 2", "int(x / 2)"),
        Step(
            "Replace the list by the differences between neighbours, each the later item minus the earlier.",
            "items = [b - a for a, b in zip(items, items[1:])]",
            "items = [a - b for a, b in zip(items, items[1:])]",
            subtle=True,
        ),
        Step(
            "Replace each item by the sum of the items up to and including it.",
            "items = [sum(items[: i + 1]) for i in range(len(items))]",
            "items = [sum(items[:i]) for i in range(len(items))]",
            subtle=True,
        ),
    ]
    endings = [
        Step("Return the sum of the items.", "return sum(items)", "return sum(set(items))"),
        Step(
            "Return the list, sorted from largest to smallest.",
            "return sorted(items, reverse=True)",
            "return items[::-1]",
        ),
        Step(
            "Return the largest item, or None if there is none.",
            "return max(items, default=None)",
            "return max(items, default=0)",
        ),
        Step(
            "Return the second largest distinct value, or None if there is none.",
            "values = sorted(set(items))\nreturn values[-2] if len(values) > 1 else None",
            "values = sorted(items)\nreturn values[-2] if len(values) > 1 else None",
            subtle=True,
        ),
    ]
    name = rng.choice(["clean_readings", "digest_samples", "adjust_scores"])
    return name, "a list of integers", middles, endings, lambda: rng.randint(-6, 20)


def _tags(rng: Random) -> _Domain:
    shortest, longest, mark = rng.randint(5, 6), rng.randint(5, 7), rng.choice("#@_")
    middles = [
        _each("Strip the spaces from both ends of each item.", "x.strip()", "x.lstrip()"),
        _each("Put each item in lower case.", "x.lower()", "x.capitalize()"),
        _each(f"Cut each item to its first {longest} characters.", f"x[:{longest}]", f"x[:{longest - 1}]"),
        _each(
            f'Remove one "{mark}" from the start of each item that starts with it.',
            f'x.removeprefix("{mark}")',
            f'x.lstrip("{mark}")',
        ),
        _keep(f"Drop the items shorter than {shortest} characters.", f"len(x) >= {shortest}", f"len(x) > {shortest}"),
        _keep("Drop the items that contain a digit.", "not any(c.isdigit() for c in x)", "not x.isdigit()"),
    ]
    endings = [
        Step('Return the items joined by "/".', 'return "/".join(items)', 'return "/".join(items) + "/"'),
        Step("Return the total number of characters.", "return sum(len(x) for x in items)", "return len(items)"),
        Step(
            "Return a dict from each item to the number of times that it occurs.",
            "return {x: items.count(x) for x in items}",
            "return {x: items.index(x) + 1 for x in items}",
        ),
        Step(
            "Return the longest item (the last one if several tie), or None if there is none.",
            "return max(reversed(items), key=len, default=None)",
            "return max(items, key=len, default=None)",
            subtle=True,
        ),
    ]
    words = rng.sample([*SERVICES, *PRODUCTS], 5)
    forms = ["{}", "{}", "{}", " {} ", "{}2", mark + "{}", mark + mark + "{}"]

    def item() -> str:
        word = rng.choice(words)
        return rng.choice(forms).format(rng.choice([word, word, word.title()]))

    return rng.choice(["tidy_tags", "merge_labels", "index_names"]), "a list of strings", middles, endings, item
