"""Generated tests, from the user's generator to the stored verdict."""

import re
import subprocess
import sys

import pytest

from merlin_site.errors import UserError
from merlin_site.suites import generation
from merlin_site.suites.loading import load_suite
from merlin_site.system.files import bundled, cache_dir
from tests.suites.samples import NO_BUILTINS

pytestmark = pytest.mark.slow

PAGE = (bundled("docs") / "generators.md").read_text(encoding="utf-8")
LEDGER, SCALE, GYM = re.findall(r"(?ms)^```python\n(.*?)^```", PAGE)
BOOKS, SCALING = re.findall(r"(?ms)^```toml\n(.*?)^```", PAGE)
GENERATOR = "suites/generators/ledger.py"


def balance(asked):
    return f"Answer: {sum(map(int, re.findall(r'-?[0-9]+', asked.prompt)))}"


@pytest.fixture
def books(project, server):
    server.answer = balance
    project.write("fledge.toml", NO_BUILTINS + server.provider())
    project.write(GENERATOR, LEDGER)
    return project.write("suites/books.toml", BOOKS)


def hashes(project):
    (suite,) = project.json("suites")
    return [test["ask_hash"] for test in suite["tests"]]


def test_the_manuals_generator_is_checked_and_benchmarked(project, server, books):
    report = project.json("check")
    assert (report["tests"], report["examples"], report["problems"]) == (5, 10, [])
    project.run("bench")
    assert [(row["name"], row["status"]) for row in project.rows()] == [(f"ledger_{n}", "pass") for n in range(1, 41)]
    assert len({asked.prompt for asked in server.chats}) == 40
    assert [row["ask_hash"] for row in project.rows()] == hashes(project)


def test_check_finds_a_key_that_disagrees_with_the_examples(project, books):
    books.write_text(BOOKS.replace('value = "{{ answer }}"', 'value = "{{ answer + 1 }}"'))
    assert 'test "ledger_1", pass example 1' in project.run("check", status=1).stderr


def test_a_higher_count_keeps_the_rows_and_asks_only_the_new_ones(project, server, books):
    books.write_text(BOOKS.replace("count = 40", "count = 3"))
    project.run("bench")
    books.write_text(BOOKS.replace("count = 40", "count = 5"))
    project.run("bench", "--stale")
    assert [asked.prompt for asked in server.chats] == [test.prompt for test in load_suite(books, generate=True).tests]


def test_a_row_beyond_the_count_is_the_same_whichever_others_are_made(books):
    further = load_suite(books, generate=True, further=["ledger_77", "ledger_0", "other_3"]).tests
    books.write_text(BOOKS.replace("count = 40", "count = 77"))
    whole = load_suite(books, generate=True).tests
    assert [(t.name, t.prompt, t.hash) for t in further] == [
        (t.name, t.prompt, t.hash) for t in (*whole[:40], whole[76])
    ]


def test_rows_take_a_list_of_levels_in_turn(project, books):
    books.write_text(BOOKS.replace("level = 2", 'level = [1, 3]\nmax_tokens = "{{ 10 * level }}"'))
    tests = load_suite(books, generate=True).tests[:3]
    assert [(t.level, t.max_tokens, t.prompt.count(",") + 1) for t in tests] == [(1, 10, 2), (3, 30, 6), (1, 10, 2)]
    listed = project.json("suites")[0]["tests"][:3]
    assert [(test["family"], test["level"]) for test in listed] == [("ledger", 1), ("ledger", 3), ("ledger", 1)]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        (GENERATOR, "900", "901"),
        ("suites/generators/shared.py", "1", "2"),
        ("suites/generators/cities.txt", "Oslo", "Lima"),
        ("suites/books.toml", "seed = 7", "seed = 8"),
        ("suites/books.toml", "level = 2", "level = 3"),
    ],
)
def test_whatever_changes_the_rows_changes_every_hash(project, books, file, old, new):
    project.write(GENERATOR, "import shared\n" + LEDGER)
    project.write("suites/generators/shared.py", 'STEP = 1\nCITIES = open("cities.txt").read()\n')
    project.write("suites/generators/cities.txt", "Oslo\n")
    project.run("check")
    before = hashes(project)
    project.write(file, (project.root / file).read_text().replace(old, new))
    assert not set(before) & set(hashes(project))


def test_a_generator_saved_on_windows_is_the_same_generator(project, books):
    before = hashes(project)
    (project.root / GENERATOR).write_bytes(LEDGER.replace("\n", "\r\n").encode("utf-8-sig"))
    assert hashes(project) == before
    project.run("check")


def test_a_mended_check_is_applied_to_stored_answers(project, server, books):
    books.write_text(BOOKS.replace('value = "{{ answer }}"', 'value = "{{ answer + 1 }}"'))
    project.run("bench")
    books.write_text(BOOKS.replace("count = 40", "count = 2"))
    assert [change["status"] for change in project.json("regrade")["changes"]] == ["pass"] * 40
    assert len(server.chats) == 40


def test_readers_of_results_never_run_the_generator(project, books):
    project.write(GENERATOR, 'open("ran", "w").close()\n' + LEDGER)
    project.run("bench")
    (ran := project.root / "suites/generators/ran").unlink()
    for command in (["suites"], ["bench", "--history"], ["gate"], ["roster"], ["site", "build"]):
        assert project.run(*command, status=None).returncode < 2
    assert not ran.exists()


@pytest.mark.parametrize(
    ("source", "facts"),
    [
        ("def make(rng, level):\n    return 1 / 0", ["row 1", "ZeroDivisionError", "line 2"]),
        ("def make(rng, level):\n    return [1]", ["returned list"]),
        ("def make(rng, level):\n    return {'question': {1}}", ["JSON", "set"]),
        ("def make(rng, level):\n    return {'question': 'x' * 5_000_000}", ["4 MiB"]),
        ("def make(rng, level):\n    return {'answer': 1}", ["row 1", 'no column "question"']),
        ("def build(rng, level): ...", ['"make"']),
        ("def make(rng, level:", ["ledger.py", "line 1"]),
        ("import absent_library", ["ModuleNotFoundError", "absent_library"]),
        ("import os\nos._exit(3)", ["status 3"]),
        (LEDGER.replace("rng.randint(100, 900)", "random.random()"), ["twice"]),
        (LEDGER.replace("rng.randint(100, 900)", "next(N)") + "N = iter(range(99))", ["twice"]),
        (LEDGER.replace("{moves}", "{list(set('abcdefgh'))}"), ["twice"]),
    ],
)
def test_a_faulty_generator_is_named_before_any_model_is_called(project, server, books, source, facts):
    project.write(GENERATOR, source)
    (message,) = project.run("bench", status=2).stderr.splitlines()
    assert [fact for fact in ["suites/books.toml", 'test "ledger"', *facts] if fact not in message] == []
    assert server.events == []


@pytest.mark.parametrize(
    ("limit", "source", "stage"),
    [
        ("ROW_LIMIT_S", "def make(rng, level):\n    while True: pass", "a row"),
        ("LOAD_LIMIT_S", "while True: pass", "load"),
    ],
)
def test_a_generator_that_hangs_is_stopped(project, books, monkeypatch, limit, source, stage):
    monkeypatch.setattr(generation, limit, 0.5)
    project.write(GENERATOR, source)
    with pytest.raises(UserError, match=rf"row 1 .* limit of 0\.5 s \w+ {stage}"):
        load_suite(books, generate=True)


def test_a_program_that_a_generator_leaves_running_is_not_waited_for(project, books):
    """The program ends only once the file is gone, or after a minute."""
    waiter = "for n in $(seq 600); do [ -e held ] || exit; sleep 0.1; done; rm held"
    held = project.write("suites/generators/held", "")
    project.write(GENERATOR, f"import os\nos.system('({waiter}) &')\n{LEDGER}")
    load_suite(books, generate=True)
    assert held.exists()
    held.unlink()


def test_what_a_generator_prints_is_no_row(project, books):
    project.write(GENERATOR, LEDGER.replace("    opening =", "    print('{}')\n    opening ="))
    assert project.json("check")["problems"] == []


@pytest.mark.parametrize(
    ("old", "new", "fact"),
    [
        ("generators/ledger.py", "tiket", 'did you mean "ticket"'),
        ("generators/ledger.py", "ledger.py", "no file suites/ledger.py"),
        ("count = 40", "count = 0", "count"),
        ("count = 40", "limit = 4", '"limit" is only for a test with a "dataset"'),
        ("count = 40", 'dataset = "rows.csv"', "both"),
        ('generator = "generators/ledger.py"', "", '"level" is only for a test with a "generator"'),
        ('generators/ledger.py"\nlevel = 2', 'money"\nlevel = 5', "1 to 4"),
    ],
)
def test_a_slip_in_the_suite_is_named(project, books, old, new, fact):
    books.write_text(BOOKS.replace(old, new))
    assert fact in project.run("check", status=2).stderr


def test_the_manuals_recipe_runs_on_the_real_reasoning_gym(project, server, books, need):
    (package,) = re.findall(r"reasoning-gym==[\d.]+", PAGE)
    folder = cache_dir() / "programs" / package
    if not (folder / "reasoning_gym").is_dir():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", folder, package]
        need(subprocess.run(install).returncode == 0, "needs reasoning-gym from pip")
        # A generator's process writes no bytecode, so the few modules that it imports are compiled here.
        subprocess.run([sys.executable, "-c", "import reasoning_gym"], cwd=folder, check=True)
    project.write(GENERATOR, GYM)
    books.write_text(BOOKS.replace("count = 40", "count = 4").replace("answer + 1", "answer | int + 1"))
    server.answer = lambda asked: f"Answer: {eval(re.search(r'[0-9][-+ 0-9]+', asked.prompt)[0])}"
    project.run("bench", env={"PYTHONPATH": str(folder)})
    assert [row["status"] for row in project.rows()] == ["pass"] * 4


def test_the_manuals_generated_workspace_passes_its_example(project, bubblewrap):
    project.write("suites/generators/scale.py", SCALE)
    project.write("suites/scale.toml", SCALING.replace('name = "scale"', 'name = "scale"\ncount = 2'))
    assert project.json("check", "--suite", "scale")["problems"] == []
