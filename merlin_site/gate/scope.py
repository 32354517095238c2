"""Which providers the gate evaluates, and on which tests."""

from collections.abc import Iterable, Mapping

from merlin_site.config.settings import Config, Gate, split_names
from merlin_site.decisions.history import History
from merlin_site.errors import refuse_unknown
from merlin_site.gate.evidence import Finder
from merlin_site.gate.inputs import PROVIDERS, Inputs, setting
from merlin_site.gate.slos import enabled
from merlin_site.gate.usable_rows import Case, Tests
from merlin_site.results.archive import Archive
from merlin_site.suites.catalog import load_suites, suite_paths
from merlin_site.suites.records import Suite


def gate_suite_names(config: Config) -> list[str]:
    """The suites that the gate reads. Those with budgets are found by a text search, so the rest are not parsed."""
    gate, paths = config.gate, suite_paths(config)
    names = list(judged_suites(gate))
    if needs_budgeted(gate):
        names += [name for name, path in paths.items() if b"expected_tool_calls" in path.read_bytes()]
    return [name for name in dict.fromkeys(names) if name in paths]


def load_gate_suites(config: Config) -> dict[str, Suite]:
    return load_suites(config, gate_suite_names(config))


def judged_suites(gate: Gate) -> dict[str, str]:
    """The suites that must be run whole, each with the key that names it."""
    wanted = {slo.tests for slo in enabled(gate) if slo.limit(gate)}  # A floor of 0 asks for no tests.
    suites: dict[str, str] = {}
    if wanted & {"latency_suites", "all"}:
        suites |= dict.fromkeys(gate.latency_suites, "latency_suites")
    if "cost_suites" in wanted:
        suites |= dict.fromkeys(gate.cost_suites, "cost_suites")
    return suites


def needs_budgeted(gate: Gate) -> bool:
    return any(slo.tests == "budgeted" for slo in enabled(gate))


def open_case(config: Config, suites: Mapping[str, Suite], archive: Archive, inputs: Inputs) -> Case:
    """`suites` holds at least those that `load_gate_suites` gives."""
    # Regression compares every suite that has results, and goes by the tests that it holds today.
    answered = {entry.suite for entry in archive.entries if config.gate.regression} & suite_paths(config).keys()
    others = load_suites(config, sorted(answered - suites.keys()))
    finder = Finder(History(config, archive, {**suites, **others}, now=inputs.now))
    providers = evaluated_providers(config, finder, inputs)
    return Case(config=config, suites=suites, finder=finder, inputs=inputs, providers=providers)


def evaluated_providers(config: Config, finder: Finder, inputs: Inputs) -> tuple[str, ...]:
    required = inputs.required_providers or config.gate.required_providers
    return tuple(dict.fromkeys(required or finder.providers(config.providers)))


def whole(suites: Mapping[str, Suite], names: Iterable[str]) -> Tests:
    return {name: suites[name].tests for name in names if name in suites}


def budgeted(gate: Gate, suites: Mapping[str, Suite]) -> tuple[Tests, Tests]:
    """The tests that carry a budget: those that every provider needs, and those that count once it has run them.

    The required ones are those in the latency and cost suites. If those suites have none, they are the ones in
    the default suites, and if these have none either, every test with a budget is required.
    """
    found = {name: tuple(t for t in suite.tests if t.expected_tool_calls is not None) for name, suite in suites.items()}
    names = [name for name in sorted(found) if found[name]]
    own = [name for name in names if name in (*gate.latency_suites, *gate.cost_suites)]
    required = own or [name for name in names if suites[name].default] or names
    return {name: found[name] for name in required}, {name: found[name] for name in names if name not in required}


def tool_tests(case: Case, provider: str) -> Tests:
    required, optional = budgeted(case.config.gate, case.suites)
    for suite, tests in optional.items():
        answers, unreadable = case.finder.suite(provider, suite, [test.name for test in tests])
        if ran := tuple(test for test in tests if test.name in answers or unreadable):
            required[suite] = ran
    return required


def needed_tests(case: Case, provider: str) -> Tests:
    tools = tool_tests(case, provider) if needs_budgeted(case.config.gate) else {}
    judged = whole(case.suites, judged_suites(case.config.gate))
    return judged | {suite: tests for suite, tests in tools.items() if suite not in judged}


def needed_work(config: Config, suites: Mapping[str, Suite], archive: Archive) -> dict[str, dict[str, tuple[str, ...]]]:
    """The names of the tests that the gate needs, by provider and suite."""
    for suite, key in judged_suites(config.gate).items():
        refuse_unknown("suite", [suite], suite_paths(config), f"[merlin.gate] {key}: ")
    case = open_case(config, suites, archive, Inputs(required_providers=split_names([setting(PROVIDERS)])))
    work = {}
    for provider in _providers_to_run(case):
        needed = needed_tests(case, provider)
        # A regression clears only when its suites are answered again, and they need not be the gate's own.
        if config.gate.regression == "fail" and (found := case.finder.history.regression(provider)):
            needed |= whole(suites, [suite for suite, _ in found.worse])
        if needed:
            work[provider] = {suite: tuple(test.name for test in tests) for suite, tests in needed.items()}
    return work


def _providers_to_run(case: Case) -> Iterable[str]:
    configured = case.config.providers
    if case.inputs.required_providers or case.config.gate.required_providers:
        place = PROVIDERS if case.inputs.required_providers else "[merlin.gate] required_providers"
        refuse_unknown("provider", case.providers, configured, f"{place}: ")
        return case.providers
    defaults = [name for name, provider in configured.items() if provider.default]
    return [name for name in configured if name in case.providers] or defaults
