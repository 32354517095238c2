"""The options that `bench` and `plan` share, and what they select."""

import functools
from collections.abc import Callable
from typing import Any

import click

from merlin_site.cli.options import names_option, resume_option
from merlin_site.runner.selection import Selectors

_OPTIONS = [
    names_option("--suite", "suites", help="Only these suites. Default: all that run by default."),
    names_option("-p", "--provider", "providers", help="Only these providers. Default: all that run by default."),
    names_option("--test", "tests", help="Only these tests, as NAME or SUITE/NAME."),
    click.option("--campaign", metavar="NAME", help="A campaign's providers and suites, with its blog posts."),
    names_option("--model", "models", metavar="TAG", help="Ollama models, which need no configuration."),
    click.option("--installed", is_flag=True, help="Every chat model that Ollama holds."),
    click.option("--gate", is_flag=True, help="Just the evidence that the gate needs."),
    click.option("--stale", is_flag=True, help="Only what today's model has not answered in today's wording."),
    click.option("--repeat", type=click.IntRange(1, 1000), default=1, metavar="N", help="Passes over the tests."),
    click.option("--pull", is_flag=True, help="Fetch the Ollama models that are missing."),
    resume_option("a run"),
]


def selector_options(function: Callable[..., None]) -> Callable[..., None]:
    """Passes `selectors`, `pull` and `resume`."""

    @functools.wraps(function)
    def with_selectors(*arguments: Any, **options: Any) -> None:
        selectors = Selectors(**{name: options.pop(name) for name in Selectors.__struct_fields__})
        narrowing = Selectors(suites=selectors.suites, providers=selectors.providers, tests=selectors.tests)
        if options["resume"] is not None and selectors != narrowing:
            raise click.UsageError("--resume follows the run's plan; only --provider, --suite and --test narrow it")
        function(*arguments, selectors=selectors, **options)

    decorated: Callable[..., None] = with_selectors
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
