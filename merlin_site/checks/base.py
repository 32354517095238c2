"""What every check has: its common keys, and the questions that the grader asks of it."""

from typing import Annotated, ClassVar

from msgspec import Meta, Struct

from merlin_site.checks.verdict import Answer, Finding

Text = Annotated[str, Meta(min_length=1)]
Texts = Annotated[tuple[Text, ...], Meta(min_length=1)]


class BaseCheck(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="type"):
    minor: bool = False
    """A matter of form: if only such checks fail, the test earns half its points."""

    runs_code: ClassVar[bool] = False
    """It waits for the sandbox, so a run grades it in the background."""
    forbids: ClassVar[bool] = False
    """It passes when something is absent."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def allows_silence(self) -> bool:
        """Whether tool calls with no text can satisfy it."""
        return self.forbids

    def judge(self, answer: Answer) -> Finding:
        raise NotImplementedError
