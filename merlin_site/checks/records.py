"""Lists the checks that a suite can ask for. Their docstrings are the reference in docs/checks.md."""

from merlin_site.checks import (
    calls,
    commands,
    counts,
    documents,
    final_answer,
    judge,
    numbers,
    numbers_only,
    programs,
    text,
)

Check = (
    text.NotEmpty
    | text.Contains
    | text.NotContains
    | text.Equals
    | text.KeywordsAny
    | text.KeywordsAll
    | text.KeywordsNone
    | text.Regex
    | text.NotRegex
    | numbers.Number
    | numbers_only.NumbersOnly
    | final_answer.FinalAnswer
    | documents.Json
    | documents.Toml
    | documents.Yaml
    | documents.Csv
    | counts.WordCount
    | counts.SentenceCount
    | counts.LineCount
    | counts.BulletCount
    | programs.Python
    | programs.Executes
    | commands.Command
    | calls.ToolCalled
    | calls.ToolNotCalled
    | calls.NoOtherCalls
    | judge.Judge
)
