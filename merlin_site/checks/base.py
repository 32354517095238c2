"""What every check has: its common keys, and the questions that the grader asks of it."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from merlin_site.checks.verdict import Answer, Finding, clipped

Text = Annotated[str, Meta(min_length=1)]
Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]


class BaseCheck(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="type"):
    minor: bool = False
    """A matter of form: if only such checks fail, the test earns half its points."""
    description: str = ""
    """What a right answer does, such as "Gives the total, $28.77". It is shown with the verdict, and is not hashed."""
    weight: Annotated[float, Meta(gt=0, le=1_000_000)] = 1.0
    """How much it counts toward the score of a test with `partial = true`."""

    runs_code: ClassVar[bool] = False
    """It waits for the sandbox, so a run grades it in the background."""
    forbids: ClassVar[bool] = False
    """It passes when something is absent."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def reads_row(self) -> bool:
        """Whether it looks at the dataset's row itself, so that any change in the row can change its verdict."""
        return False

    @property
    def reads_reply(self) -> bool:
        """False if it looks only at the workspace, so that it is applied whatever the model said at the end."""
        return True

    @property
    def allows_silence(self) -> bool:
        """Whether tool calls with no text can satisfy it."""
        return self.forbids

    def lacks_text(self, answer: Answer) -> bool:
        """Whether it fails because the answer is empty."""
        return self.reads_reply and not answer.text.strip() and not (answer.tool_calls and self.allows_silence)

    def named(self, pattern: str) -> str:
        """A pattern as a reason gives it. A description says more than the pattern would."""
        return "the pattern" if self.description else f"/{clipped(' '.join(pattern.split()), 60)}/"

    def judge(self, answer: Answer) -> Finding:
        raise NotImplementedError
