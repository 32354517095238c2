"""Lists the checks that a suite can ask for. Their docstrings are the reference in docs/checks.md."""

from merlin_site.checks.calls import NoOtherCalls, ToolCalled, ToolNotCalled
from merlin_site.checks.commands import Command
from merlin_site.checks.counts import BulletCount, LineCount, SentenceCount, WordCount
from merlin_site.checks.documents import Csv, Json, Toml, Yaml
from merlin_site.checks.final_answer import FinalAnswer
from merlin_site.checks.judge import Judge
from merlin_site.checks.numbers import Number
from merlin_site.checks.numbers_only import NumbersOnly
from merlin_site.checks.programs import Executes, Python
from merlin_site.checks.text import (
    Contains,
    Equals,
    KeywordsAll,
    KeywordsAny,
    KeywordsNone,
    NotContains,
    NotEmpty,
    NotRegex,
    Regex,
)

Check = (
    NotEmpty
    | Contains
    | NotContains
    | Equals
    | KeywordsAny
    | KeywordsAll
    | KeywordsNone
    | Regex
    | NotRegex
    | Number
    | NumbersOnly
    | FinalAnswer
    | Json
    | Toml
    | Yaml
    | Csv
    | WordCount
    | SentenceCount
    | LineCount
    | BulletCount
    | Python
    | Executes
    | Command
    | ToolCalled
    | ToolNotCalled
    | NoOtherCalls
    | Judge
)
