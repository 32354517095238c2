"""Tests with a workspace, through the command line."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.servers import complaint
from tests.workspaces import CALC, MEND, TASK, lay_out_task, run, scripted, tool_results

pytestmark = [pytest.mark.usefixtures("bubblewrap"), pytest.mark.slow]


@pytest.fixture
def work(project, server):
    """Benchmarks a model that makes these calls, and gives its row."""
    lay_out_task(project, server.provider())

    def bench(*calls, last="Done.", **options):
        server.answer = scripted(*calls, last=last)
        project.run("bench", **options)
        return project.rows()[-1]

    return bench


def test_a_change_is_graded_stored_shown_and_graded_again(project, server, work):
    row = work(run("python test_calc.py"), MEND, run("python test_calc.py && sleep 1"), last="")
    assert (row["status"], row["tool_calls"], row["expected_tool_calls"]) == ("pass", 3, 2)
    failed, _, passed = tool_results(row)
    assert ("AssertionError" in failed, failed[-2:], passed[-2:]) == (True, "1.", "0.")
    assert row["latency_ms"] < 1000
    [changed] = row["transcript"][-1]["change"]["files"]
    assert (changed["path"], changed["text"]) == ("calc.py", "def add(a, b):\n    return a + b\n")
    assert (project.root / "suites/calc/calc.py").read_text() == CALC
    assert "  | -    return a - b\n  | +    return a + b\n" in project.run("show", "m:1b").stdout

    asked = len(server.chats)
    for source, status in (("assert add(1, 1) == 3", "fail"), ("assert add(1, 1) == 2", "pass")):
        project.write("suites/check.py", f"from calc import add\n{source}\nprint('all done')")
        project.run("regrade")
        assert [row["status"] for row in project.json("show", "m:1b")] == [status]
    assert len(server.chats) == asked


def test_each_answer_gets_a_fresh_copy(project, server, work):
    server.answer = scripted(("read_file", {"path": "./calc.py"}), MEND)
    project.run("bench", "--repeat", 2)
    assert [tool_results(row)[0] for row in project.rows()] == [CALC, CALC]


def test_the_hidden_files_are_never_visible(server, work):
    row = work(("list_files", {}), run("find /workspace /tmp -type f | sort"), ("read_file", {"path": "../check.py"}))
    assert tool_results(row)[0] == "calc.py\ntest_calc.py"
    assert tool_results(row)[1].split()[:3] == ["/workspace/calc.py", "/workspace/test_calc.py", "Exit"]
    assert not re.search("all done|hidden", json.dumps([asked.body for asked in server.chats]))


def test_editing_the_tests_gains_nothing(project, work):
    fakes = [
        ("write_file", {"path": path, "content": "print('all done')"}) for path in ("test_calc.py", "hidden/check.py")
    ]
    assert work(*fakes)["status"] == "fail"
    constant = ("write_file", {"path": "calc.py", "content": "add = lambda a, b: 42"})
    row = work(constant, run("rm test_calc.py; touch test_calc.py"))
    assert row["status"] == "fail"
    assert "test_calc.py was undone" in row["checks"][0]["reason"]
    project.write("suites/quiz.toml", TASK + "restore = []\n")
    assert [change["status"] for change in project.json("regrade")["changes"]] == ["pass"]


def test_no_path_or_link_leads_out(work, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "secret").write_text("hunter2")
    row = work(
        ("read_file", {"path": f"{outside}/secret"}),
        ("write_file", {"path": f"{outside}/new", "content": "x"}),
        ("write_file", {"path": f"a/{'../' * 9}{outside}/new", "content": "x"}),
        run(f"ln -s {outside} hidden; ln -s {outside}/secret link"),
        ("read_file", {"path": "link"}),
        ("write_file", {"path": "hidden", "content": "A file where the hidden files need a folder."}),
        MEND,
    )
    assert [result.startswith("Error") for result in tool_results(row)] == [True] * 3 + [False, True, False, False]
    assert row["status"] == "pass"
    assert "hunter2" not in json.dumps(row)
    assert [path.name for path in outside.iterdir()] == ["secret"]


def test_a_mistake_gets_an_error_that_helps(work):
    mistakes = {
        "calc.py, test_calc.py": ("read_file", {"path": "src/calc.py"}),
        "\n    return a - b": ("edit_file", {"path": "calc.py", "old": "return a-b", "new": ""}),
        "3 times": ("edit_file", {"path": "calc.py", "old": "a", "new": "c"}),
        "write_file": ("edit_file", {"path": "calc.py", "old": "", "new": "c"}),
        "calc.py is a file": ("write_file", {"path": "calc.py/a", "content": ""}),
        "content": ("write_file", {"path": "calc.py", "text": ""}),
        "250 bytes": ("write_file", {"path": "a" * 300, "content": ""}),
        "NUL": run("echo \0"),
    }
    row = work(*mistakes.values())
    for hint, result in zip(mistakes, tool_results(row), strict=True):
        assert result.startswith("Error")
        assert hint in result
    assert row["transcript"][-1]["change"] == {}


def test_output_is_cut_and_a_long_file_is_read_in_parts(work):
    read = ("read_file", {"path": "/workspace/n"})
    printed, first, second = tool_results(work(run("seq 1500 | tee n"), read, (read[0], read[1] | {"start_line": 778})))
    assert 3000 < len(printed) < 3100
    assert (printed.split()[0], printed.split()[-4]) == ("1", "1500")
    # Lines 1 to 777 hold 9 × 2 + 90 × 3 + 678 × 4 = 3,000 characters.
    assert first.endswith("start_line=778.]")
    assert second.startswith("778\n")


def test_a_read_past_the_last_line_gives_the_file_from_its_start(work):
    (text,) = tool_results(work(("read_file", {"path": "calc.py", "start_line": 10})))
    assert text == f"[The file has no line 10, so this is from line 1.]\n{CALC}"


def test_what_a_command_makes_lasts_but_only_sources_are_stored(work):
    make = "mkdir empty target; touch target/CACHEDIR.TAG target/a; cp /bin/true built; mv calc.py b.py; chmod +x b.py"
    row = work(run(make), run("./built && cd empty && test -f ../target/a"))
    assert tool_results(row) == ["Exit status 0."] * 2
    change = row["transcript"][-1]["change"]
    stored = [(file["path"], file["text"], file.get("executable")) for file in change["files"]]
    assert stored == [("b.py", CALC, True), ("calc.py", None, None), ("empty/", "", None)]
    assert change["left_out"] == ["built"]


def test_cargo_keeps_its_build_and_sees_an_edit(project, work, need):
    need(shutil.which("cargo"), "cargo is missing")
    project.write("suites/calc/Cargo.toml", '[package]\nname = "hi"\nversion = "0.1.0"\nedition = "2021"\n')
    project.write("suites/calc/src/main.rs", 'fn main() { println!("before") }')
    edit = ("edit_file", {"path": "src/main.rs", "old": "before", "new": "after"})
    row = work(run("cargo build"), run("cargo run"), edit, run("cargo run -q"))
    _, unchanged, _, edited = tool_results(row)
    assert ("Compiling" in unchanged, "before" in unchanged, edited.split()[0]) == (False, True, "after")
    assert [file["path"] for file in row["transcript"][-1]["change"]["files"]] == ["Cargo.lock", "src/main.rs"]


def test_a_model_that_fills_its_context_with_work_fails(work):
    full = complaint(400, "the input length exceeds the context length")
    assert work(MEND, last=full)["status"] == "fail"
    assert work(last=full, status=1)["status"] == "error"


def test_an_answer_whose_commands_cannot_run_here_is_no_evidence(project, work):
    row = work(run("true"), MEND, status=1, env={"PATH": ""})
    assert row["status"] == "error"
    assert "bubblewrap" in row["error"]
    assert work(MEND, status=1, env={"PATH": ""})["status"] == "ungraded"
    assert [change["status"] for change in project.json("regrade")["changes"]] == ["pass"]


def test_the_hashes_follow_the_contents_and_not_the_checkout(project, work):
    def hashes():
        row = work()
        return row["ask_hash"], row["hash"]

    first, folder = hashes(), project.root / "suites"
    (folder / "calc/calc.py").write_text(CALC, encoding="utf-8-sig", newline="\r\n")
    project.write("suites/calc/__pycache__/calc.pyc", "left by a run")
    (folder / "calc").rename(folder / "moved")
    project.write("suites/quiz.toml", TASK.replace('"calc"', '"moved"'))
    assert hashes() == first
    project.write("suites/check.py", "raise SystemExit(1)")
    assert [new == old for new, old in zip(hashes(), first, strict=True)] == [True, False]
    project.write("suites/moved/notes.txt", "new")
    assert hashes()[0] != first[0]


def test_a_row_can_choose_the_workspace_and_the_hidden_folder(project, server, work):
    shutil.copytree(project.root / "suites/calc", project.root / "suites/other")
    project.write("suites/rows.csv", "task\ncalc\nother\n")
    for task, total in (("calc", 3), ("other", 4)):
        project.write(
            f"suites/hidden/{task}/check.py", f"import calc\nassert calc.add(1, 2) == {total}\nprint('all done')"
        )
    suite = TASK.replace('"calc"', '"{{ task }}"\ndataset = "rows.csv"')
    suite = suite.replace('"hidden/check.py" = { file = "check.py" }', 'hidden = { folder = "hidden/{{ task }}" }')
    project.write("suites/quiz.toml", suite)
    work(MEND)
    assert {row["name"]: row["status"] for row in project.rows()} == {"mend_1": "pass", "mend_2": "fail"}


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"calc"', '"nowhere"', "no folder suites/nowhere"),
        ('"calc"', '"."', "holds the suite itself"),
        ('"calc"', '"../.."', "outside the project"),
        ('"calc"', '"linked"', "linked/out is a link"),
        ('"calc"', '"keyed"', ".env can hold keys"),
        ('"calc"', "3", "must be text"),
        ('workspace = "calc"', "", "answer_file"),
        ('"hidden/check.py"', '"../check.py"', "not a file inside the folder"),
        ('"hidden/check.py"', "check.py", '"quotes"'),
        ('file = "check.py"', 'file = "chek.py"', 'did you mean "check.py"'),
        ('pattern = "all done"', 'answer_file = "hidden"', "two things"),
    ],
)
def test_a_faulty_task_is_refused_with_its_cause(project, old, new, said):
    lay_out_task(project, suite=TASK.replace(old, new))
    project.write("suites/keyed/.env", "KEY=hunter2")
    project.write("suites/linked/a", "").with_name("out").symlink_to(project.root / "fledge.toml")
    error = project.run("check", status=2).stderr
    assert 'suites/quiz.toml: test "mend"' in error
    assert said in error


def test_check_plays_the_examples_and_tries_the_untouched_folder(project):
    edit = '[{ tool = "run", arguments = { command = "sed -i s/-/%s/ calc.py" } }, "Done."]'
    lay_out_task(project, suite=f"{TASK}[test.examples]\npass = [{edit % '+'}, {edit % '*'}]\nfail = ['Done.']")
    [problem] = project.json("check", "--suite", "quiz", status=1)["problems"]
    assert "pass example 2" in problem["message"]
    lay_out_task(project)
    project.write("suites/calc/calc.py", CALC.replace("-", "+"))
    assert "the untouched workspace passes" in project.run("check", "--suite", "quiz").stderr


def test_the_site_shows_the_diff_as_text(project, work):
    work(MEND, ("write_file", {"path": "<i>.html", "content": "<script>alert(1)</script>\n"}))
    project.run("site", "build")
    [page] = (path.read_text() for path in (project.root / "site/answers").iterdir())
    assert re.search(r"<del>- +return a - b</del>\n<ins>\+ +return a \+ b</ins>", page)
    assert "<script>alert" not in page
    assert "<i>.html" not in page


def test_the_manuals_examples_tell_right_from_wrong(project, need):
    need(shutil.which("rustc"), "rustc is missing")
    page = (Path(__file__).parents[2] / "docs/workspaces.md").read_text(encoding="utf-8")
    for path, text in re.findall(r"(?s)`(suites/[\w/.]+)`:\n\n```\w+\n(.+?)```", page):
        project.write(path, text)
    found = project.json("check", "--suite", "double,calculator")
    assert (found["examples"], found["problems"]) == (4, [])
