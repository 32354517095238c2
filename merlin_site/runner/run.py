"""A plan that is being filled: which providers may take part in it, and what is kept when it stops."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence

from merlin_site.config.settings import FILE
from merlin_site.results.archive import Archive
from merlin_site.results.origin import this_machine, this_tool
from merlin_site.results.plans import Plan
from merlin_site.results.records import Skip, now
from merlin_site.results.storing import store
from merlin_site.runner.pacing import StoppedError, turn_on
from merlin_site.runner.session import HERE, Session
from merlin_site.scores.setups import SetUp, changes_text
from merlin_site.text.terminal import note, printable


class Run:
    """A benchmark, a trial or a speed run. `complete` says whether nothing was skipped or cut short."""

    def __init__(self, session: Session, plan: Plan, *, is_new: bool) -> None:
        self.session, self.plan, self._is_new = session, plan, is_new
        self.results_dir = session.config.results_dir
        self.tool = plan.tool if is_new else this_tool(session.config.root)
        self.complete = True
        self.skipped: dict[str, str] = {}
        """The reason for each provider."""
        self._had_archive = self.results_dir.exists()

    @contextlib.contextmanager
    def filling(self, resume_command: str) -> Iterator[None]:
        """Stores a new plan. The deadline ends the block quietly, and Ctrl-C leaves no new run that holds nothing."""
        if self._is_new:
            store(self.results_dir, self.plan)
        try:
            yield
        except StoppedError:
            self.complete = False
            note("Stopped: the time is up.")
        except (KeyboardInterrupt, OSError) as error:
            # After a failure to write, the rows may still be in their journal.
            if isinstance(error, OSError) or not self.discard_if_empty():
                note(f"What was finished is kept. Continue with: {resume_command}")
            raise

    def discard_if_empty(self) -> bool:
        """Whether it was removed. A plan that an earlier command stored always stays."""
        entries = Archive(self.results_dir).of_run(self.plan.run)
        if not self._is_new or any(entry.kind in ("result", "speed") for entry in entries):
            return False
        shutil.rmtree(self.results_dir / self.plan.run, ignore_errors=True)
        if not self._had_archive:
            with contextlib.suppress(OSError):
                self.results_dir.rmdir()
        return True

    def admit(self, name: str, used: Sequence[SetUp], suites: tuple[str, ...] = ()) -> bool:
        """Connects to a provider, or skips it. `used` holds the set-ups of what the run already has from it."""
        if reason := self.objection(name, used):
            self.skip(name, reason, suites)
        return not reason

    def skip(self, name: str, reason: str, suites: tuple[str, ...] = (), *, private: bool = False) -> None:
        """The `reason` is `private` if it may quote a private suite."""
        self.skipped[name] = printable(reason, private=private)
        note(f"Skipped {name}: {self.skipped[name]}")
        too_large = name in self.session.clients and self.session.clients[name].model.too_large
        self.complete &= too_large  # Such a variant has given its result, although it was asked nothing.
        skip = Skip(
            run=self.plan.run,
            started_at=now(),
            provider=name,
            reason=reason,
            suites=suites,
            machine=this_machine(),
            private=private,
            too_large=too_large,
        )
        store(self.results_dir, skip)

    def turn(self, name: str, lane: str = HERE) -> contextlib.AbstractContextManager[None]:
        """Waits until no other merlin uses the provider's server or, if that is hosted, fills its share of this run."""
        if self.session.clients[name].facts.hosted:
            return turn_on(f"{name} in {self.plan.run}", self.session.stop)
        self.session.take_seat(name, lane)
        return contextlib.nullcontext()

    def objection(self, name: str, used: Sequence[SetUp]) -> str | None:
        """One run never mixes two set-ups. A model that `--model` or `--installed` chose needs no configuration."""
        session, config, planned = self.session, self.session.config, self.plan.providers[name]
        by_tag = planned.settings.type == "ollama" and planned.model.requested == name
        if name not in config.providers and not by_tag:
            return f'"{name}" is no longer in {FILE}; put it back, or start a new run'
        session.connect({name: config.providers.get(name) or config.ollama_provider(name)})
        if not (today := session.setups().get(name)):
            return session.unavailable[name]
        as_planned = SetUp(planned.model, planned.settings)
        for setup in (as_planned if planned.model.confirmed else as_planned.assuming(today), *used[-1:]):
            if changes := today.changes_since(setup):
                changed = f"its set-up has changed since the run was planned ({changes_text(changes)})"
                return f"{changed}; leave out --resume to start a new run"
        return None
