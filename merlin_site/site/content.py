"""All that the pages are made from: the archive without its hidden providers, pooled once."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote, urlsplit

import msgspec
from markupsafe import Markup

from merlin_site.config.settings import FILE, Config
from merlin_site.decisions.comparison import loaded_model
from merlin_site.decisions.history import History
from merlin_site.decisions.next_commands import command_for
from merlin_site.decisions.ranking import rank
from merlin_site.decisions.trials import Trial
from merlin_site.errors import UserError
from merlin_site.reports.templating import render
from merlin_site.results.archive import Archive, Observation
from merlin_site.results.plans import SuiteOutline, TestOutline
from merlin_site.results.records import Machine
from merlin_site.scores.figures import Figure, figure
from merlin_site.scores.pooling import Pool, timed_result
from merlin_site.scores.setups import by_file
from merlin_site.site.hiding import check_hidden, check_judges, without_hidden
from merlin_site.site.labels import Labels
from merlin_site.suites.records import Suite


class Content:
    def __init__(self, config: Config, suites: Mapping[str, Suite], whole: Archive) -> None:
        _check_address("url", config.site.url)
        self.repository = _repository(config)
        check_hidden(config, whole)
        self.config, self.suites, self.labels = config, suites, Labels(config)
        self.archive = whole
        """For opening the files that `history` names. It hides nothing."""
        self.history = History(config, whole, suites, hidden=config.site.hide_providers)
        self.observations = self.history.observations()
        check_judges(config, suites.values(), self.observations)
        self.pools = self.history.pools()
        self.groups = rank(self.pools)
        self.providers = [standing.provider for group in self.groups for standing in group.standings]
        """In the scorecard's order."""
        self.loaded = {name: loaded_model(pool) for name, pool in self.pools.items()}
        """Where each provider's model last sat in memory."""
        self.outlines = _outlines(self.history.outlines, self.pools)
        self.descriptions = {suite: {t.name: t.description for t in of.tests} for suite, of in self.outlines.items()}
        self.figures: dict[str, dict[str, Figure]] = {}
        """By suite, in the order of `outlines`, and then by provider: only what was run."""
        for suite in self.outlines:
            if ran := {name: figure(pool, [suite]) for name, pool in self.pools.items() if suite in pool.expected}:
                self.figures[suite] = ran
        self.trials: dict[str, list[Trial]] = {}
        """By run."""
        self.tried: dict[str, list[Trial]] = {}
        """By each model that has been a challenger or an opponent, newest first."""
        trials = self.history.trials()
        for trial in trials:
            self.trials.setdefault(trial.run, []).append(trial)
        for trial in reversed(trials):
            for name in (trial.challenger, trial.against):
                self.tried.setdefault(name, []).append(trial)

    @cached_property
    def rows(self) -> dict[str, list[Observation]]:
        """By run, with those of trials."""
        found = defaultdict(list, {run: self.history.with_trials().run(run) for run in self.trials})
        for rows in by_file(self.observations):
            found[rows[0].result.run] += rows
        return found

    def render(self, template: str, /, **values: object) -> str:
        return render(template, site=self, labels=self.labels, **values)

    def chart(self, name: str, draw: Callable[..., Markup | None], *data: object) -> Markup:
        """`draw(*data)`, which is kept in the index under `name` until the data changes."""
        basis = msgspec.json.encode([data, version("vl-convert-python")])
        drawn = self.archive.remembered(f"chart of {name!a}", [], basis, lambda: (draw(*data) or "").encode())
        return Markup(drawn.decode())

    def public(self, sentence: str) -> str:
        return without_hidden(sentence, self.config)

    def machine(self, provider: str) -> Machine:
        """The one that its timings come from."""
        pool = self.pools[provider]
        return (timed_result(pool.tests.values()) or pool.newest).machine

    def label(self, provider: str) -> str:
        return self.labels.of(provider)

    def command(self, provider: str, suites: Iterable[str] = ()) -> str:
        """What runs `provider` again."""
        return command_for([provider], suites, self.pools, self.config.providers)

    def obstacle(self, provider: str | None, suite: str | None = None, test: str | None = None) -> str:
        """Why no command could ask this again today, or nothing if one can."""
        if provider:
            configured, model = self.config.providers.get(provider), self.pools[provider].newest.model.requested
            if not configured and model != provider:
                return f"{FILE} no longer has a provider named {provider}."
            if configured and configured.model != model:
                return f"{provider} now stands for another model."
        if suite and suite not in self.suites:
            return f"No file holds the suite {suite} any longer."
        if suite and test and test not in self.descriptions[suite]:
            return f"The suite {suite} no longer has this test."
        return ""

    def in_git(self, path: str) -> str | None:
        """The address of a file or folder of the archive, if the repository's is known."""
        folder = Path(os.path.normpath(self.config.results_dir))
        if not self.repository or not folder.is_relative_to(self.config.root):
            return None
        return f"{self.repository}/tree/HEAD/{quote((folder.relative_to(self.config.root) / path).as_posix())}"


def _outlines(known: dict[str, SuiteOutline], pools: Mapping[str, Pool]) -> dict[str, SuiteOutline]:
    """Of every suite, run or not: hard suites first, then by name."""
    every = {suite: _as_run(suite, pools) for pool in pools.values() for suite in pool.expected.keys() - known} | known
    return dict(sorted(every.items(), key=lambda named: (not named[1].hard, named[0])))


def _as_run(suite: str, pools: Mapping[str, Pool]) -> SuiteOutline:
    """A suite that only its results remember."""
    rows = [test.observations[-1].row for pool in pools.values() for key, test in pool.tests.items() if key[0] == suite]
    tests = {row.name: TestOutline(name=row.name, points=row.points, ask_hash="", hash=row.hash) for row in rows}
    return SuiteOutline(tests=tuple(tests.values()))


def _repository(config: Config) -> str:
    """As configured, else the one whose workflow this is."""
    _check_address("repo_url", config.site.repo_url)
    parts = [os.environ.get(name, "") for name in ("GITHUB_SERVER_URL", "GITHUB_REPOSITORY")]
    address = config.site.repo_url or ("/".join(parts) if all(parts) else "")
    return address.rstrip("/").removesuffix(".git")


def _check_address(key: str, address: str) -> None:
    try:
        parts = urlsplit(address)
        plain = address.isprintable() and not set(address) & set(" \"'<>@?#\\")
        valid = plain and parts.scheme in ("http", "https") and bool(parts.hostname)
    except ValueError:
        valid = False
    if address and not valid:
        raise UserError(f'{FILE}: [merlin.site]: "{key}" must look like "https://host/path", with no password in it')
