"""A generator of the user's own makes a workspace and its hidden files."""

import pytest

from merlin_site.sandbox import unavailable_reason

SUITE = """
[[test]]
name = "scale"
generator = "scale.py"
count = 2
prompt = "Mend calc.py, which should multiply by {{ factor }}."
workspace = "{{ files }}"

[[test.checks]]
type = "command"
run = "python check.py"
pattern = "All checks passed"
files = "{{ hidden }}"

[test.examples]
pass = [[{ tool = "edit_file", arguments = { path = "calc.py", old = "+", new = "*" } }, "Done."]]
fail = [[{ tool = "edit_file", arguments = { path = "calc.py", old = "+", new = "-" } }, "Done."]]
"""
GENERATOR = """
def make(rng, level):
    factor = rng.randint(3, 9999)
    check = f"from calc import scale\\nassert scale(7) == {7 * factor}\\nprint('All checks passed')\\n"
    return {"factor": factor, "files": FILES, "hidden": {"check.py": check}}
"""


def write(project, files):
    project.write("suites/mine.toml", SUITE)
    project.write("suites/scale.py", GENERATOR.replace("FILES", files))


@pytest.mark.slow
def test_each_row_is_graded_in_its_own_workspace(project, need):
    need(unavailable_reason() is None, "needs the sandbox")
    write(project, '{"calc.py": f"def scale(n):\\n    return n + {factor}\\n"}')
    report = project.json("check", "--suite", "mine", status=None)
    assert (report["tests"], report["problems"]) == (2, [])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ('{"../calc.py": ""}', '"../calc.py" is not a file inside the folder'),
        ('{"calc.py": 3}', '"calc.py" is not text'),
        ('{"a": "", "a/b": ""}', '"a" is the path of two things'),
        ('{"a": "", "./a": ""}', '"a" is the path of two things'),
        ('{f"{n}.py": "" for n in range(2001)}', "limit of 2,000 files"),
        ('"folder"', "a row cannot choose the folder"),
    ],
)
def test_files_that_make_no_workspace_are_refused_with_their_row(project, files, words):
    write(project, files)
    project.write("suites/folder/calc.py", "")
    (problem,) = project.json("check", "--suite", "mine", status=None)["problems"]
    assert words in str(problem).replace('\\"', '"')
    assert "scale.py, row 1" in str(problem)
