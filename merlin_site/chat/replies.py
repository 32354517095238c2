"""Separates a model's answer from what comes with it: thinking, leaked tokens and tool calls written as text."""

import re
from collections.abc import Collection, Sequence
from itertools import islice

from msgspec.structs import replace

from merlin_site.chat.messages import Delivered, Message, split_thinking

LEAKED_TOKEN, CALL_AS_TEXT, SWALLOWED = "leaked_token", "call_as_text", "swallowed"
ANSWER_MARKS, RAN_ON, ONLY_THINKING, JOINED_CALLS = "answer_marks", "ran_on", "only_thinking", "joined_calls"
QUIRKS = {
    LEAKED_TOKEN: "an end token leaked",
    CALL_AS_TEXT: "a tool call came as text",
    SWALLOWED: "the server swallowed the output",
    ANSWER_MARKS: "marks around the answer leaked",
    RAN_ON: "the model ran on into a question of its own",
    ONLY_THINKING: "the server's reasoning parser left only thinking",
    JOINED_CALLS: "the server's stream joined the arguments of two tool calls",
}
"""What a row's `quirks` can hold, and how each is said."""

# An empty answer costs a few tokens of its own: an end token, and perhaps empty thinking tags.
_MOST_TOKENS_OF_NOTHING = 7

_END_TOKEN = (
    r"<\|(?:im_end|endoftext|end_of_text|eot_id|eom_id|eot|end|return|END_OF_TURN_TOKEN)\|>"
    r"|</?end_of_turn>|<turn\|>|</s>|<eos>|<seed:eos>|<｜end▁of▁sentence｜>"
)
_NEXT_TURN = r"<\|(?:im_start|start_header_id|start_of_role|user|assistant)\|>|<start_of_turn>|<\|turn>|\[INST\]"
# Only at the end, or where the model runs on into another turn. Elsewhere the answer is speaking of the token.
_LEAK = re.compile(rf"({_END_TOKEN})(?:\s*+(?:{_END_TOKEN}))*+(?P<ends>\s*+(?:\Z|{_NEXT_TURN}))?")
_ANSWER_MARKS = {
    "<response>": "</response>",
    "<|begin_of_solution|>": "<|end_of_solution|>",
    "<|START_RESPONSE|>": "<|END_RESPONSE|>",
}
_BOX = re.compile(r"(?<!`)<\|begin_of_box\|>((?:(?!<\|begin_of_box).)*?)<\|end_of_box\|>", re.DOTALL)
_MARKED_ANSWER = re.compile(r"(?<!`)<\|(?:begin_of_box|begin_of_solution|START_RESPONSE)\|>")
_TURN = re.compile(
    r"^[#* ]{0,8}(?:(?:question|problem|q|user|human)\*{0,2}:[*\s]*+(?P<question>.*)|(?:final answer|answer|a)\*{0,2}:)"
    r"|^#### ?[\d,.]*\d$",
    re.IGNORECASE | re.MULTILINE,
)

# OpenAI's Harmony format, as gpt-oss writes it.
_HARMONY_START = re.compile(r"\s*+(?:<\|start\|>assistant)?<\|channel\|>")
_HARMONY_PART = re.compile(
    r"<\|channel\|>(\w++)(.{0,200}?)<\|message\|>(.*?)(?=<\|(?:end|return|call|start|channel)\|>|\Z)", re.DOTALL
)
_HARMONY_WITHOUT_TOKENS = re.compile(r"analysis(?=[A-Z])(.*?)assistantfinal(.*)", re.DOTALL)

_CALL_MARK = re.compile(
    r"<\|?(?:\w{1,10}:)?(?:tool_calls?|function_calls?|tool_calls?_\w{1,20}|python_tag)\|?>|<function=|<invoke name="
    r"|\[TOOL_CALLS\]|<｜tool▁call|\bto=functions\.|\bfunctools(?=\[\{)"
)
_OPENS_WITH_JSON = re.compile(r"\s*+(?:```\w*+|<tools>)?\s*+\[?\s*+\{")
_ARGUMENTS_KEY = re.compile(r"""["'](?:arguments|parameters|args|input)["']\s*+:""")


def read_reply(message: Message) -> Message:
    """The reply with only its answer in `content`. It starts from the raw text, so it can be applied again."""
    if message.role != "assistant" or message.written:
        return message
    raw = message.raw or Delivered(content=message.content, thinking=message.thinking)
    inline, answer = _harmony(raw.content) or split_thinking(raw.content, may_be_open=not raw.thinking)
    thinking = "\n".join(filter(None, (raw.thinking, inline)))
    answer, leaked_token = _without_end_token(answer)
    if thinking or _MARKED_ANSWER.match(answer.lstrip()):
        answer = _unwrapped(answer)
    answer = _BOX.sub(lambda box: rf"\boxed{{{box[1]}}}", answer)
    kept = None if answer == raw.content else raw
    return replace(message, content=answer, thinking=thinking, leaked_token=leaked_token, raw=kept)


def quirks_of(conversation: Sequence[Message], tools: Collection[str]) -> set[str]:
    """What is odd in the reply that ends a conversation, once `read_reply` has read it."""
    reply = conversation[-1]
    called = {call.name for message in conversation if not message.written for call in message.tool_calls}
    delivered = reply.raw or reply
    is_silent = not (delivered.content.strip() or reply.tool_calls or reply.truncated or reply.filtered)
    found = {
        LEAKED_TOKEN: reply.leaked_token,
        ANSWER_MARKS: reply.raw and _MARKED_ANSWER.search(reply.raw.content),
        RAN_ON: _runs_on(reply.content, conversation),
        CALL_AS_TEXT: not reply.tool_calls and writes_call(reply.content, tools, called),
        SWALLOWED: tools and reply.unseen_tokens > _MOST_TOKENS_OF_NOTHING and not reply.truncated,
        ONLY_THINKING: is_silent and delivered.thinking.strip(),
        JOINED_CALLS: any(_are_joined(call.arguments) for call in reply.tool_calls),
    }
    return {quirk for quirk, applies in found.items() if applies}


def _runs_on(text: str, conversation: Sequence[Message]) -> bool:
    """Whether it answers, makes up a question, and answers that. A quiz that was asked for opens with a question."""
    if not (turns := [turn["question"] for turn in islice(_TURN.finditer(text), 50)]):
        return False
    asked = "\n".join(message.content for message in conversation if message.role == "user")
    own = [turn for turn in turns if turn is None or turn.strip("* \r").casefold() not in asked.casefold()]
    return re.match("a+q+a", "".join("a" if turn is None else "q" for turn in own)) is not None


def _are_joined(arguments: object) -> bool:
    """Only arguments that are no JSON object are kept as text."""
    return isinstance(arguments, str) and re.search(r'\A\s*+\{.*?\}\s*+\{\s*+["}]', arguments, re.DOTALL) is not None


def writes_call(text: str, tools: Collection[str], called: Collection[str] = ()) -> bool:
    """Whether an answer is a call to one of `tools`, which nothing ran. A call that a sentence only quotes is not.

    Nor is one below some prose, if that tool was really `called`: the answer is then reporting its work.
    """
    if not tools:
        return False
    names = "|".join(map(re.escape, tools))
    named = re.compile(rf"(?<![\w-])(?:{names})(?![\w-])")
    if _CALL_MARK.match(text.lstrip()):
        return True
    if any(named.search(text, mark.end(), mark.end() + 200) for mark in _CALL_MARK.finditer(text)):
        return True
    if _is_bare_call(text, names):
        return True
    unused = "|".join(re.escape(tool) for tool in tools if tool not in called)
    below = re.split(rf"\n(?=[\[{{]|(?:{unused})\()", text)[1:] if unused else []
    return any(_is_bare_call(part, unused) or _is_bare_call(part.partition("\n")[0], unused) for part in below)


def _is_bare_call(text: str, names: str) -> bool:
    if _OPENS_WITH_JSON.match(text):
        name = re.search(rf"""["'](?:name|tool|tool_name|function)["']\s*+:\s*+["'](?:{names})["']""", text)
        return bool(name and (_ARGUMENTS_KEY.search(text) or text.count(":") == 1))
    call = rf"""(?:{names})\((?:(?:\w++ ?=|["'{{]).*)?\)"""
    return re.fullmatch(rf"(?:```\w*+\s++)?\[?{call}\]?(?:\s++```)?", text.strip()) is not None


def _harmony(text: str) -> tuple[str, str] | None:
    """The thinking and the answer. A call keeps its header, by which `writes_call` knows it."""
    if plain := _HARMONY_WITHOUT_TOKENS.match(text):
        return plain[1], plain[2]
    if not _HARMONY_START.match(text):
        return None
    thoughts: list[str] = []
    answers: list[str] = []
    for channel, header, body in _HARMONY_PART.findall(text):
        if "to=" in header:
            answers.append(f"{header.strip()} {body}")
        elif channel == "final":
            answers.append(body)
        else:
            thoughts.append(body)
    return "\n".join(thoughts), "\n".join(answers)


def _without_end_token(text: str) -> tuple[str, str]:
    leak = next((run for run in _LEAK.finditer(text) if run["ends"] is not None), None)
    if not leak or (leak[1] == "</s>" and "<s>" in text[1 : leak.start()]):  # That one is also an HTML tag.
        return text, ""
    if re.search(_NEXT_TURN, text[: leak.start()]):  # The answer itself writes out a chat template.
        return text, ""
    return text[: leak.start()].rstrip(), leak[1]


def _unwrapped(answer: str) -> str:
    """Some models put their answer in marks of its own."""
    text = answer.strip()
    for opening, closing in _ANSWER_MARKS.items():
        if text.startswith(opening):
            return text.removeprefix(opening).removesuffix(closing).strip()
    return answer
