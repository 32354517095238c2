"""The commands that advice gives, quoted for a shell."""

import shlex
from collections.abc import Collection, Iterable, Mapping, Sequence

from merlin_site.scores.pooling import Pool


def bench_command(
    providers: Iterable[str], suites: Iterable[str], models: Iterable[str] = (), *, stale: bool = False
) -> str:
    options = {"-p": providers, "--model": models, "--suite": suites}
    words = ["merlin", "bench"]
    for flag, names in options.items():
        if joined := ",".join(names):
            words += [flag, joined]
    return shlex.join([*words, "--stale"] if stale else words)


def adopt_command(role: str, model: str) -> str:
    return shlex.join(["merlin", "roster", "--adopt", role, model])


def trial_command(role: str, model: str) -> str:
    return shlex.join(["merlin", "trial", model, "--role", role])


def command_for(
    providers: Sequence[str],
    suites: Iterable[str],
    pools: Mapping[str, Pool],
    configured: Collection[str] | None,
    *,
    stale: bool = False,
) -> str:
    """A provider outside `configured` that bears its model's name was run with `--model`, and is again."""
    strangers = [name for name in providers if configured is not None and name not in configured and name in pools]
    models = [name for name in strangers if pools[name].newest.model.requested == name]
    return bench_command([name for name in providers if name not in models], suites, models, stale=stale)
