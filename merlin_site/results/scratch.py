"""A project's second archive, for experiments. It lies in the cache folder, where no figure, gate or site reads it."""

from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.system.files import cache_dir, path_id


def with_scratch_archive(config: Config) -> Config:
    """A `baseline` names a run of the real archive, so it is dropped."""
    folder = cache_dir() / "scratch" / path_id(config.root)
    providers = {name: replace(provider, baseline=None) for name, provider in config.providers.items()}
    return replace(config, bench=replace(config.bench, results_dir=str(folder)), providers=providers)
