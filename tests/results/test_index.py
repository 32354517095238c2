"""The index only saves time: whatever happens to it or to the files, the archive reads as it would without one."""

import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta, timezone

import msgspec
import pytest

from merlin_site.config.settings import Config, Provider
from merlin_site.decisions.history import History
from merlin_site.results import index, records
from merlin_site.results.archive import Archive
from merlin_site.suites.loading import load_suite
from tests.archives import START, Run, rows
from tests.quizzes import quiz


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(index, "SETTLING_S", -1)
    return tmp_path / "cache"


@pytest.fixture
def root(project):
    tests = [f"t{number}" for number in range(20)]
    for day in range(3):
        run = Run(project.root / "results", day)
        run.plan(["a", "b"], {"s": tests})
        run.result("a", "s", rows(tests, failing=tests[: day + 1]))
        run.result("b", "s", rows(tests, failing=tests[:10]))
        run.skip("c")
    return project.root / "results"


def reading(root):
    archive = Archive(root)
    return archive.entries, archive.observations(), archive.plans(), archive.skips(), list(archive.faults)


def passes(root):
    return sum(seen.row.status == "pass" for seen in Archive(root).observations())


def opened_files(root, monkeypatch):
    opened, record = [], Archive.record
    with monkeypatch.context() as patch:
        patch.setattr(Archive, "record", lambda self, path: opened.append(path) or record(self, path))
        reading(root)
    return opened


def test_each_file_is_opened_once_and_then_never(cache, root, monkeypatch):
    assert len(opened_files(root, monkeypatch)) == 12
    assert opened_files(root, monkeypatch) == []
    assert passes(root) == 19 + 18 + 17 + 3 * 10


def test_a_file_that_was_just_written_is_not_remembered(cache, root, monkeypatch):
    monkeypatch.setattr(index, "SETTLING_S", 3600)
    reading(root)
    assert len(set(opened_files(root, monkeypatch))) == 12


@pytest.mark.slow
def test_flipped_bits_and_truncation_change_nothing(cache, root, monkeypatch):
    right = reading(root)
    [file] = cache.rglob("*.sqlite")
    whole, rng = file.read_bytes(), random.Random(1)
    for trial in range(150):
        data = bytearray(whole)
        # The header and the starts of pages hold the database's own structure.
        for _ in range(rng.choice([1, 5, 50])):
            place = rng.choice([rng.randrange(len(data)), rng.randrange(0, len(data), 4096) + rng.randrange(110)])
            data[place] ^= 1 << rng.randrange(8)
        file.write_bytes(data if trial % 5 else whole[: rng.randrange(len(whole))])
        assert reading(root) == right
    file.write_bytes(b"not a database" * 100)
    assert reading(root) == right
    reading(root)
    assert opened_files(root, monkeypatch) == []


def test_a_cache_folder_that_is_gone_or_cannot_be_made_changes_nothing(cache, root):
    right = reading(root)
    shutil.rmtree(cache)
    assert reading(root) == right
    shutil.rmtree(cache)
    cache.write_text("A file is in the way.")
    assert reading(root) == right


def test_an_index_that_another_process_holds_is_left_alone(cache, root):
    right = Archive(root).entries
    [file] = cache.rglob("*.sqlite")
    with closing(sqlite3.connect(file)) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert Archive(root).entries == right
    assert file.exists()


def test_readers_that_build_it_at_once_agree(cache, root):
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(passes, [root] * 4)) == [84] * 4


def test_other_code_reads_every_file_again(cache, root, monkeypatch):
    reading(root)
    monkeypatch.setattr(index, "_code_id", lambda: "an upgrade")
    assert len(opened_files(root, monkeypatch)) == 12


def test_an_edit_that_keeps_the_size_and_the_date_is_seen_and_so_are_damage_and_removal(cache, root):
    assert passes(root) == 84
    edited, damaged, removed = sorted(root.glob("*/b-*/s-*.json"))
    before = edited.stat()
    edited.write_bytes(edited.read_bytes().replace(b'"pass"', b'"fail"').replace(b'"score": 1.0', b'"score": 0.0'))
    os.utime(edited, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert passes(root) == 74
    damaged.write_bytes(damaged.read_bytes()[:-9])
    removed.unlink()
    assert passes(root) == 54
    assert reading(root)[-1] == [damaged.relative_to(root).as_posix()]


@pytest.mark.slow
def test_a_remembered_verdict_follows_the_files_and_the_baseline(cache, project, monkeypatch):
    tests = load_suite(project.write("suites/s.toml", quiz(20))).tests
    runs = [Run(project.root / "results", day) for day in range(3)]

    def worse(**keys):
        config = Config(root=project.root, providers={"a": Provider(type="ollama", model="a", **keys)})
        found = History(config).regression("a")
        return len(found.worse) if found else 0

    good = runs[0].result("a", "s", rows(tests))
    runs[1].result("a", "s", rows(tests, failing={test.name for test in tests[:10]}))
    assert worse() == 10
    with monkeypatch.context() as patch:
        patch.delattr(Archive, "observations")
        assert worse() == 10
    assert worse(baseline=runs[1].id) == 0
    runs[2].result("a", "s", rows(tests, failing={test.name for test in tests[:12]}))
    assert worse() == 12
    good.unlink()
    assert worse() == 0


def test_options_and_time_zones_come_back_exactly(cache, tmp_path):
    at = START.astimezone(timezone(timedelta(hours=2)))
    settings = records.Settings(type="ollama", options={"seed": 2**70, "stop": ["é"], "top_p": 0.1})
    Run(tmp_path / "results", at=at).result("a", "s", rows(["x"]), settings=settings)
    for _ in range(2):
        [seen] = Archive(tmp_path / "results").observations()
        assert (seen.result.settings, msgspec.to_builtins(seen.at)) == (settings, at.isoformat())
