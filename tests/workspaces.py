"""A small task in a workspace, and a model that follows a script."""

from tests.quizzes import lay_out
from tests.servers import Say

CALC = "def add(a, b):\n    return a - b\n"
VISIBLE = "from calc import add\nassert add(1, 2) == 3\n"
HIDDEN = "from calc import add\nassert add(40, 2) == 42\nprint('all done')\n"
TASK = """
[[test]]
name = "mend"
prompt = "Mend add."
workspace = "calc"
expected_tool_calls = 2

[[test.checks]]
type = "command"
files = { "hidden/check.py" = { file = "check.py" } }
run = "python test_calc.py && PYTHONPATH=. python hidden/check.py"
pattern = "all done"
"""
MEND = ("edit_file", {"path": "calc.py", "old": "a - b", "new": "a + b"})


def lay_out_task(project, *providers, suite=TASK):
    lay_out(project, *providers, suite=suite)
    for path, text in {"calc/calc.py": CALC, "calc/test_calc.py": VISIBLE, "check.py": HIDDEN}.items():
        project.write(f"suites/{path}", text)


def scripted(*calls, last="Done."):
    """A server's `answer` that makes these calls, one in each reply."""

    def answer(asked):
        step = sum(message["role"] == "assistant" for message in asked.body["messages"])
        return Say(calls=(calls[step],)) if step < len(calls) else last

    return answer


def run(command):
    return ("run", {"command": command})


def tool_results(row):
    return [message["content"] for message in row["transcript"] if message["role"] == "tool"]
