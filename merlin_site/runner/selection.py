"""Turns the selectors of `bench` and `plan` into providers, and the tests for each."""

from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from merlin_site.config.settings import FILE, Campaign, Config, Provider
from merlin_site.errors import UserError, refuse_unknown, suggest
from merlin_site.grading.judge_cases import refuse_unusable_judges
from merlin_site.results.archive import Archive
from merlin_site.suites.catalog import load_suites
from merlin_site.suites.git_workspaces import workspace_fault
from merlin_site.suites.records import Suite
from merlin_site.system.files import shown
from merlin_site.text.terminal import note

Work = dict[str, tuple[str, ...]]
"""The names of tests, by suite."""


class Selectors(Struct, frozen=True, kw_only=True):
    suites: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    campaign: str | None = None
    models: tuple[str, ...] = ()
    installed: bool = False
    gate: bool = False
    stale: bool = False
    repeat: int = 1

    def wants_test(self, suite: str, test: str) -> bool:
        return not self.tests or test in self.tests or f"{suite}/{test}" in self.tests

    def wants(self, provider: str, suite: str, test: str) -> bool:
        """Whether an item of a resumed run is selected."""
        if self.providers and provider not in self.providers:
            return False
        return (not self.suites or suite in self.suites) and self.wants_test(suite, test)


class Selection(Struct, frozen=True, kw_only=True):
    providers: dict[str, Provider]
    """In running order."""
    suites: dict[str, Suite]
    work: dict[str, Work]
    always: dict[str, Work]
    """The part of the work that is asked even if it is not stale."""


def selection_for(config: Config, selectors: Selectors) -> Selection:
    """Beside `--gate` alone, the other selectors narrow the work that the gate needs."""
    gate_work: Mapping[str, Work] = {}
    if selectors.gate:
        if selectors.campaign:
            raise UserError("--gate and --campaign are separate runs; give one at a time")
        from merlin_site.gate.scope import needed_work

        gate_work = needed_work(config, load_suites(config), Archive(config.results_dir))
    campaign = Campaign()
    if selectors.campaign is not None:
        refuse_unknown("campaign", [selectors.campaign], config.campaigns, f"{FILE}: ")
        campaign = config.campaigns[selectors.campaign]
    named = _named_providers(config, selectors)
    always = {
        name: {suite: tests for suite, tests in work.items() if not selectors.suites or suite in selectors.suites}
        for name, work in gate_work.items()
        if not named or name in named
    }
    providers: dict[str, Provider] = {}
    if selectors.stale or not selectors.gate:
        providers = named or configured(config, campaign.providers or _by_default(config))
    suite_names = {name: selectors.suites or campaign.suites or p.suites for name, p in providers.items()}
    needed = [*selectors.suites, *(s for names in (*suite_names.values(), *always.values()) for s in names or ())]
    suites = runnable_suites(config, needed, with_defaults=None in suite_names.values())
    work = {
        name: {suite: tuple(test.name for test in suites[suite].tests) for suite in _or_defaults(names, suites)}
        for name, names in suite_names.items()
    }
    work |= {name: part | work.get(name, {}) for name, part in always.items()}
    if not work:
        raise UserError(_nothing_selected(config, selectors))
    check_tests(selectors, work.values())
    return Selection(
        providers=providers | configured(config, [name for name in always if name not in providers]),
        suites=suites,
        work={name: narrowed for name, whole in work.items() if (narrowed := _narrow(whole, selectors))},
        always=always,
    )


def chosen_providers(config: Config, selectors: Selectors) -> dict[str, Provider]:
    """For a command that asks no suites."""
    if providers := _named_providers(config, selectors) or configured(config, _by_default(config)):
        return providers
    raise UserError(_nothing_selected(config, selectors))


def _by_default(config: Config) -> list[str]:
    return [name for name, provider in config.providers.items() if provider.default]


def configured(config: Config, names: Iterable[str]) -> dict[str, Provider]:
    names = config.expanded(names)
    for name in names:
        if name not in config.providers:
            fix = suggest(name, config.providers)
            raise UserError(f'{FILE}: unknown provider "{name}"; {fix} (--model TAG runs any Ollama model)')
    return {name: config.providers[name] for name in names}


def runnable_suites(
    config: Config, names: Iterable[str], *, with_defaults: bool = False, further: Collection[str] = ()
) -> dict[str, Suite]:
    """With their datasets downloaded and their generators run. `further` names generated tests beyond a `count`."""
    names = list(dict.fromkeys(names))
    defaults = {name: suite for name, suite in load_suites(config).items() if suite.default} if with_defaults else {}
    suites = defaults | load_suites(config, [name for name in names if name not in defaults])
    if unfetched := [name for name, suite in suites.items() if not suite.fetched]:
        from merlin_site.suites.download import fetch

        suites |= load_suites(config, unfetched, fetch, further=further)
    refuse_unusable_judges(config, suites.values())
    for suite in suites.values():
        if fault := next(filter(None, map(workspace_fault, suite.tests)), None):
            raise UserError(f"{shown(suite.path)}: {fault}")
    for remark in (remark for suite in suites.values() for remark in suite.remarks):
        note(remark)
    return suites


def check_tests(selectors: Selectors, works: Iterable[Work]) -> None:
    if not selectors.tests:
        return
    pairs = {(suite, test) for work in works for suite, tests in work.items() for test in tests}
    known = sorted({test for _, test in pairs})
    for name in set(selectors.tests) - {*known, *(f"{suite}/{test}" for suite, test in pairs)}:
        fix = suggest(name, known)
        fix = fix if len(fix) < 200 else "check its name, and name its suite with --suite"
        raise UserError(f'--test: no selected suite has a test "{name}"; {fix}')


def _named_providers(config: Config, selectors: Selectors) -> dict[str, Provider]:
    tags = list(selectors.models)
    if selectors.installed:
        from merlin_site.providers.ollama_models import installed_chat_models

        if not (installed := installed_chat_models()):
            raise UserError('--installed: Ollama holds no chat model; fetch one with "ollama pull llama3.2:3b"')
        tags += installed
    sweeps = [tag for tag in tags if config.variants(tag)]
    named = configured(config, [*selectors.providers, *sweeps])
    return named | dict(_for_tag(config, tag) for tag in tags if tag not in sweeps)


def provider_or_tag(config: Config, name: str) -> tuple[str, Provider]:
    """The provider of that name, or else the Ollama model of that tag."""
    if not name or name != name.strip() or "," in name or not name.isprintable():
        raise UserError(f'"{name}" is neither a provider nor an Ollama tag; give one name, such as llama3.2:3b')
    if problem := config.ambiguity(name):
        raise UserError(problem)
    return (name, config.providers[name]) if name in config.providers else _for_tag(config, name)


def _for_tag(config: Config, tag: str) -> tuple[str, Provider]:
    """A model that is already configured keeps its name, settings and history."""
    same = {
        name: provider
        for name, provider in config.providers.items()
        if provider.type == "ollama" and provider.model.removesuffix(":latest") == tag.removesuffix(":latest")
        if name == tag or not (provider.base_url or provider.system or name in config.parents)
    }
    if same:
        name = tag if tag in same else next(iter(same))
        return name, same[name]
    if tag in config.providers:
        raise UserError(f'--model: "{tag}" is the name of another provider in {FILE}; use --provider, or rename it')
    return tag, config.ollama_provider(tag)


def _or_defaults(names: tuple[str, ...] | None, suites: Mapping[str, Suite]) -> Iterable[str]:
    return [name for name, suite in suites.items() if suite.default] if names is None else names


def _narrow(work: Work, selectors: Selectors) -> Work:
    kept = {suite: tuple(t for t in tests if selectors.wants_test(suite, t)) for suite, tests in work.items()}
    return {suite: tests for suite, tests in kept.items() if tests}


def _nothing_selected(config: Config, selectors: Selectors) -> str:
    if selectors.gate and config.providers:
        return "--gate: the gate needs nothing from these providers; see required_providers in [merlin.gate]"
    if config.providers:
        return f"{FILE}: every provider has default = false; name one with --provider"
    return f'no providers; pass --model TAG or --installed, add [merlin.providers.NAME] to {FILE}, or try "merlin demo"'
