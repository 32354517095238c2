"""Where checks run the code that a model wrote."""

import functools
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from merlin_site.sandbox import Outcome
    from merlin_site.sandbox.commands import Ran
    from merlin_site.sandbox.dependencies import Loan
    from merlin_site.system.trees import Tree

MAX_COMMAND_CHARS = 30_000
"""Linux takes 128 KiB in one argument, and a character can have four bytes."""


class Sandbox(Struct, frozen=True):
    unsafe_exec: bool = False
    """On a machine that cannot confine code, run it all the same."""
    loan: "Loan | None" = None
    """The installed packages that its commands may use."""

    def run_python(self, source: str, variables: Mapping[str, object], *, cpu_s: float, stdin: str = "") -> "Outcome":
        from merlin_site import sandbox

        if self.unsafe_exec and (cause := sandbox.unavailable_reason()):
            _warn_once(cause)
        return sandbox.run_python(source, variables=variables, stdin=stdin, cpu_s=cpu_s, unsafe_exec=self.unsafe_exec)

    def run_command(
        self, command: str, files: "Tree", *, cpu_s: float, programs: Collection[str] = (), read_back: bool = False
    ) -> "Ran":
        from merlin_site.sandbox import commands

        if self.unsafe_exec and (cause := commands.unavailable_reason()):
            _warn_once(cause)
        return commands.run_command(
            command,
            files,
            cpu_s=cpu_s,
            programs=programs,
            loan=self.loan,
            read_back=read_back,
            unsafe_exec=self.unsafe_exec,
        )

    def toolchain_fault(self, programs: Iterable[str]) -> str | None:
        """Why one of these cannot be used, with the fix."""
        from merlin_site.sandbox import commands

        faults = (commands.toolchain_fault(name, unsafe_exec=self.unsafe_exec) for name in programs)
        return next(filter(None, faults), None)

    def hiding_fault(self) -> str | None:
        """Why an agent may not be run here, with the fix."""
        from merlin_site.sandbox import hiding

        if not (cause := hiding.unavailable_reason()):
            return None
        if self.unsafe_exec:
            _warn_once(cause, "the agent with the suites in its reach")
            return None
        return f"the suites cannot be hidden from the agent: {cause}; --unsafe-exec runs it anyway"


@functools.cache
def _warn_once(cause: str, what: str = "model-written code unconfined") -> None:
    from merlin_site.text.terminal import note

    note(f"Running {what}, as --unsafe-exec allows: {cause}")
