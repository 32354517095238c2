"""A provider's `label`, which the site shows in place of its name everywhere but in a command."""

import re
from collections.abc import Iterable

from merlin_site.config.settings import Config
from merlin_site.decisions.comparison_wording import listed

_PLAIN_WORDS = {"a", "best", "better", "challenger", "cheaper", "first", "model", "new", "other", "test", "trial"}
"""Verdicts use these words themselves, so a provider with such a name keeps it in a sentence."""


class Labels:
    def __init__(self, config: Config) -> None:
        self._labels = {name: provider.label or name for name, provider in config.providers.items()}
        suites = (suite for role in config.roster.values() for suite in role.suites)
        names = sorted(self._labels.keys() - {*_PLAIN_WORDS, *config.roster, *suites}, key=len, reverse=True)
        self._names = re.compile(rf"(?<![\w.:/-])({'|'.join(map(re.escape, names))})(?![\w/-]|[.:]\w)")

    def of(self, provider: str) -> str:
        return self._labels.get(provider, provider)

    def listed(self, providers: Iterable[str]) -> str:
        return listed([self.of(provider) for provider in providers])

    def within(self, sentence: str) -> str:
        """One of merlin's own sentences, with labels for names. A command at its end is left as it must be typed."""
        words, merlin, command = sentence.partition(" merlin ")
        return self._names.sub(lambda found: self.of(found[0]), words) + merlin + command
