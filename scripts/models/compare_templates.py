"""Compares the prompts that Ollama renders for a model with those of the model's own chat template.

    python compare_templates.py TAG HUGGING_FACE_FOLDER

It needs `transformers`, and an Ollama at OLLAMA_HOST that holds the tag. Ollama sorts a tool's parameters and a call's
arguments by name, so the cases are sorted too.
"""

import difflib
import json
import os
import sys
import time
import urllib.request
from datetime import date
from importlib import import_module
from typing import Any

Json = dict[str, Any]

MODELFILE_DATE = date(2026, 12, 26)
PROPERTIES = {"count": {"type": "integer", "description": "How many."}, "size": {"type": "string", "enum": ["S", "L"]}}
FUNCTIONS = [
    {
        "name": "order",
        "description": "Places a customer's order.",
        "parameters": {"type": "object", "properties": PROPERTIES, "required": ["size", "count"]},
    },
    {"name": "stock", "description": "What is in stock.", "parameters": {"type": "object", "properties": {}}},
]
TOOLS = [{"type": "function", "function": function} for function in FUNCTIONS]
CALLS = [{"name": "order", "arguments": {"count": 2, "size": "L"}}, {"name": "stock", "arguments": {}}]
SYSTEM = {"role": "system", "content": "Be brief."}
USER = {"role": "user", "content": "Two large ones,\nplease."}
REPLY = {"role": "assistant", "content": "Done."}
CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": call} for call in CALLS]}
RESULT = {"role": "tool", "content": '{"ok": true}'}
PLAIN_CASES: list[list[Json]] = [[USER], [SYSTEM, USER], [USER, REPLY, USER], [SYSTEM, USER, REPLY, USER]]
TOOL_CASES: list[list[Json]] = [[USER], [SYSTEM, USER], [USER, CALL, RESULT, RESULT, REPLY, USER]]


def by_ollama(tag: str, messages: list[Json], tools: list[Json] | None) -> str:
    body = {"model": tag, "messages": messages, "tools": tools, "stream": False, "_debug_render_only": True}
    with urllib.request.urlopen(f"http://{os.environ['OLLAMA_HOST']}/api/chat", json.dumps(body).encode()) as response:
        return str(json.load(response)["_debug_info"]["rendered_template"])


def calls_as_text(tag: str) -> str:
    """The models' own templates leave out `tool_calls`, and expect the text that the model wrote."""
    if tag.startswith("granite"):
        return f"<|tool_call|>{json.dumps(CALLS)}"
    return "\n".join(f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in CALLS)


def main(tag: str, folder: str) -> int:
    tokenizer = import_module("transformers").AutoTokenizer.from_pretrained(folder)
    cases: list[tuple[list[Json], list[Json] | None]] = [(messages, None) for messages in PLAIN_CASES]
    if "tools" in tokenizer.chat_template:
        cases += [(messages, TOOLS) for messages in TOOL_CASES]
    same = 0
    for messages, tools in cases:
        expected = tokenizer.apply_chat_template(
            [message | {"content": calls_as_text(tag)} if message is CALL else message for message in messages],
            tools=tools,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=tag.endswith("-think"),
        )
        for form in ("%B %d, %Y", "%d %B %Y"):
            expected = expected.replace(time.strftime(form), MODELFILE_DATE.strftime(form))
        rendered = by_ollama(tag, messages, tools)
        same += rendered == expected
        sys.stdout.writelines(difflib.unified_diff(expected.splitlines(True), rendered.splitlines(True)))
    print(f"{tag}: {same} of {len(cases)} prompts are the same")
    return int(same < len(cases))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
