"""Where checks run the code that a model wrote. Only this module decides what `--unsafe-exec` allows."""

import functools
from collections.abc import Collection, Iterable, Mapping
from types import CodeType

from msgspec import Struct

from merlin_site.sandbox import Outcome, commands, hiding, run_python
from merlin_site.sandbox.dependencies import Loan
from merlin_site.system.trees import Tree
from merlin_site.text.terminal import note

MAX_COMMAND_CHARS = 30_000
"""Linux takes 128 KiB in one argument, and a character can have four bytes."""


class Sandbox(Struct, frozen=True):
    unsafe_exec: bool = False
    """On a machine that cannot confine code, run it all the same."""
    loan: Loan | None = None
    """The installed packages that its commands may use."""

    def run_python(
        self, source: CodeType, variables: Mapping[str, object], *, cpu_s: float, stdin: str = ""
    ) -> Outcome:
        outcome = run_python(source, variables=variables, stdin=stdin, cpu_s=cpu_s)
        if outcome.ending == "unavailable" and self.unsafe_exec:
            _warn_once(outcome.detail)
            return run_python(source, variables=variables, stdin=stdin, cpu_s=cpu_s, confined=False)
        return outcome

    def run_command(
        self, command: str, files: Tree, *, cpu_s: float, programs: Collection[str] = (), read_back: bool = False
    ) -> commands.Ran:
        confined = self._confines_commands()
        return commands.run_command(
            command, files, cpu_s=cpu_s, programs=programs, loan=self.loan, read_back=read_back, confined=confined
        )

    def toolchain_fault(self, programs: Iterable[str]) -> str | None:
        """Why one of these cannot be used, with the fix."""
        faults = (commands.toolchain_fault(name, confined=self._confines_commands()) for name in programs)
        return next(filter(None, faults), None)

    def hiding_fault(self) -> str | None:
        """Why an agent may not be run here, with the fix."""
        if not (cause := hiding.unavailable_reason()):
            return None
        if self.unsafe_exec:
            _warn_once(cause, "the agent with the suites in its reach")
            return None
        return f"the suites cannot be hidden from the agent: {cause}; --unsafe-exec runs it anyway"

    def _confines_commands(self) -> bool:
        if self.unsafe_exec and (cause := commands.unavailable_reason()):
            _warn_once(cause)
            return False
        return True


@functools.cache
def _warn_once(cause: str, what: str = "model-written code unconfined") -> None:
    note(f"Running {what}, as --unsafe-exec allows: {cause}")
