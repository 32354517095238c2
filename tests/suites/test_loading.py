"""Finding suite files, reading them as people save them, and refusing the wrong ones."""

import subprocess
import sys

import pytest

from merlin_site.errors import UserError
from merlin_site.suites import loading
from tests.suites.samples import NO_BUILTINS, RECALL, SUM, WEATHER, load, one


def listed(project):
    return {suite["name"]: suite for suite in project.json("suites")}


def checked(type, fields):
    return f'{SUM}\n[[test.checks]]\ntype = "{type}"\n{fields}'


def test_the_first_suite_of_a_name_wins(project):
    project.write("suites/basic.toml", SUM.replace('"sum"', '"first"'))
    project.write("benchmarks/suites/basic.toml", SUM.replace('"sum"', '"second"'))
    project.write("benchmarks/suites/reasoning.toml", SUM)
    suites = listed(project)
    assert [test["name"] for test in suites["basic"]["tests"]] == ["first"]
    assert [test["name"] for test in suites["reasoning"]["tests"]] == ["sum"]
    assert len(suites["coding"]["tests"]) == 5


def test_the_folder_can_move_and_what_editors_leave_in_it_is_passed_over(project):
    project.write("fledge.toml", '[merlin.bench]\nsuites_dir = "evals"\nbuiltin_suites = false')
    for name in ("mine.toml", "Loud.TOML", "._mine.toml", "mine.toml~", "old.toml/x.toml"):
        project.write(f"evals/{name}", SUM)
    assert list(listed(project)) == ["Loud", "mine"]


def test_the_table_gives_counts_and_notes_and_a_named_suite_gives_its_tests(project):
    project.write("fledge.toml", NO_BUILTINS)
    project.write("suites/mine.toml", '[suite]\ndescription = "[red]Sums"\nhard = true\ndefault = false' + SUM + RECALL)
    assert "mine 2 hard, only when named, suites/mine.toml [red]Sums" in " ".join(project.run("suites").stdout.split())
    assert project.run("suites", "--suite", "mine").stdout.split()[-6:] == ["mine", "sum", "1", "mine", "recall", "3"]


def test_only_a_named_suite_is_parsed(project):
    project.write("suites/mine.toml", SUM)
    project.write("suites/broken.toml", SUM.replace("equals", "contians"))
    project.run("suites", "--suite", "mine")
    message = 'suites/broken.toml: test "sum", check 1: unknown type "contians"; did you mean "contains"?\n'
    assert project.run("suites", status=2).stderr == message


def test_an_unknown_suite_gets_its_likely_cause(project):
    project.write("suites/mine.toml.txt", SUM)
    assert 'did you mean "reasoning"?' in project.run("suites", "--suite", "resoning", status=2).stderr
    assert "rename suites/mine.toml.txt" in project.run("suites", "--suite", "mine", status=2).stderr


def test_a_file_saved_on_windows_is_the_same_suite(tmp_path):
    text = SUM.replace('"What is 2 + 2?"', '"""\nCafé:\n2 + 2?"""')
    clean = one(tmp_path, text)
    (tmp_path / "mine.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert loading.load_suite(tmp_path / "mine.toml").tests == (clean,)
    assert clean.prompt == "Café:\n2 + 2?"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no tests; add a [[test]]"),
        (SUM + SUM, 'test "sum": two tests are named "sum"'),
        (SUM.partition("[[test.checks]]")[0], 'test "sum": no checks'),
        (SUM + "minor = true", "every check is minor"),
        (SUM.replace("equals", "regex").replace('"4"', '"(4"'), 'test "sum", check 1: bad pattern'),
        (SUM.replace("equals", "regex").replace('"4"', r'"\b4\b"'), r"check 1: \b in double quotes is a control code"),
        (SUM.replace("2 + 2", r"\frac{8}{2}"), r"\f in double quotes is a control code; put the text in 'single"),
        (SUM + "points = 2", 'check 1: "points" is a key of the test; move it up'),
        (SUM.replace("test.checks", "checks"), "begin each check with [[test.checks]]"),
        ('[suite]\nname = "sums"' + SUM, 'a suite has the name of its file; remove "name"'),
        (SUM.replace("prompt", "promt"), 'test "sum": unknown key "promt"; did you mean "prompt"?'),
        (SUM.replace('name = "sum"', ""), 'test 1: "name" is missing'),
        (SUM.replace('"sum"', '"a,b"'), "test 1: a name cannot"),
        (SUM.replace('"sum"', f'"{"n" * 201}"'), "limited to 200 characters"),
        (SUM.replace("What is 2 + 2?", " "), '"prompt" is missing or blank'),
        (SUM.replace("[[test]]", "[test]"), "[[test]], in double brackets"),
        (SUM.replace("[[test.checks]]", "[test.checks]"), "[[test.checks]], in double brackets"),
        (SUM.replace("[[test", "[[tests"), 'unknown key "tests"; did you mean "test"?'),
        ("hard = true" + SUM, '"hard" stands outside any table; move it below a [suite] line'),
        ("[suite]\nhrad = true" + SUM, '[suite]: unknown key "hrad"; did you mean "hard"?'),
        (SUM.replace("prompt", "points = 0\nprompt"), '"points" must be a number > 0'),
        (SUM.replace("prompt", "points = nan\nprompt"), '"points" must be a number'),
        (SUM.replace("prompt", "limit = 3\nprompt"), '"limit" is only for a test with a "dataset"'),
        (SUM + "[test.examples]\npass = [4]", 'test "sum", pass example 1: this must be'),
        (SUM + '[[test.checks]]\ntype = "tool_not_called"', "a tool_not_called check needs tools"),
        (RECALL.replace("points = 3", 'prompt = "Hi"'), 'both "prompt" and turns'),
        (RECALL.replace("minor", "mnor"), 'test "recall", turn 1, check 1: unknown key "mnor"'),
        (WEATHER.replace('"forecast"\narg', '"forcast"\narg'), 'unknown tool "forcast"; did you mean "forecast"?'),
        (WEATHER.replace('"forecast"', '"get forecast"'), "tool 1: servers refuse this tool's name"),
        (WEATHER.replace('"string"', '"text"'), "tool 1: schema.properties.city.type"),
        (WEATHER.replace('type = "object", ', ""), '"parameters" must be a JSON Schema'),
        (WEATHER.replace("celsius = 7", "day = 2026-01-01"), "holds a date"),
        (
            WEATHER + '[[test.checks]]\ntype = "tool_not_called"\nname = "forecast"\narguments.ctiy = "Oslo"',
            'the tool "forecast" has no argument "ctiy"; did you mean "city"?',
        ),
        (WEATHER.replace('"string"', '"integer"'), "is not of type 'integer'; write it as one"),
        (checked("json", 'schema.requird = ["a"]'), 'unknown keyword "requird"; did you mean "required"?'),
        (
            checked("json", 'schema.items.age.type = "integer"'),
            'keyword "age"; remove it, or move it into "properties"',
        ),
        (checked("python", 'tests = "def test_f(): assert f()"'), '"tests", line 1: nothing runs test_f; call it'),
        (checked("python", 'tests = "class T:\\n def test(t): t.assertTrue(f())"'), "nothing runs T"),
        (checked("python", 'tests = "f(1) == 2"'), "this comparison cannot fail; put assert before it"),
        (checked("python", 'tests = "import pytest"'), "the sandbox has no pytest"),
        (checked("python", 'tests = "assert f()"\npreamble = "def ("'), '"preamble" is not valid Python: line 1'),
        (WEATHER + '[[test.tools]]\nname = "clock"', "tool 2: the tool returns nothing"),
        (WEATHER + '[[test.tools]]\nname = "forecast"\nresult = ""', "two tools have the same name"),
    ],
    ids=lambda value: value[:40].strip(),
)
def test_a_wrong_suite_is_refused_in_one_line(tmp_path, text, message):
    with pytest.raises(UserError, match=r"\A[^\n]*mine\.toml: [^\n]*\Z") as refusal:
        load(tmp_path, text)
    assert message in str(refusal.value)


@pytest.mark.slow
def test_a_file_past_the_limit_is_refused(tmp_path):
    with pytest.raises(UserError, match="larger than the limit of 16 MiB"):
        load(tmp_path, SUM + "#" * 16 * 2**20)


def test_too_many_tests_are_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 100,000 tests"):
        load(tmp_path, "[[test]]\n" * 100_001)


def test_plain_suites_and_listed_datasets_import_nothing_heavy(project):
    project.write("suites/mine.toml", SUM)
    code = """
import sys
from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites
load_suites(load_config(), ["mine", "gsm8k", "humaneval"])
print(sorted({"jinja2", "jsonschema", "httpx"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=project.root, text=True) == "[]\n"
