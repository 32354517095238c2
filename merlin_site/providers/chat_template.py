"""The chat template that a model's makers ship with it, rendered as the transformers library renders it."""

import functools
import json
import os
import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import NoReturn

import jinja2
import msgspec
from jinja2.sandbox import ImmutableSandboxedEnvironment
from msgspec import Struct

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.providers.faults import RejectedError
from merlin_site.providers.protocol import Json, as_object, chat_message, function_tools, thinking_before_calls
from merlin_site.suites.records import Tool

GREETING = Message(role="user", content="Hello")
_SAMPLE_TOOL = Tool(name="sample_tool", description="A sample", result="")
# Mistral's templates refuse a call whose id is not nine characters long.
_SAMPLE_CALL = ToolCall(name=_SAMPLE_TOOL.name, arguments={"sample": 1}, id="sample123")
# This tag marks the assistant's words for training, and prints nothing.
_GENERATION_TAG = re.compile(r"(\{%-?\s*)(end)?generation(?=\s*-?%\})")


class ChatTemplate(Struct, frozen=True, kw_only=True):
    source: str
    special_tokens: dict[str, str] = {}
    """Variables such as `bos_token`."""

    def render(self, messages: Sequence[Message], tools: Sequence[Tool] = (), think: bool | None = None) -> str:
        """The whole prompt for the model's next reply."""
        switch = {} if think is None else {"enable_thinking": think}
        try:
            return _compile(self.source).render(
                messages=[
                    chat_message(m, as_object, reasoning_content=thinking_before_calls(m), name=m.tool_name)
                    for m in messages
                ],
                tools=function_tools(tools).get("tools"),
                documents=None,
                add_generation_prompt=True,
                **switch,
                **self.special_tokens,
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            if len(messages) < 2 or messages[0].role != "system":
                raise RejectedError(f"the model's chat template cannot render the conversation ({error})") from error
        # A model with no system role is given those instructions at the start of the first question.
        system, first, *rest = messages
        return self.render([Message(role="user", content=f"{system.content}\n\n{first.content}"), *rest], tools, think)

    def call_marker(self) -> str | None:
        """The text that opens a tool call, or None unless the template lists tools and writes their calls in JSON."""
        try:
            offered = self.render([GREETING], [_SAMPLE_TOOL])
            call = Message(role="assistant", content="", tool_calls=(_SAMPLE_CALL,))
            called, spoke = (
                self.render([GREETING, reply], [_SAMPLE_TOOL])
                for reply in (call, Message(role="assistant", content="."))
            )
        except RejectedError:
            return None
        written = called[len(os.path.commonprefix([called, spoke])) :]  # noqa: RUF071  These are not paths.
        match = re.match(rf'([^{{]*?)\[?\s*\{{\s*"name":\s*"{_SAMPLE_TOOL.name}"', written)
        return match[1].strip() if match and _SAMPLE_TOOL.name in offered else None


class _NamedTemplate(Struct):
    name: str
    template: str


def read_template(folder: Path) -> ChatTemplate | None:
    """None for a model that has no chat template."""
    config = read_settings(folder / "special_tokens_map.json") | read_settings(folder / "tokenizer_config.json")
    file = folder / "chat_template.jinja"
    found = file.read_text(encoding="utf-8-sig") if file.exists() else config.get("chat_template")
    source = msgspec.convert(found, str | list[_NamedTemplate] | None)
    if isinstance(source, list):
        source = next((named.template for named in source if named.name == "default"), None)
    tokens = {name: token.get("content") if isinstance(token, dict) else token for name, token in config.items()}
    special = {name: token for name, token in tokens.items() if name.endswith("_token") and isinstance(token, str)}
    return ChatTemplate(source=source, special_tokens=special) if source else None


def read_settings(file: Path) -> Json:
    """One of a model's optional JSON files."""
    return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Json) if file.exists() else {}


@functools.cache
def _compile(source: str) -> jinja2.Template:
    # The template comes from a download, so it runs in Jinja's sandbox.
    environment = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda form: datetime.now().astimezone().strftime(form)
    return environment.from_string(_GENERATION_TAG.sub(lambda tag: tag[1] + ("endif" if tag[2] else "if true"), source))


def _refuse(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)
