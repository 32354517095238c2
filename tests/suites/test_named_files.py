"""Prompts, documents and graders in files."""

import pytest

from merlin_site.errors import UserError
from tests.quizzes import WEATHER, lay_out, statuses
from tests.servers import Say
from tests.suites.samples import SUM, load, one

PROMPT = 'prompt = "What is 2 + 2?"'
REMOTE = f'dataset = "http://127.0.0.1:9/r.csv"\nsha256 = "{"a" * 64}"\nrows = 1\n'
GRADER = '[[test.checks]]\ntype = "python"\nload = false\ntests_file = "grade.py"\n'
ASKING = [
    'prompt_file = "PATH"',
    f'{PROMPT}\nsystem_file = "PATH"',
    "prompt = '{{ file(\"PATH\") }}'",
    'turns = [{prompt_file = "PATH"}]',
]


@pytest.mark.parametrize("keys", [ASKING[0], ASKING[2], 'prompt = \'{{ (file("PATH") ~ " ") | trim }}\''])
def test_a_prompt_in_a_file_is_the_same_test_and_its_braces_are_text(tmp_path, keys):
    (tmp_path / "p.txt").write_text("What is {{ 2 + 2 }}?", encoding="utf-8-sig")
    assert one(tmp_path, SUM.replace(PROMPT, keys.replace("PATH", "p.txt"))) == one(
        tmp_path, SUM.replace("2 + 2", "{{ 2 + 2 }}")
    )


@pytest.mark.parametrize("source", ["", 'dataset = "r.csv"\n', REMOTE, 'generator = "money"\ncount = 1\n'])
@pytest.mark.parametrize("keys", ASKING)
def test_a_files_content_is_hashed_and_its_name_is_not(tmp_path, source, keys):
    (tmp_path / "r.csv").write_text("q\n1\n")

    def ask_hash(name, text):
        (tmp_path / name).write_text(text)
        return one(tmp_path, SUM.replace(PROMPT, source + keys.replace("PATH", name))).ask_hash

    assert ask_hash("a.txt", "One") == ask_hash("b.txt", "One") != ask_hash("a.txt", "Two")


def test_a_prompts_file_is_a_template_and_a_row_can_choose_a_file(tmp_path):
    (tmp_path / "r.csv").write_text("file\na.diff\n")
    (tmp_path / "a.diff").write_text("+ {{ x }}")
    (tmp_path / "p.txt").write_text("{{ file }}: {{ file(file) }}")
    test = one(tmp_path, SUM.replace(PROMPT, 'dataset = "r.csv"\nprompt_file = "p.txt"\nsystem_file = "{{ file }}"'))
    assert (test.prompt, test.system) == ("a.diff: + {{ x }}", "+ {{ x }}")


def test_a_generators_row_cannot_choose_a_file_since_that_would_not_be_hashed(project):
    project.write("suites/a.txt", "text")
    project.write("suites/make.py", "def make(rng, level):\n    return {'name': 'a.txt'}\n")
    lay_out(project, suite=SUM.replace(PROMPT, 'generator = "make.py"\nprompt = "{{ file(name) }}"'))
    assert "a row cannot choose the file" in project.run("check", status=2).stderr


@pytest.mark.parametrize("keys", [*ASKING, PROMPT + "\n" + GRADER.replace("grade.py", "PATH")])
def test_a_file_must_be_inside_the_project(project, keys):
    project.write("prompts/inside.txt", "assert ANSWER")
    project.write("../outside.txt", "assert ANSWER")
    (project.root / "prompts/link.txt").symlink_to(project.root.parent / "outside.txt")
    for path, status in [("../prompts/inside.txt", 0), ("../../outside.txt", 2), ("../prompts/link.txt", 2)]:
        lay_out(project, suite=SUM.replace(PROMPT, keys.replace("PATH", path)))
        assert ("outside the project" in project.run("suites", status=status).stderr) == bool(status)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (f'{PROMPT}\nprompt_file = "grade.py"', 'both "prompt" and "prompt_file"'),
        ('prompt_file = "absent.txt"', "there is no file"),
        ('prompt_file = "{{ id }}.txt"', "no row fills in"),
        (f"{PROMPT}\n{GRADER}", 'check 1: "grade.py" is not valid Python: line 1'),
    ],
)
def test_a_wrong_file_is_refused(tmp_path, keys, message):
    (tmp_path / "grade.py").write_text("assert (")
    with pytest.raises(UserError, match=message):
        load(tmp_path, SUM.replace(PROMPT, keys))


@pytest.mark.slow
def test_editing_a_grader_or_a_column_that_only_it_reads_is_mended_by_regrade(project, server):
    suite = '[[test]]\nname = "t"\ndataset = "r.csv"\nprompt = "{{ q }}"\n' + GRADER
    lay_out(project, server.provider(), suite=suite)
    project.write("suites/r.csv", "q;Key;Note\nOne?;ok;\nTwo?;OK;3,142\n")
    project.write("suites/grade.py", "assert PROMPT == ROW['q']\nassert ANSWER == ROW['Key'], f'{{{ANSWER}}}'\n")
    project.run("bench")
    assert statuses(project) == [("t_1", "pass"), ("t_2", "fail")]

    def regraded():
        project.run("regrade")
        newest = max(project.stored("regrade"), key=lambda record: record["regraded_at"])
        return sorted((row["name"], row["status"]) for row in newest["tests"])

    project.write("suites/grade.py", "assert ANSWER == ROW['Key'].lower()\n")
    assert regraded() == [("t_1", "pass"), ("t_2", "pass")]
    project.write("suites/r.csv", "q;Key;Note\nOne?;no;\nTwo?;OK;3,142\n")
    assert regraded() == [("t_1", "fail")]
    assert len(server.chats) == 2


def test_a_grader_sees_the_tool_calls_and_keeps_its_own_variables(project, server):
    server.answer = lambda asked: Say(calls=[("get_weather", {"city": "Oslo"})] * (len(server.chats) == 1), text="Hi")
    own = "{type = 'python', load = false, preamble = 'CALLS = 7', tests = 'assert CALLS == 7'}"
    given = "{type = 'python', load = false, tests_file = 'grade.py'}"
    lay_out(project, server.provider(), suite=WEATHER.replace("checks = [", f"checks = [{own}, {given}, "))
    project.write("suites/grade.py", "assert CALLS == [{'name': 'get_weather', 'arguments': {'city': 'Oslo'}}]")
    project.run("bench")
    assert [check["passed"] for check in project.rows()[0]["checks"]] == [True, True, False]
