"""Carries records from a GPU machine, which is not trusted, to the job that may push.

An upload is a folder laid out like the archive. It holds the records of some runs or, with none,
verify timings and regrades.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from merlin_site.errors import UserError
from merlin_site.publishing.validation import is_run_name, read_valid
from merlin_site.results.archive import Archive
from merlin_site.results.layout import PLAN_FILE, new_path
from merlin_site.results.plans import Plan
from merlin_site.results.records import Regrade, Result, Skip, SpeedSample, Verification
from merlin_site.results.validation import Record
from merlin_site.runner.journal import seal_abandoned
from merlin_site.system.files import shown, write_atomically
from merlin_site.system.git import Git

_FILE_ID = re.compile(r"-[0-9a-f]+\.json\Z")


def pack(root: Path, runs: Sequence[str], upload: Path) -> int:
    """Copies the uncommitted records from the archive in `root`. Returns how many."""
    for run in runs:
        seal_abandoned(root, run)  # The benchmark may have been killed.
    archive = Archive(root)
    new = _uncommitted(archive)
    if runs:
        paths = [path for path in new if path.partition("/")[0] in runs]
    else:
        paths = [entry.path for entry in archive.index(new) if entry.kind in ("verify", "regrade")]
    for path in paths:
        write_atomically(upload / path, (root / path).read_bytes())
    return len(paths)


def uncommitted_trials(root: Path) -> list[str]:
    """The trials in the archive in `root` that have uncommitted records. A night stores one for each challenger."""
    seal_abandoned(root)  # A trial that was resumed and killed may have nothing but its journal.
    archive = Archive(root)
    plans = {f"{path.partition('/')[0]}/{PLAN_FILE}" for path in _uncommitted(archive)}
    return [entry.run for entry in archive.index(plans.intersection(archive.paths)) if entry.challenger]


def _uncommitted(archive: Archive) -> list[str]:
    committed = Git(archive.root).names("ls-files") if archive.paths else set()
    return [path for path in archive.paths if path not in committed]


def accept(root: Path, runs: Sequence[str], upload: Path) -> tuple[int, list[UserError]]:
    """Copies the upload's valid, new records into the archive. Returns how many, and why it refused the rest."""
    for run in runs:
        if not is_run_name(run):
            raise UserError(f'--run: "{run}" is not the name of a run; give its folder\'s name')
    accepted, faults = 0, []
    # Everything but real folders, so that a link is seen and refused, never followed.
    files = [file for file in upload.rglob("*") if file.is_symlink() or not file.is_dir()]
    paths = [file.relative_to(upload).as_posix() for file in files]
    for path in sorted(paths, key=lambda path: (not path.endswith(PLAN_FILE), path)):
        try:
            accepted += _accept_one(root, runs, upload, path)
        except UserError as fault:
            faults.append(fault)
    return accepted, faults


def _accept_one(root: Path, runs: Sequence[str], upload: Path, path: str) -> bool:
    record, data = read_valid(upload, path)
    target = root / path
    if target.is_file() and target.read_bytes() == data:
        return False  # The job is being run again.
    problem = "would overwrite a file" if os.path.lexists(target) else _objection(root, runs, path, record)
    if problem:
        raise UserError(f"{shown(upload / path)}: {problem}; it is left out, so look at the machine that sent it")
    write_atomically(target, data)
    return True


def _objection(root: Path, runs: Sequence[str], path: str, record: Record) -> str | None:
    if _FILE_ID.sub("", path) != _FILE_ID.sub("", new_path(record)):
        return "is not where merlin stores such a record"
    if isinstance(record, Regrade):
        if not record.original.startswith(f"{record.run}/"):
            return "regrades another run"
        if not runs:
            return None if (root / record.run).is_dir() else "regrades a run that is not here"
    if not runs:
        return None if isinstance(record, Verification) and not (root / record.run).exists() else "is not a new timing"
    if (run := record.run) not in runs or isinstance(record, Verification):
        return f"is not a record of {' or '.join(runs)}"
    if isinstance(record, Plan):
        return None
    plan = Archive(root).read(f"{run}/{PLAN_FILE}", Plan) if (root / run / PLAN_FILE).exists() else None
    return None if plan and _is_planned(record, plan) else "is not in the run's plan"


def _is_planned(record: Result | Regrade | Skip | SpeedSample, plan: Plan) -> bool:
    if (provider := plan.providers.get(record.provider)) is None:
        return False
    if isinstance(record, SpeedSample):
        return record.context_tokens in plan.contexts
    tried = {group.suite for contest in plan.contests for group in contest.groups}
    return isinstance(record, Skip) or record.suite in provider.work or record.suite in tried
