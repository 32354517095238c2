"""Installs a program from conda-forge into the user's cache folder."""

import asyncio
import shutil
from pathlib import Path

from filelock import FileLock

from merlin_site.errors import RunError
from merlin_site.system.files import cache_dir, slug
from merlin_site.text.terminal import note


def is_installed(spec: str) -> bool:
    return (_prefix(spec) / ".installed").exists()


def _prefix(spec: str) -> Path:
    return (cache_dir() / "programs" / slug(spec)).resolve()  # A package records its prefix, which must last.


def install(spec: str, program: str) -> Path:
    """The path of `program`, from the package that the match `spec` names. Downloads it only once."""
    prefix = _prefix(spec)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not is_installed(spec):
            note(f"Installing {program} from conda-forge (once)...")
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                asyncio.run(_install(spec, prefix))
            except Exception as error:  # rattler's errors share no base class.
                fix = f"check the network, and that {prefix.parent} has room"
                raise RunError(f"cannot install {program} from conda-forge ({error}); {fix}") from error
            (prefix / ".installed").touch()
    return prefix / "bin" / program


async def _install(spec: str, prefix: Path) -> None:
    import rattler

    cache = cache_dir() / "conda"
    gateway = rattler.Gateway(cache_dir=cache / "repodata")
    records = await rattler.solve(
        ["conda-forge"], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=cache / "packages", show_progress=False)
