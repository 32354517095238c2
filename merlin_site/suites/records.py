"""The records of a suite file, and of a loaded suite. Their docstrings are the help in the JSON Schema."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from msgspec import Meta, Struct, field

from merlin_site.chat.messages import Message
from merlin_site.checks import Check, schemas
from merlin_site.checks.judge import Judge
from merlin_site.config.decoding import convert, require_json
from merlin_site.system.trees import Tree

MAX_SUITE_BYTES = 16 * 2**20
MAX_DATASET_BYTES = 128 * 2**20
MAX_TESTS = 100_000
MAX_ROWS = 1_000_000
MAX_NAME = 200

Text = Annotated[str, Meta(min_length=1)]
PlainPath = Annotated[str, Meta(pattern=r"^[^\x00-\x1f]+$")]
RowCount = Annotated[int, Meta(ge=1, le=MAX_ROWS)]
Limit = Annotated[int, Meta(ge=1)]
TestCount = Annotated[int, Meta(ge=1, le=MAX_TESTS)]
Level = Annotated[int, Meta(ge=1, le=1000)]
Levels = Level | Annotated[tuple[Level, ...], Meta(min_length=1)]
Columns = Annotated[tuple[str, ...], Meta(min_length=1)]
Format = Literal["json"] | dict[str, Any]

Fetch = Callable[[str, str], bytes]
"""The content of a URL, given its SHA-256."""


def name_fault(name: str) -> str | None:
    """Why the command line could not select a suite or test of this name."""
    if not name or name != name.strip() or "," in name or not name.isprintable():
        return "a name cannot be empty, or hold commas, control characters or outer spaces; rename it"
    return f"a name is limited to {MAX_NAME} characters; shorten it" if len(name) > MAX_NAME else None


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of a suite file, in which an unknown key is an error."""


class TestKeys(Table, frozen=True, kw_only=True):
    """Some of a test's keys, which are read before its templates are filled in."""

    @classmethod
    def of(cls, table: dict[str, Any]) -> Self:
        return convert({key: table[key] for key in cls.__struct_fields__ if key in table}, cls)


class SuiteTable(Table, frozen=True, kw_only=True):
    """What the suite is for."""

    description: str = ""
    """What the suite measures."""
    hard: bool = False
    """Counts toward the Hard Suites score."""
    default: bool = True
    """With `false` it runs only when named."""
    private: bool = False
    """The archive and the site get its verdicts, timings and hashes. Its text stays on the machine that asked."""


class Turn(Table, frozen=True, kw_only=True):
    """One message from the user."""

    prompt: str = ""
    prompt_file: Text | None = None
    """A file that holds the prompt, as a path from the suite's folder."""
    images: tuple[Text, ...] = ()
    """PNG, JPEG, GIF or WebP files that are sent with the prompt, as paths from the suite's folder."""
    reply: Text | None = None
    """What the assistant says to it. The model is then not asked, and sees this as its own earlier reply."""
    checks: tuple[Check, ...] = ()
    """Applied to the reply that ends this turn, and to the turn's tool calls."""

    def __post_init__(self) -> None:
        if self.reply is not None and self.checks:
            raise ValueError('a written "reply" is not graded; move the checks to a turn that the model answers')


class ToolResult(Table, frozen=True, kw_only=True):
    """What a tool returns when a call has at least these arguments."""

    arguments: dict[str, Any]
    result: Any


class Tool(Table, frozen=True, kw_only=True):
    """A tool that the model may call. Its results are canned."""

    name: Text
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)
    """A JSON Schema of the arguments. A call that breaks it gets an error as its result."""
    results: tuple[ToolResult, ...] = ()
    """Results chosen by argument; the first that matches is returned."""
    result: Any = None
    """What it returns when none of `results` matches: text, or data that is sent as JSON."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", self.name):
            raise ValueError("servers refuse this tool's name; use at most 64 letters, digits, _ and -")
        require_json([self.parameters, self.result, *(canned.result for canned in self.results)], "it")
        if self.parameters:
            if self.parameters.get("type") != "object":
                raise ValueError('"parameters" must be a JSON Schema like {type = "object", properties = {...}}')
            schemas.validate(self.parameters)


class ScriptedCall(Table, frozen=True, kw_only=True):
    """A tool call in an example."""

    tool: Text
    arguments: dict[str, Any] = field(default_factory=dict)


# One reply, or the model's side of a whole conversation.
Example = str | tuple[str | ScriptedCall, ...]


class Examples(Table, frozen=True, kw_only=True):
    """Replies with known verdicts, which `merlin check` grades. A list scripts the model's side of a conversation."""

    passes: tuple[Example, ...] = field(default=(), name="pass")
    """Each must pass."""
    half: tuple[Example, ...] = ()
    """Each must earn exactly half the points."""
    fails: tuple[Example, ...] = field(default=(), name="fail")
    """None may pass."""


class Edit(Table, frozen=True, kw_only=True):
    """A change to one file of a commit."""

    path: Text
    line: Annotated[int, Meta(ge=1)]
    old: Text
    """The text from the start of that line on."""
    new: str


class GitWorkspace(Table, frozen=True, kw_only=True):
    """The files of a commit, which are read from the repository whenever they are needed."""

    git: PlainPath
    """The repository or a folder of it, as a path from the suite's folder."""
    commit: Annotated[str, Meta(pattern="^[0-9a-f]{7,64}$")]
    """Its hash. A branch would move, and change the test unseen."""
    revert: tuple[Text, ...] = ()
    """Files that are as they were before the commit. A Rust file keeps the commit's tests."""
    edit: Edit | None = None
    show: tuple[Text, ...] = ()
    """The files that the first message shows, in place of those that the prompt names."""
    dependencies: tuple[PlainPath, ...] = ()
    """Folders of installed packages that commands may read, such as a virtual environment or node_modules."""


class TestTable(Table, frozen=True, kw_only=True):
    """One test, or with `dataset` or `generator` one for each row."""

    name: Text
    """Unique in the suite."""
    description: str = ""
    """One line for the site."""
    system: str = ""
    """The system prompt."""
    prompt: str = ""
    """The user's message."""
    system_file: Text | None = None
    """A file that holds the system prompt, as a path from the suite's folder."""
    prompt_file: Text | None = None
    """A file that holds the prompt, as a path from the suite's folder."""
    images: tuple[Text, ...] = ()
    """PNG, JPEG, GIF or WebP files that are sent with the prompt, as paths from the suite's folder."""
    messages: tuple[dict[str, Any], ...] = ()
    """The conversation so far, in OpenAI's form. Without a prompt, the model goes on from its last message."""
    messages_file: Text | None = None
    """A JSON file that holds those messages, or a request with its "messages" and "tools"."""
    messages_count: Limit | None = None
    """Takes only so many of the messages, so that several tests can share the file of one conversation."""
    next_call: bool = False
    """The test ends at the model's first reply, and its checks grade the calls in it. No tool is run."""
    turns: tuple[Turn, ...] = ()
    """Several messages, in place of `prompt`."""
    checks: tuple[Check, ...] = ()
    """Applied to the last reply, and to all the tool calls."""
    tools: tuple[Tool, ...] = ()
    max_steps: Annotated[int, Meta(ge=1, le=100)] = 8
    """The most requests in one turn. The test fails if the last of them still calls a tool."""
    expected_tool_calls: Annotated[int, Meta(ge=0)] | None = None
    """The test's budget of calls, for the gate. Going over it does not fail the test."""
    max_tokens: Annotated[int, Meta(ge=1, le=1_000_000)] = 1024
    """The limit on each reply."""
    temperature: Annotated[float, Meta(ge=0, le=2)] = 0.0
    format: Format | None = None
    """Either "json" or a JSON Schema, which is sent as the server's structured output."""
    context_tokens: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None
    """The context that the prompt and the reply need. Ollama is asked for it where its usual one is smaller."""
    points: Annotated[float, Meta(gt=0, le=1_000_000)] = 1.0
    partial: bool = False
    """A reply that fails earns the weighted share of the checks that it passes."""
    examples: Examples = Examples()
    dataset: Text | None = None
    """A CSV, .xlsx, JSON, JSON Lines or Parquet file, as a path from the suite's folder or a URL.
    The test's strings become templates."""
    columns: Columns | None = None
    """The names of the dataset's columns, for a CSV file or a sheet that has no header."""
    records: Text | None = None
    """The key of the list of rows inside a .json dataset. Dots join the keys of nested objects."""
    sheet: Text | None = None
    """The sheet of an .xlsx dataset that holds the rows."""
    sha256: Text | None = None
    """Of the dataset's file. A URL needs it."""
    rows: RowCount | None = None
    """How many rows the dataset at a URL has, so that its tests can be listed without a download."""
    limit: Limit | None = None
    """How many rows to use."""
    seed: int | None = None
    """Makes `limit` take a fixed sample rather than the first rows. For a generator, it chooses other rows."""
    generator: Text | None = None
    """A Python file, as a path from the suite's folder, or the name of a built-in generator. It makes the rows."""
    level: Levels | None = None
    """How hard the generator makes its rows, from 1. With a list, the rows take its levels in turn."""
    count: TestCount | None = None
    """How many of the generator's rows `bench` asks. A trial draws as many more as it needs."""
    workspace: Text | GitWorkspace | None = None
    """A folder, as a path from the suite's folder, or a commit. Each answer gets a copy, and real tools."""

    def __post_init__(self) -> None:
        if fault := name_fault(self.name):
            raise ValueError(fault)
        if len({tool.name for tool in self.tools}) < len(self.tools):
            raise ValueError("two tools have the same name; rename one")
        if self.turns and self.turns[-1].reply is not None:
            raise ValueError('the last turn has a written "reply", so the model has nothing to say; remove it')
        if isinstance(self.format, dict):
            require_json(self.format, '"format"')
            try:
                schemas.validate(self.format, strict=True)
            except ValueError as error:
                raise ValueError(f'"format": {error}') from None

    @property
    def conversation(self) -> tuple[Turn, ...]:
        return self.turns or (Turn(prompt=self.prompt, images=self.images),)

    @property
    def asked_turns(self) -> dict[int, Turn]:
        """The turns that the model answers, by their number from 1."""
        return {number: turn for number, turn in enumerate(self.conversation, 1) if turn.reply is None}

    @property
    def all_checks(self) -> tuple[Check, ...]:
        return (*(check for turn in self.turns for check in turn.checks), *self.checks)

    @property
    def judges(self) -> tuple[str, ...]:
        """The providers that its `judge` checks name."""
        return tuple(dict.fromkeys(check.provider for check in self.all_checks if isinstance(check, Judge)))

    @property
    def runs_code(self) -> bool:
        return any(check.runs_code for check in self.all_checks)


class Test(TestTable, frozen=True, kw_only=True):
    """A loaded test. For a dataset, one row of it."""

    ask_hash: str
    hash: str
    row: dict[str, Any] = {}
    """What filled its templates."""
    family: str = ""
    """For a row of a dataset or a generator, the name in the suite file that its rows share."""
    private: bool = False
    """Its suite is private."""
    fixture: Tree = {}
    """The files of its workspace. Once they are read, `workspace` holds their hash in place of their path."""
    history: tuple[Message, ...] = ()
    """Its given messages. Once they are read, `messages_file` holds their hash, and `system` their system prompt."""
    pictures: dict[str, str] = {}
    """The data URLs of the suite's images, by their hash. Once they are read, `images` holds hashes too."""


class TestRow(Struct, frozen=True):
    """What a source of rows, such as a dataset, gives for one test."""

    number: int
    values: dict[str, Any] | None = None
    """None for a row that is only listed, as before a download."""
    place: str = ""
    """Where it came from, for a message."""
    level: int | None = None


class Suite(SuiteTable, frozen=True, kw_only=True):
    name: str
    path: Path
    tests: tuple[Test, ...]
    fetched: bool = True
    """False while a dataset is not downloaded or a generator has not been run. Their tests then have true names, points
    and hashes, but no rendered prompts or checks. A dataset's are absent if the file does not give `rows`."""
    downloads: bool = False
    """It has a dataset at a URL."""
    root: Path | None = None
    """The project's folder, inside which the files that it names must lie."""
    graded_by: frozenset[Path] = frozenset()
    """The files and folders that it names and that can hold an answer: all but its prompts and its workspaces."""
    remarks: tuple[str, ...] = ()
    """What its author should know, such as the rows that were left out."""
