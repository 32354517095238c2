"""Downloads a model's files from Hugging Face."""

from collections.abc import Callable, Iterable
from pathlib import Path

from merlin_site.providers.faults import DiskFullError, UnavailableError, is_disk_full
from merlin_site.system.files import cache_dir
from merlin_site.text.terminal import note


def download(repository: str, into: Path, choose: Callable[[list[str]], Iterable[str]]) -> Path:
    """Fetches those of the repository's files that `choose` gives. Raises UnavailableError."""
    import huggingface_hub

    note(f"Downloading {repository} from Hugging Face (once)...")
    try:
        # snapshot_download lists the files by commit, which a mirror that holds only the main branch may not answer.
        for name in choose(huggingface_hub.list_repo_files(repository)):
            huggingface_hub.hf_hub_download(repository, name, local_dir=into)
    except UnavailableError:
        raise
    except Exception as error:  # The hub's errors come from several libraries.
        reason = str(error).strip().partition("\n")[0]
        fix = "check that model names a Hugging Face repository or a path here, and the network"
        raise failure(f'cannot download "{repository}"', reason, fix) from error
    return into


def failure(what: str, reason: str, fix: str) -> UnavailableError:
    """For work that writes to the cache."""
    if is_disk_full(reason):
        return DiskFullError(f"{what}, because the disk is full; free some space for {cache_dir()}")
    return UnavailableError(f"{what} ({reason}); {fix}")
