import json
import tomllib

from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites.loading import load_suite

# Each assertion, a reply that promptfoo passes, and those that it fails.
STRICTNESS = [
    ({"type": "contains", "value": "Cat"}, "Cats", "cats"),
    ({"type": "icontains", "value": "Cat"}, "cats", "dogs"),
    ({"type": "not-contains", "value": "Cat"}, "cats", "Cats"),
    ({"type": "not-icontains", "value": "Cat"}, "dogs", "cats"),
    ({"type": "contains-any", "value": ["A.", "B"]}, "xA.", "a. Ax b"),
    ({"type": "icontains-any", "value": "A., B"}, "xb", "Ax"),
    ({"type": "contains-all", "value": ["A", 2]}, "2\nA", "a2", "A"),
    ({"type": "not-icontains-all", "value": ["A", "B"]}, "a", "b a"),
    ({"type": "equals", "value": "Yes"}, "Yes", "yes", "Yes\n", "Yes."),
    ({"type": "not-equals", "value": 4}, "44", "4"),
    ({"type": "equals", "value": {"a": None}}, '{"a": null}', '{"a": 0}'),
    ({"type": "starts-with", "value": "Hi"}, "Hi you", "hi", "Oh\nHi"),
    ({"type": "regex", "value": r"^\d[$]$"}, "4$", "4$\n", "\u0664$"),
    ({"type": "is-json"}, "[1]", "```json\n[1]\n```"),
    ({"type": "is-json", "value": {"required": ["a"]}}, '{"a": 1}', '{"b": 1}'),
    ({"type": "contains-json"}, 'Here: {"a": 1}', "Here: [1]"),
    ({"type": "word-count", "value": {"min": 2, "max": 3}}, "- a", "one", "a b c d"),
    ({"type": "assert-set", "assert": [{"type": "contains", "value": "{{ word }}"}]}, "pear", "{{ word }}"),
]


def imported(project, config, status=0):
    project.write("promptfooconfig.yaml", config if isinstance(config, str) else json.dumps(config))
    done = project.run("import", "promptfoo", "promptfooconfig.yaml", "--name", "s", status=status)
    return done.stdout + done.stderr, () if status else load_suite(project.root / "suites/s.toml").tests


def test_each_check_is_as_strict_as_its_assertion(project):
    written = [{"vars": {"word": "pear"}, "assert": [assertion]} for assertion, *_ in STRICTNESS]
    _, tests = imported(project, {"prompts": ["Say it."], "tests": written})
    for test, (assertion, *replies) in zip(tests, STRICTNESS, strict=True):
        found = [Grader().grade(test, play(test, reply)).status for reply in replies]
        assert found == ["pass", *["fail"] * (len(replies) - 1)], assertion


def test_prompts_variables_defaults_and_files_are_combined(project):
    project.write("prompts.txt", "Say {{word}} in {{ language }}.{{unset}}\n---\n{{ word | upper }}\n")
    project.write(
        "chat.json", '[{"role": "system", "content": "{{language}}"}, {"role": "user", "content": "{{word}}"}]'
    )
    project.write("word.txt", 'a "quote"\n')
    project.write("tests.csv", "\ufeffword,__expected1,__expected2\r\nsun,icontains: Sol,sol\r\n\r\n")
    _, tests = imported(
        project,
        """
        prompts: [file://prompts.txt, file://chat.json]
        defaultTest:
          vars: {language: no}
          assert: [{type: not-contains, value: 12:30}]
        tests:
          - vars: {word: file://word.txt}
          - vars: {word: [cat, dog], language: French}
          - file://tests.csv
        """,
    )
    assert [test.prompt for test in tests[::3]] == [
        'Say a "quote" in no.',
        "Say cat in French.",
        "Say dog in French.",
        "Say sun in no.",
    ]
    assert (tests[1].prompt, tests[2].system, tests[2].history[0].content) == ('A "QUOTE"', "no", 'a "quote"')
    assert [check.value or check.pattern for check in tests[-1].checks] == ["12:30", "Sol", r"\Asol\Z"]


def test_templates_are_read_as_nunjucks_reads_them(project):
    prompt = "{% for k, v in pairs %}{{ k }}={{ v }} {% endfor %}{{ (text | load).a | dump }}"
    test = {"vars": {"pairs": {"id": True}, "text": '{"a": "b"}'}, "assert": [{"type": "is-json"}]}
    assert imported(project, {"prompts": {prompt: "label"}, "tests": [test]})[1][0].prompt == 'id=true "b"'


def test_a_test_that_cannot_be_matched_is_left_out_whole_and_named(project):
    good = {"type": "contains", "value": "a"}
    others = [
        {"assert": [good, {"type": "javascript", "value": "true"}]},
        {"assert": [good | {"transform": "output.trim()"}]},
        {"assert": [good], "threshold": 0.5},
        {"assert": [good], "options": {"transform": "output"}},
        {"assert": [{"type": "is-json", "value": {"type": "string", "format": "email"}}]},
        {"assert": [{"type": "contains", "value": "{{ env.KEY }}"}]},
        {"assert": [good], "vars": {"word": "file://../outside.txt"}},
        {"assert": [good | {"weight": 0}]},
    ]
    output, tests = imported(project, {"prompts": ["Say {{word}}"], "tests": [{"assert": [good]}, *others]})
    assert [test.name for test in tests] == ["test_1"]
    assert 'no check for "javascript" (test_2)' in output
    assert all(f"(test_{number})" in output for number in range(2, 10))


def test_the_providers_are_printed_as_toml_without_their_keys(project):
    openai = {"id": "openai:chat:gpt-x", "config": {"temperature": 0.5, "apiKey": "hunter2"}}
    providers = ["ollama:chat:qwen3:4b", openai, "https://user:hunter2@example.invalid"]
    config = {"prompts": ["Hi"], "providers": providers, "tests": [{"assert": [{"type": "is-json"}]}]}
    output, _ = imported(project, config)
    pasted = output.partition("fledge.toml:")[2].partition("Kept")[0]
    assert tomllib.loads(pasted)["merlin"]["providers"] == {
        "qwen3-4b": {"type": "ollama", "model": "qwen3:4b"},
        "gpt-x": {"type": "openai", "model": "gpt-x", "api_key_env": "OPENAI_API_KEY", "options": {"temperature": 0.5}},
    }
    assert "hunter2" not in output
    project.write("fledge.toml", pasted)
    project.run("check")


def test_a_model_that_comes_twice_gets_two_names_and_its_choice_of_prompts_is_named(project):
    providers = [{"id": "ollama:m", "config": {"temperature": t}, "prompts": ["one"]} for t in (0, 1)]
    project.write("warm.json", json.dumps(providers.pop()))
    providers.append("file://warm.json")
    output, _ = imported(
        project, {"prompts": ["Hi"], "providers": providers, "tests": [{"assert": [{"type": "is-json"}]}]}
    )
    pasted = tomllib.loads(output.partition("fledge.toml:")[2].partition("Kept")[0])["merlin"]["providers"]
    assert {name: table["options"]["temperature"] for name, table in pasted.items()} == {"m": 0, "m-2": 1}
    assert "# Not carried over: prompts." in output


def test_a_broken_configuration_is_refused_with_its_place(project):
    assert "line 2" in imported(project, "prompts: [a]\n\ttests: []", status=2)[0]
    assert "there is no file" in imported(project, "prompts: [file://gone.txt]", status=2)[0]
    assert "not laid out as promptfoo expects" in imported(project, "prompts: [Hi]\ntests: [4]", status=2)[0]
