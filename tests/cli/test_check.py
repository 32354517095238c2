"""`merlin check`: examples, lazy answers, names in the configuration, and the archive."""

import pytest

from merlin_site.grading.examples import prove
from merlin_site.grading.grader import Grader
from tests.archives import Run, row
from tests.suites.samples import NO_BUILTINS, RECALL, SUM, WEATHER, one

CALL = '{tool = "forecast", arguments = {city = "Oslo"}}'


@pytest.fixture(autouse=True)
def _own_suites(project):
    project.write("fledge.toml", NO_BUILTINS)


def test_right_examples_leave_nothing_to_say(project):
    project.write(
        "suites/mine.toml",
        f"""{SUM}[test.examples]\npass = ["4", "<think>5?</think>4"]\nfail = ["5"]
{RECALL}[test.examples]\npass = [["OK", "17"]]\nhalf = [["Sure", "17"]]\nfail = [["Sure", "17"], ["OK", "71"]]
{WEATHER}[test.examples]\npass = [[{CALL}, "7"]]\nfail = ["7", [{CALL}, {CALL}, {CALL}, "7"]]""",
    )
    run = Run(project.root / "results")
    run.plan(["llama"], {"mine": ["sum", "recall"]})
    run.result("llama", "mine", [row("sum"), row("recall", "fail", score=0.5)])
    done = project.run("check")
    assert (done.stdout, done.stderr) == (
        "Checked 1 suite, 3 tests, 10 examples and 2 result files: 0 faults, 0 warnings.\n",
        "",
    )


def test_a_wrongly_graded_example_is_a_fault(project):
    project.write("suites/mine.toml", SUM + '[test.examples]\nfail = ["5", "4"]')
    message = 'suites/mine.toml: test "sum", fail example 2: it passes; tighten the checks, or mend the example'
    assert project.run("check", status=1).stderr == message + "\n"
    assert project.json("check", status=1)["problems"] == [{"level": "fault", "message": message}]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        ('pass = [["Sure", "17"]]', "pass example 1: it earns 1.5/3, as equals fails in turn 1"),
        ('half = [["Sure", "18"]]', "half example 1: it earns 0/3, as equals fails ("),
        ('half = [["OK", "17"]]', "half example 1: it passes"),
        ('fail = ["18"]', "fail example 1: it ends before the conversation does"),
        ('fail = [["OK", "18", "19"]]', "fail example 1: it goes on after"),
    ],
)
def test_each_kind_of_example_is_held_to_its_verdict(tmp_path, examples, message):
    (problem,) = prove(one(tmp_path, f"{RECALL}[test.examples]\n{examples}"), Grader())
    assert problem.level == "fault"
    assert message in problem.message


@pytest.mark.parametrize(
    ("checks", "lazy"),
    [
        ('{type = "contains", value = "Oslo"}', "the prompt echoed"),
        ('{type = "not_contains", value = "Oslo"}', '"I don\'t know"'),
        ('{type = "keywords_all", values = ["fjord", "capital"]}, {type = "contains", value = "1048"}', "a heap"),
        ("{type = 'regex', pattern = '(?i)\\b(?:fjord|harbour)s?\\b'}", "a heap"),
        ("{type = 'regex', pattern = '^fjord$'}", None),
        ('{type = "equals", value = "fjord"}, {type = "contains", value = "fj"}, {type = "not_empty"}', None),
        ('{type = "number", value = 1048}', None),
    ],
)
def test_a_test_that_a_lazy_answer_passes_gets_a_warning(tmp_path, checks, lazy):
    test = one(tmp_path, f'[[test]]\nname = "t"\nprompt = "Describe Oslo."\nchecks = [{checks}]')
    assert [(p.level, p.message.startswith(f'test "t": {lazy}')) for p in prove(test, Grader())] == [
        ("warning", True)
    ] * bool(lazy)


def test_warnings_do_not_fail_and_do_not_bury_a_fault(project):
    project.write("suites/rows.jsonl", "{}\n" * 150)
    project.write(
        "suites/many.toml", SUM.replace("equals", "contains").replace("prompt", 'dataset = "rows.jsonl"\nprompt')
    )
    assert "0 faults, 150 warnings" in project.run("check").stdout
    project.write("suites/mine.toml", SUM + '[test.examples]\nfail = ["4"]')
    lines = project.run("check", status=1).stderr.splitlines()
    assert (len(lines), lines[0][:16], lines[-1]) == (101, "suites/mine.toml", "And 51 more, which --json lists.")


def test_every_broken_suite_is_named_and_the_others_are_still_checked(project):
    project.write("suites/a.toml", SUM + SUM)
    project.write("suites/b.toml", "[[test")
    project.write("suites/c.toml", SUM)
    done = project.run("check", status=2)
    assert [line[:13] for line in done.stderr.splitlines()] == ["suites/a.toml", "suites/b.toml"]
    assert "Checked 1 suite" in done.stdout
    project.run("check", "--suite", "c")


def test_names_in_the_configuration_are_checked(project):
    project.write("suites/mine.toml", SUM)
    tables = """
required_providers = ["lama", "retired"]
latency_suites = ["mine1"]
[merlin.providers.llama]
type = "ollama"
model = "m"
base_url = "http://127.0.0.1:9"
suites = ["mine2"]
[merlin.campaigns.spring]
suites = ["mine", "mine3"]
[merlin.roster.analyst]
provider = "llama"
suites = ["mine4"]
"""
    project.write("fledge.toml", NO_BUILTINS + tables)
    run = Run(project.root / "results")
    run.plan(["retired"], {"mine": ["sum"]})
    run.skip("retired")
    assert project.run("check", status=2).stderr.splitlines() == [
        'fledge.toml: [merlin.providers."llama"] suites: unknown suite "mine2"; did you mean "mine"?',
        'fledge.toml: [merlin.campaigns.spring] suites: unknown suite "mine3"; did you mean "mine"?',
        'fledge.toml: [merlin.roster.analyst] suites: unknown suite "mine4"; did you mean "mine"?',
        'fledge.toml: [merlin.gate] latency_suites: unknown suite "mine1"; did you mean "mine"?',
        'Warning: fledge.toml: [merlin.gate] required_providers: unknown provider "lama"; did you mean "llama"?',
    ]


def test_a_missing_folder_and_the_gates_missing_defaults_are_warnings(project):
    project.write("fledge.toml", '[merlin.bench]\nbuiltin_suites = false\nsuites_dir = "evals"')
    warnings = project.run("check").stderr
    assert 'no folder "evals"' in warnings
    assert 'default suite "basic" is absent' in warnings


def test_every_damaged_result_is_named(project):
    run = Run(project.root / "results")
    damage = {
        "cannot be read (Input data was truncated": lambda text: text[:-30],
        "cannot be read (Invalid enum value 'passed'": lambda text: text.replace('"pass"', '"passed"'),
        "cannot be read (Expected `str`, got `int`": lambda text: text.replace('"A reply."', "1"),
        'test "a" has the status fail, but 1 of 1 points': lambda text: text.replace('"pass"', '"fail"'),
        'test "a", repeat 1, is in it twice': lambda text: text.replace('"name": "b"', '"name": "a"'),
        'it belongs to run "other"': lambda text: text.replace(run.id, "other"),
    }
    files = {message: run.result("llama", "mine", [row("a"), row("b")]) for message in damage}
    for message, file in files.items():
        file.write_text(damage[message](file.read_text()))
    project.write("results/notes.json", "{}")
    done = project.run("check", status=1)
    assert [message for message, file in files.items() if f"{file.name}: {message}" not in done.stderr] == []
    assert "6 result files: 6 faults, 1 warning" in done.stdout


def test_a_newer_format_asks_for_an_upgrade(project):
    Run(project.root / "results").result("llama", "mine", [row("a")], format=2)
    assert "upgrade merlin-site" in project.run("check", status=2).stderr
