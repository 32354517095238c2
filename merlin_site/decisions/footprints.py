"""How much of the card a model takes in a role."""

from collections.abc import Iterator, Mapping
from functools import cache
from itertools import takewhile

from msgspec import Struct

from merlin_site.config.settings import OLLAMA_TYPES, Config, Provider
from merlin_site.results.records import Model, ResultHead
from merlin_site.scores.answers import AnswerLog
from merlin_site.scores.pooling import Pool
from merlin_site.scores.setups import is_hosted, reconfigured
from merlin_site.system.hosts import is_private
from merlin_site.text import units

_LOADED_PER_FILE = 1.25
"""A loaded model also holds its context, so one that was never seen loaded counts as more than its file."""


class Footprint(Struct, frozen=True):
    size: int | None
    """In bytes. It is 0 for a hosted model, and None if nothing says."""
    estimated: bool = False

    @property
    def text(self) -> str:
        if self.size == 0:
            return "hosted"
        return f"~{units.size(self.size)}" if self.estimated and self.size else units.size(self.size)


class Footprints:
    """`log` has the rows of trials too. The `pools` carry what `merlin speed` measured."""

    def __init__(self, log: AnswerLog, config: Config, pools: Mapping[str, Pool]) -> None:
        self._log, self._config, self._pools = log, config, pools
        self.of = cache(self._weigh)

    def loaded_as(self, name: str) -> tuple[str | None, ...]:
        """Providers that ask one Ollama for one model share it, whatever their prompts."""
        provider = self._provider(name)
        return (provider.type, provider.base_url, provider.model) if provider.type in OLLAMA_TYPES else (name,)

    def card(self, name: str) -> int | None:
        """The VRAM of the machine on which the model last ran."""
        newest = next(self._results(name), None)
        return newest.machine.vram_bytes if newest and not newest.machine.hosted else None

    def _provider(self, name: str) -> Provider:
        return self._config.providers.get(name) or self._config.ollama_provider(name)

    def _results(self, name: str) -> Iterator[ResultHead]:
        """Newest first, back to when the provider named another model."""
        entries = (entry for entry in reversed(self._log.entries) if (entry.provider, entry.kind) == (name, "result"))
        results = (seen.result for entry in entries for seen in self._log.archive.observations([entry])[:1])
        configured = self._config.providers.get(name)
        return takewhile(lambda result: not configured or result.model.requested == configured.model, results)

    def _weigh(self, name: str, role: str) -> Footprint:
        context = self._config.roster[role].context_tokens
        provider, newest = self._provider(name), next(self._results(name), None)
        if is_hosted(newest) if newest else _looks_hosted(provider):
            return Footprint(0)
        file = (newest and newest.model.size_bytes) or (provider.size_gb or 0) * 1e9
        guess = round(file * _LOADED_PER_FILE)
        alike = takewhile(lambda result: newest and result.model.is_like(newest.model), self._results(name))
        loaded = next((result for result in alike if result.model.loaded_bytes), None)
        if loaded is None:
            return Footprint(guess or None, estimated=True)
        weights = self._weights(name, loaded.model) if context else {}
        size = max([loaded.model.loaded_bytes or 0, *(w or 0 for at, w in weights.items() if at <= (context or 0))])
        is_outdated = name in self._config.providers and bool(reconfigured(loaded.settings, provider))
        needs_more = context is not None and context not in weights and context > (loaded.settings.context_tokens or 0)
        return Footprint(max(size, guess), estimated=True) if is_outdated or needs_more else Footprint(size)

    def _weights(self, name: str, model: Model) -> dict[int, int | None]:
        """By size of context, the newest that a trial or `merlin speed` measured."""
        models = [model, *(plan.providers[name].model for plan in self._log.trial_plans if name in plan.providers)]
        models += [self._pools[name].newest.model] if name in self._pools else []
        return {at: weight for other in models if other.digest == model.digest for at, weight in other.bytes_at}


def _looks_hosted(provider: Provider) -> bool:
    """For a provider that has never answered."""
    return not is_private(provider.base_url) if provider.base_url else provider.type in ("openai", "anthropic")
