"""Keeps each run's posts in the archive's index, since they seldom change and their charts are slow to draw."""

from collections.abc import Callable, Mapping
from importlib.metadata import version

import msgspec
from msgspec.structs import replace

from merlin_site.config.settings import Config
from merlin_site.results.archive import Archive
from merlin_site.scores.setups import by_file
from merlin_site.site.blog.feed import Post
from merlin_site.site.blog.snapshot import Snapshot

Written = list[tuple[Post, str]]
"""Posts, each with its Markdown."""


def remembered(
    write: Callable[[Snapshot, Config, Mapping[str, str]], Written],
    archive: Archive,
    snapshot: Snapshot,
    config: Config,
    remarks: Mapping[str, str],
) -> Written:
    """What `write` makes of the last three arguments. It is called again whenever any of them has changed."""
    rows = [
        [(file[0].result, [seen.row for seen in file]) for file in by_file(observations)]
        for observations in (snapshot.own, snapshot.earlier)
    ]
    # The clock matters only through the run's state, as when a run comes to count as abandoned.
    rest = replace(snapshot, own=[], earlier=[], now=None)
    basis = [rows, rest, snapshot.status.state, ascii(config), remarks, version("vl-convert-python")]
    stored = archive.remembered(
        f"posts of {snapshot.plan.run!a}",
        [],
        msgspec.json.encode(basis),
        lambda: msgspec.json.encode(write(snapshot, config, remarks)),
    )
    return msgspec.json.decode(stored, type=Written)
