"""Where this installation of merlin came from, as a requirement that pip can install again."""

from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import msgspec
from msgspec import Struct

from merlin_site import __version__
from merlin_site.system.git import Git

NAME = "merlin-site"


class _Vcs(Struct):
    vcs: str
    commit_id: str


class _DirectUrl(Struct):
    """What an installer records about a package that did not come from an index (PEP 610)."""

    url: str
    vcs_info: _Vcs | None = None
    subdirectory: str = ""


def installed_from() -> str:
    try:
        return requirement(metadata.distribution(NAME).read_text("direct_url.json"))
    except metadata.PackageNotFoundError:
        return requirement(None)


def requirement(direct_url: str | None) -> str:
    if direct_url is None:
        return f"{NAME}=={__version__}"
    origin = msgspec.json.decode(direct_url, type=_DirectUrl)
    url = _without_credentials(origin.url)
    if origin.vcs_info:
        url = f"{origin.vcs_info.vcs}+{url}@{origin.vcs_info.commit_id}"
    elif url.startswith("file:"):
        url = _upstream(Path(url2pathname(urlsplit(url).path))) or url
    url += f"#subdirectory={origin.subdirectory}" if origin.subdirectory else ""
    # The pip that comes with Python 3.11 takes a local git URL only without a name before it.
    return url if url.startswith("git+file:") else f"{NAME} @ {url}"


def _upstream(folder: Path) -> str | None:
    """A checkout exists on one machine only, so name its origin, at the last commit that the two share."""
    if not (folder / ".git").exists():
        return None
    git = Git(folder)
    url = git.ask("config", "remote.origin.url")
    commit = git.ask("merge-base", "HEAD", "@{upstream}") or git.ask("merge-base", "HEAD", "origin/HEAD")
    if not (url and commit):
        return None
    if "://" not in url:
        host, colon, path = url.partition(":")
        url = f"ssh://{host}/{path.lstrip('/')}" if colon and "/" not in host else (folder / url).resolve().as_uri()
    # A hosted runner has no SSH key, and GitHub serves every repository over HTTPS too.
    return f"git+{_without_credentials(url).replace('ssh://git@github.com/', 'https://github.com/')}@{commit}"


def _without_credentials(url: str) -> str:
    """A token can stand as the user, the password or the query. Over SSH the user is only an account's name."""
    parts = urlsplit(url)
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"
