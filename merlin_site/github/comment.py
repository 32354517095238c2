"""Keeps the gate's report in one comment on a pull request."""

import itertools
from pathlib import Path

import httpx
import msgspec
from msgspec import Struct

from merlin_site.github.gate_summary import shortened
from merlin_site.text.terminal import note

MARKER = "<!-- merlin performance-gate -->"
AUTHOR = "github-actions[bot]"
MAX_BYTES = 60_000
"""GitHub allows 65,536 characters."""
_PAGE = 100


class _User(Struct):
    login: str


class _Comment(Struct):
    id: int
    body: str = ""
    user: _User | None = None


def keep_comment(report: Path, api_url: str, repository: str, number: int, token: str) -> None:
    """The step summary holds the report too, so a token that may not comment, such as a fork's, is no fault."""
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
    body = {"body": f"{MARKER}\n\n{_text(report)}"}
    try:
        with httpx.Client(base_url=f"{api_url}/repos/{repository}/issues", headers=headers, timeout=30) as github:
            if ours := _find(github, number):
                github.patch(f"comments/{ours.id}", json=body).raise_for_status()
            else:
                github.post(f"{number}/comments", json=body).raise_for_status()
    except (httpx.HTTPError, msgspec.DecodeError) as error:
        why = f"HTTP {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else type(error).__name__
        note(f"The comment was not written ({why}); the report is in the job's summary.")


def _text(report: Path) -> str:
    if not report.exists():
        return "The performance gate could not be evaluated. The job's log says why."
    return shortened(report.read_bytes(), MAX_BYTES, "The job's summary has the rest.").decode()


def _find(github: httpx.Client, number: int) -> _Comment | None:
    for page in itertools.count(1):
        response = github.get(f"{number}/comments", params={"per_page": _PAGE, "page": page}).raise_for_status()
        comments = msgspec.json.decode(response.content, type=list[_Comment])
        for comment in comments:
            if comment.user and comment.user.login == AUTHOR and comment.body.startswith(MARKER):
                return comment
        if len(comments) < _PAGE:
            break
    return None
