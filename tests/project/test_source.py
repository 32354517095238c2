"""Where a new repository's workflows install merlin from."""

import json

import pytest

from merlin_site import __version__
from merlin_site.project.install_source import requirement
from tests.repositories import Origin, isolate_git

GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123", "requested_revision": "main"}}


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        ({"url": "https://example.com/o/m.git"} | GIT, "git+https://example.com/o/m.git@abc123"),
        ({"url": "https://me:se@cret@example.com:8443/m"} | GIT, "git+https://example.com:8443/m@abc123"),
        ({"url": "https://token@example.com/m"} | GIT, "git+https://example.com/m@abc123"),
        ({"url": "ssh://git:secret@example.com/m"} | GIT, "git+ssh://git@example.com/m@abc123"),
        ({"url": "https://a.example/m", "subdirectory": "t"} | GIT, "git+https://a.example/m@abc123#subdirectory=t"),
        ({"url": "https://example.com/m.whl?token=secret", "archive_info": {}}, "https://example.com/m.whl"),
        ({"url": "file:///srv/my%20tools/m", "dir_info": {"editable": True}}, "file:///srv/my%20tools/m"),
    ],
)
def test_the_source_is_pinned_and_holds_no_credentials(origin, url):
    assert requirement(json.dumps(origin)) == f"merlin-site @ {url}"


def test_a_local_git_url_goes_without_the_name_that_an_older_pip_refuses():
    assert requirement(json.dumps({"url": "file:///srv/m"} | GIT)) == "git+file:///srv/m@abc123"


def test_an_install_from_an_index_is_pinned_to_its_version():
    assert requirement(None) == f"merlin-site=={__version__}"


@pytest.mark.parametrize("remote", ["git@github.com:o/m.git", "https://x:secret@github.com/o/m.git"])
def test_a_checkout_stands_for_its_origin_at_the_last_pushed_commit(tmp_path, monkeypatch, remote):
    isolate_git(monkeypatch, tmp_path)
    origin = Origin(tmp_path)
    checkout = origin.clone("checkout")
    checkout.write("pushed", "")
    checkout.push()
    checkout.write("unpushed", "")
    checkout.commit()
    checkout.git("remote", "set-url", "origin", remote)
    source = requirement(json.dumps({"url": checkout.root.as_uri(), "dir_info": {"editable": True}}))
    assert source == f"merlin-site @ git+https://github.com/o/m.git@{origin.git('rev-parse', 'main')}"
