"""Each recipe of docs/recipes.md works as it is written: its files are saved, and its commands are run."""

import json
import re
import shlex

import pytest

from merlin_site.system.files import bundled
from tests.servers import Say

pytestmark = pytest.mark.slow
PAGE = (bundled("docs") / "recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"(?ms)^## (.*?)\n(.*?)(?=^## |\Z)", PAGE))
INVOICES = {
    "Alder": {"vendor": "Alder Tools", "number": "A-17", "due": "2027-03-03", "total": 80},
    "Brightwell": {"vendor": "Brightwell", "number": "0042", "due": "2027-01-09", "total": 1250.75},
    "Cove": {"vendor": "COVE PRINT", "number": "CP-9", "due": "2027-06-30", "total": 175.0},
}
JOINED = "SELECT c.name FROM customer c LEFT JOIN sale s ON s.customer_id = c.id"


@pytest.fixture
def cook(project, server, monkeypatch):
    """`cook(title)` saves every file on the page, runs that recipe's commands, and gives what each printed."""
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    server.models = {name: {"digest": name} for name in ("llama3.2:3b", "qwen3:8b", "qwen2.5:32b")}
    files = {}
    for introduction, language, text in re.findall(r"(?ms)(.*?)^```(\w+)\n(.*?)^```", PAGE):
        if language != "sh":
            path = re.findall(r"`(suites/\S+|fledge\.toml)`", introduction)[-1]
            files[path] = files.get(path, "") + text
    for path, text in files.items():
        project.write(path, text)

    def run(title):
        (commands,) = re.findall(r"(?ms)^```sh\n(.*?)^```", RECIPES[title])
        return [project.run(*shlex.split(line)[1:]).stdout for line in commands.splitlines()]

    return run


def scores(project, provider):
    return [row["score"] for row in project.json("show", provider)]


def invoice(asked, **changes):
    return json.dumps(next(fields for word, fields in INVOICES.items() if word in asked.prompt) | changes)


def query(asked, right=True):
    """A wrong query counts a total of exactly $100."""
    if "nothing" in asked.prompt:
        return f"Here it is:\n```sql\n{JOINED} WHERE s.dollars IS NULL;\n```"
    return f"```sql\n{JOINED} GROUP BY c.id HAVING sum(dollars) {'>' if right else '>='} 100 ORDER BY 1 DESC\n```"


def test_there_are_nine_recipes_and_no_file_is_longer_than_a_screen():
    assert len(RECIPES) == 9
    assert max(text.count("\n") for text in re.findall(r"(?ms)^```\w+\n(.*?)^```", PAGE)) <= 24


def test_extraction(cook, project, server):
    server.answer = lambda asked: invoice(asked) if asked.model == "qwen3:8b" else invoice(asked, total=1)
    _, compared, shown = cook("Extraction with credit by field")
    assert (scores(project, "qwen3:8b"), scores(project, "llama3.2:3b")) == ([1] * 3, [0.75] * 3)
    assert re.search(r"Score +100% +75%", compared)
    assert shown.count("has 3 of 4") == 3
    assert list(server.chats[0].body["format"]["properties"]) == list(INVOICES["Alder"])


def test_sql(cook, project, server):
    server.answer = lambda asked: query(asked, right=False)
    checked, _ = cook("SQL that must return the right rows")
    assert "0 faults, 0 warnings" in checked
    assert scores(project, "llama3.2:3b") == [1, 0]
    assert "Brightwell" in project.rows()[1]["checks"][0]["reason"]
    assert ["CREATE TABLE" in asked.prompt and "INSERT" not in asked.prompt for asked in server.chats] == [True] * 2


@pytest.mark.parametrize(
    ("message", "score"),
    [
        ("Raise the timeout to 30 s\n\nTen was too short.", 1),
        ("Raised the timeout to 30 s", 0.5),
        ("Raise the timeout to 30 s, since ten seconds were often too short", 0.5),
        ("Update client.py", 0),
    ],
)
def test_commit_messages(cook, project, server, message, score):
    server.answer = lambda asked: message
    cook("Commit messages from diffs")
    assert scores(project, "llama3.2:3b") == [score]
    assert "+TIMEOUT_S = 30" in server.chats[0].prompt


def test_a_long_document(cook, project, server):
    server.answer = lambda asked: "Answer: 30" if "notice" in asked.prompt else "It does not say.\nAnswer: unknown"
    cook("Questions on a long document")
    assert {row["name"]: row["status"] for row in project.rows()} == {"notice": "fail", "deposit": "pass"}
    for asked in server.chats:
        assert (asked.body["options"]["num_ctx"], "Amendment 1" in asked.body["messages"][0]["content"]) == (
            32768,
            True,
        )


@pytest.mark.parametrize(("arguments", "score"), [({"metres": 5.5}, 1), ({"metres": 5.5, "deck": "upper"}, 0)])
def test_function_calls(cook, project, server, arguments, score):
    call = Say(calls=[("ferry_fare", arguments)])
    server.answer = lambda asked: "Done." if asked.body["messages"][-1]["role"] == "tool" else call
    cook("Function calls from a data set")
    assert scores(project, "llama3.2:3b") == [score]
    (tool,) = server.chats[0].body["tools"]
    assert tool["function"]["parameters"]["properties"] == {"metres": {"type": "number"}, "deck": {"type": "string"}}


def test_judged_replies(cook, project, server):
    def answer(asked):
        if asked.model == "qwen2.5:32b":
            verdict = "pass" if "passed your case" in asked.prompt else "fail"
            return json.dumps({"reason": "As the rubric says.", "verdict": verdict})
        return "Sorry. I have passed your case on." if "parcel" in asked.prompt else "Sorry. Here is your refund."

    server.answer = answer
    checked, _, shown = cook("Judged support replies")
    assert "0 faults, 0 warnings" in checked
    assert scores(project, "llama3.2:3b") == [1, 0]
    assert shown.count("As the rubric says.") == 2


def test_two_prompts(cook, server):
    server.answer = lambda asked: invoice(asked, **({} if "clerk" in str(asked.body) else {"number": "", "due": ""}))
    _, compared = cook("Two prompts")
    assert re.search(r"Score +100% +50%", compared)
    assert server.events.count(("unload", "llama3.2:3b")) == 1


def test_two_quantisations(cook, server):
    server.answer = lambda asked: query(asked, right=asked.model.endswith("q8_0"))
    _, compared = cook("Two quantisations")
    assert re.search(r"Pass rate +50% +100%", compared)
    assert re.search(r"VRAM +1.0 GB +1.0 GB", compared)


def test_thinking_on_and_off(cook, server):
    server.answer = lambda asked: Say(query(asked, asked.body["think"]), thinking="Hm." * asked.body["think"])
    _, compared = cook("Thinking on and off")
    assert re.search(r"Pass rate +100% +50%", compared)
    limits = {(asked.body["think"], asked.body["options"]["num_predict"]) for asked in server.chats}
    assert limits == {(True, 1024 + 4096), (False, 1024)}
