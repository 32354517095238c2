"""Lists the checks that a suite can ask for. Their docstrings are the reference in docs/checks.md."""

# ruff: noqa: F401 (programs import the checks' base classes from here too)
from merlin_site.checks.base import BaseCheck, Text, Texts
from merlin_site.checks.calls import NoOtherCalls, ToolCalled, ToolCheck, ToolNotCalled
from merlin_site.checks.commands import Command, FileSource
from merlin_site.checks.counts import BulletCount, Count, CountCheck, LineCount, SentenceCount, WordCount
from merlin_site.checks.documents import Csv, DataCheck, DocumentCheck, Json, Toml, Yaml
from merlin_site.checks.figures import NumbersOnly
from merlin_site.checks.numbers import Number
from merlin_site.checks.programs import Executes, Python, Seconds
from merlin_site.checks.rubric import Judge
from merlin_site.checks.stated import FinalAnswer
from merlin_site.checks.wording import (
    Contains,
    Equals,
    KeywordCheck,
    KeywordsAll,
    KeywordsAny,
    KeywordsNone,
    NotContains,
    NotEmpty,
    NotRegex,
    PatternCheck,
    Regex,
    TextCheck,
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
