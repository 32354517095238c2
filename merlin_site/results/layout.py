"""The names of the archive's folders and files."""

import hashlib
import re
import secrets
from datetime import datetime

from merlin_site.results.plans import Plan
from merlin_site.results.records import Skip, SpeedSample, Verification
from merlin_site.results.validation import Record
from merlin_site.system.files import slug

RUN_FOLDER = re.compile(r"\d{4}-\d\d-\d\dT\d{6}Z-.+")
PLAN_FILE = "plan.json"


def new_run_id(started_at: datetime, name: str) -> str:
    return f"{started_at:%Y-%m-%dT%H%M%SZ}-{slug(name)}-{secrets.token_hex(3)}"


def is_in_run(path: str) -> bool:
    """Whether a path from the archive's folder leads into a run's folder."""
    return "/" in path and RUN_FOLDER.match(path) is not None


def provider_folder(provider: str) -> str:
    return f"{slug(provider)}-{hashlib.sha256(provider.encode()).hexdigest()[:6]}"


def new_path(record: Record) -> str:
    """A path from the archive's folder that no other writer will choose."""
    if isinstance(record, Plan):
        return f"{record.run}/{PLAN_FILE}"
    file_id = secrets.token_hex(4)
    if isinstance(record, Verification):
        return f"{record.run}/verify-{file_id}.json"
    if isinstance(record, SpeedSample):
        stem = f"speed-{record.context_tokens}"
    else:
        stem = "skip" if isinstance(record, Skip) else slug(record.suite)
    return f"{record.run}/{provider_folder(record.provider)}/{stem}-{file_id}.json"
