import json
import tomllib

import pytest

from tests.servers import Say

STRING = {"type": "string"}
SCHEMAS = {
    "read": {"type": "object", "properties": {"path": STRING}, "required": ["path"]},
    "commit": {"type": "object", "properties": {"branch": STRING, "message": STRING}, "required": ["message"]},
}
CALLS = [("read", {"path": "a.py"}), ("commit", {"branch": "fix", "message": "Mend"})]
TOOLS = [{"type": "function", "function": {"name": name, "parameters": schema}} for name, schema in SCHEMAS.items()]


def in_openais_form(question="Mend a.py"):
    messages = [{"role": "system", "content": "You code."}, {"role": "user", "content": question}]
    for name, arguments in CALLS:
        call = {"id": name, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": name, "content": "ok"})
    return {"tools": TOOLS, "messages": [*messages, {"role": "assistant", "content": "I mended it."}]}


def in_anthropics_form():
    messages = [{"role": "user", "content": [{"type": "text", "text": "Mend a.py"}]}]
    for name, arguments in CALLS:
        use = {"type": "tool_use", "id": f"toolu_{name}", "name": name, "input": arguments}
        messages.append({"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, use]})
        messages.append(
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": use["id"], "content": "ok"}]}
        )
    tools = [{"name": name, "input_schema": schema} for name, schema in SCHEMAS.items()]
    return {"system": "You code.", "tools": tools, "messages": messages}


def said(reply, question="Sort this ticket."):
    return {"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": reply}]}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def imported(project, text, *options, name="log", status=0):
    (project.root / "log.json").write_bytes(text.encode())
    done = project.run("import", "chats", "log.json", "--name", name, *options, status=status)
    suite = project.root / f"suites/{name}.toml"
    return done.stdout + done.stderr, tomllib.loads(suite.read_text())["test"] if suite.exists() else []


def statuses(project, server):
    project.write("fledge.toml", server.provider())
    project.run("bench", "--suite", "log")
    return [row["status"] for row in project.rows()]


@pytest.mark.parametrize(("branch", "expected"), [("fix", ["pass", "pass"]), ("main", ["fail", "pass"])])
def test_a_call_is_held_to_the_log_but_not_to_its_free_text(project, server, branch, expected):
    output, tests = imported(project, lines(in_openais_form()))
    commit = ("commit", {"branch": branch, "message": "Quite other words"})
    server.answer = lambda asked: Say(calls=[CALLS[0] if len(asked.body["messages"]) == 2 else commit])
    assert sorted(statuses(project, server)) == expected
    assert len({test["messages_file"] for test in tests}) == 1
    assert "The log's own model is the key" in output
    assert "Mend a.py" not in "".join(path.read_text() for path in (project.root / "results").rglob("*.*"))
    assert "Dropped 1: a reply in prose" in output


def test_every_way_of_saving_a_log_gives_the_same_tests(project):
    whole = in_openais_form()
    asked = [whole | {"messages": whole["messages"][:end]} for end in (2, 4)]
    replies = [{"choices": [{"message": whole["messages"][end]}]} for end in (2, 4)]
    ways = [
        "\ufeff" + json.dumps([whole], indent=2).replace("\n", "\r\n"),
        json.dumps({"conversations": [whole]}),
        lines(whole, whole).replace("\n", "\r"),
        "\n" + lines(in_anthropics_form()) * 2,
        lines(*({"request": request, "response": reply} for request, reply in zip(asked, replies, strict=True))),
    ]
    wanted = [(test["name"], test["checks"]) for test in imported(project, lines(whole))[1]]
    assert len(wanted) == 2
    for number, text in enumerate(ways):
        assert [(test["name"], test["checks"]) for test in imported(project, text, name=f"s{number}")[1]] == wanted


def as_items(messages):
    """As the Responses API has them."""
    for message in messages:
        if calls := message.get("tool_calls"):
            yield {"type": "reasoning", "summary": []}
            yield {"type": "function_call", "call_id": calls[0]["id"], **calls[0]["function"]}
        elif message["role"] == "tool":
            yield {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        else:
            yield {"type": "message", **message, "content": [{"type": "input_text", "text": message["content"]}]}


def test_the_logs_of_other_protocols_and_of_proxies_give_the_same_tests(project):
    *before, reply, _, _ = in_openais_form()["messages"]
    flat = [{"type": "function"} | tool["function"] for tool in TOOLS]
    responses = {"instructions": "You code.", "input": list(as_items(before[1:])), "tools": flat}
    records = [
        in_openais_form(),
        {"request": responses, "response": {"output": list(as_items([reply]))}},
        {"request": {"messages": before, "tools": TOOLS}, "response": {"message": reply, "done": True}},
        {"messages": before, "model_parameters": {"tools": TOOLS}, "response": {"choices": [{"message": reply}]}},
    ]
    made = [imported(project, lines(record), name=f"s{n}")[1] for n, record in enumerate(records)]
    wanted, *others = ([(test["name"], test["checks"]) for test in tests] for tests in made)
    assert (len(wanted), others) == (2, [wanted] * 3)


def test_sessions_that_are_joined_in_one_file_stay_apart(project):
    def session(question):
        items = as_items(in_openais_form(question)["messages"][1:])
        return [{"type": "session_meta", "payload": {}}, *({"type": "response_item", "payload": i} for i in items)]

    _, tests = imported(project, lines(*session("One"), *session("Two")))
    assert [test["messages_count"] for test in tests] == [1, 3, 1, 3]


def test_the_calls_of_one_reply_stay_together_though_a_result_is_logged_between_them(project):
    question, *steps = in_anthropics_form()["messages"]
    records = [{"parentUuid": None, "message": question}, *({"message": step | {"id": "one"}} for step in steps)]
    output, (test,) = imported(project, lines(*records, *records))
    assert [check.get("name") for check in test["checks"]] == ["read", "commit", None]
    assert "Dropped 1: the log has already answered" in output


@pytest.mark.parametrize("content", [[{"type": "document"}], "I gave that call no result."])
def test_a_message_that_cannot_be_read_spoils_only_what_follows_it(project, content):
    messages = in_openais_form()["messages"]
    messages[5] = {"role": "user", "content": content}
    output, tests = imported(project, lines(*messages))
    assert (len(tests), "cannot be read (from line 1, message 6: " in output) == (2, True)


def test_a_log_of_bare_messages_gets_the_tools_that_it_calls(project, server):
    _, tests = imported(project, lines(*in_openais_form()["messages"]))
    server.answer = lambda asked: Say(
        calls=[CALLS[0] if len(asked.body["messages"]) == 2 else ("commit", {"branch": "fix"})]
    )
    assert (len(tests), sorted(statuses(project, server))) == (2, ["fail", "pass"])
    assert [tool["function"]["name"] for tool in server.chats[0].body["tools"]] == ["commit", "read"]


def test_a_reply_in_json_is_held_to_its_fields(project, server):
    logged = {"kind": "bug", "owner": None, "items": [{"id": 1, "why": "It fails on every start"}]}
    answers = {
        "reworded": (logged | {"items": [{"id": 1, "why": "Crash"}]}, "pass"),
        "wrong field": (logged | {"kind": "task"}, "fail"),
        "wrong item": (logged | {"items": [{"id": 2, "why": "Crash"}]}, "fail"),
        "no free text": (logged | {"items": [{"id": 1}]}, "fail"),
    }
    records = [said(json.dumps(logged), question) for question in answers]
    output, tests = imported(project, lines(*records, said('{"summary": "Bad"}')))
    server.answer = lambda asked: json.dumps(answers[asked.prompt][0])
    statuses(project, server)
    by_name = {row["name"]: row["status"] for row in project.rows()}
    assert [by_name[test["name"]] for test in tests] == [status for _, status in answers.values()]
    assert "Dropped 1: only free text" in output


def test_with_a_judge_prose_becomes_a_test_that_has_examples(project, server):
    project.write("fledge.toml", server.provider())
    _, tests = imported(project, lines(said("Paris.", "France?"), said("Rome.", "Italy?")), "--judge", "m:1b")
    assert tests[1]["examples"] == {"pass": ["Rome."], "fail": ["Paris."]}
    assert tests[1]["checks"][0]["rubric"].endswith("Rome.")
    project.run("check", "--suite", "log")


def test_what_cannot_be_read_or_asked_is_named_and_passed_over(project):
    needs_more = {"type": "object", "required": ["author"]}
    wrong_tool = in_openais_form("Other") | {"tools": [TOOLS[0], {"name": "commit", "parameters": needs_more}]}
    records = [
        {"messages": [{"role": "robot"}]},
        {"event": 1},
        said('{"a": "{{ file(\'x\') }}", "b": "{{file(\'x\')}}"}'),
    ]
    text = '{"messages": [\n' + lines(*records, wrong_tool, said("[1]", "x" * 400_000), said("[1]", "Last"))
    output, tests = imported(project, text)
    assert len(tests) == 2
    for named in ("UTF-8 (line 1)", "(line 2, message 1: unknown role", '"messages" (line 3)', "(line 4, its text"):
        assert named in output
    assert "were offered (line 5)" in output
    assert "Dropped 1: the conversation before it needs a context" in output
    project.run("check", "--suite", "log")


def test_a_long_log_is_sampled_and_a_long_conversation_gets_its_context(project):
    output, tests = imported(project, lines(*(said("[1]", f"{n}" * 30_000) for n in range(9))), "--limit", "4")
    assert [test["context_tokens"] for test in tests] == [16_384] * 4
    assert "Dropped 5: outside an even sample of 4" in output


def test_a_key_in_the_log_is_not_written(project):
    key = "sk-" + "A1b2" * 6
    imported(project, lines(said(json.dumps({"used": key}), f"Use\n{key}")))
    written = "".join(path.read_text() for path in (project.root / "suites").rglob("*.*"))
    assert (key in written, written.count("[key]")) == (False, 2)


def test_a_token_and_the_password_of_an_address_are_not_written(project):
    imported(project, lines(said("[1]", "Bearer abc123def456 opens postgres://postgres:postgres@db")))
    (file,) = (project.root / "suites/log").iterdir()
    assert "Bearer [key] opens postgres://postgres:[key]@db" in file.read_text()


@pytest.mark.slow
def test_a_log_past_the_limit_or_with_no_test_writes_nothing(project):
    assert "No test was kept" in imported(project, lines(said("Prose.")), status=1)[0]
    with (project.root / "log.json").open("wb") as file:
        file.truncate(2**30)
    assert "limit of 256 MiB" in project.run("import", "chats", "log.json", "--name", "big", status=2).stderr
    assert not (project.root / "suites").exists()
