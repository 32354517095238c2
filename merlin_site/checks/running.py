"""Where checks run the code that a model wrote."""

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from merlin_site.sandbox import Outcome


class Sandbox(Struct, frozen=True):
    unsafe_exec: bool = False
    """On a machine that cannot confine code, run it all the same."""

    def run_python(self, source: str, variables: Mapping[str, object], *, cpu_s: float, stdin: str = "") -> "Outcome":
        from merlin_site import sandbox

        if self.unsafe_exec and (cause := sandbox.unavailable_reason()):
            _warn_once(cause)
        return sandbox.run_python(source, variables=variables, stdin=stdin, cpu_s=cpu_s, unsafe_exec=self.unsafe_exec)


@functools.cache
def _warn_once(cause: str) -> None:
    from merlin_site.terminal import note

    note(f"Running model-written code unconfined, as --unsafe-exec allows: {cause}")
