"""The makers' chat templates, in the forms in which they ship."""

import json

import pytest

from merlin_site.chat.messages import Message
from merlin_site.providers.chat_template import ChatTemplate, read_template
from merlin_site.providers.faults import RejectedError

ASK, RULE = Message(role="user", content="Hi"), Message(role="system", content="Be brief.")
PLAIN = "{{ bos_token }}{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"


@pytest.mark.parametrize(
    ("config", "file"),
    [
        ({"bos_token": "<s>", "chat_template": PLAIN}, None),
        ({"bos_token": {"content": "<s>"}, "chat_template": [{"name": "default", "template": PLAIN}]}, None),
        ({"bos_token": "<s>", "chat_template": "outdated"}, PLAIN),
    ],
)
def test_a_template_is_found_wherever_it_is_kept(tmp_path, config, file):
    (tmp_path / "tokenizer_config.json").write_text(json.dumps(config))
    if file:
        (tmp_path / "chat_template.jinja").write_text(file)
    assert read_template(tmp_path).render([RULE, ASK]) == "<s>[system]Be brief.[user]Hi"


def test_the_dialect_is_that_of_transformers():
    source = """{% for m in messages %}
        {% generation %}
{{ {"z": "<é>", "a": 1} | tojson }}
        {%- endgeneration %}
        {% break %}
    {% endfor %}{{ enable_thinking is defined and enable_thinking }} {{ strftime_now("%Y") | length }}"""
    assert ChatTemplate(source=source).render([RULE, ASK], think=True) == '{"z": "<é>", "a": 1}True 4'


def test_a_model_with_no_system_role_still_gets_its_instructions():
    source = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}" + PLAIN
    assert ChatTemplate(source=source).render([RULE, ASK]) == "[user]Be brief.\n\nHi"


def test_a_template_cannot_reach_python():
    with pytest.raises(RejectedError, match="unsafe"):
        ChatTemplate(source="{{ messages.__class__.__base__.__subclasses__() }}").render([ASK])


@pytest.mark.parametrize(
    ("call", "marker"),
    [
        ("<tool_call>\n{{ c.function | tojson }}</tool_call>", "<tool_call>"),
        ("[CALLS] [{{ c.function | tojson }}]", "[CALLS]"),
        ("{{ c.function | tojson }}", ""),
        ("<function={{ c.function.name }}>{{ c.function.arguments | tojson }}", None),
        ("", None),
    ],
)
def test_tools_are_offered_only_where_ollama_can_read_the_calls(call, marker):
    turns = (
        "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% for c in m.tool_calls %}CALL{% endfor %}{% endfor %}"
    )
    turns = turns.replace("CALL", call)
    assert ChatTemplate(source="{{ tools | tojson }}" + turns).call_marker() == marker
    assert ChatTemplate(source=turns).call_marker() is None
