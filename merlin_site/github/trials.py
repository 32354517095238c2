"""From the dispatch form to a trial."""

import re
import time

from merlin_site.config.settings import Config, split_names
from merlin_site.errors import UserError
from merlin_site.github.jobs import MAX_MINUTES, read_form
from merlin_site.runner.session import Options
from merlin_site.runner.trial import TrialRequest
from merlin_site.runner.trial_planning import Entrants

_TAG = re.compile(r"\w[\w./:-]{0,199}", re.ASCII)


def trial_request(config: Config, inputs: str) -> TrialRequest:
    """`inputs` are the workflow's, as JSON. The model's name goes into the archive for good, so it must be plain."""
    form = read_form(inputs)
    if form.model not in config.providers and not _TAG.fullmatch(form.model):
        raise UserError("model: neither a provider nor an Ollama tag; give one name, such as qwen3:4b")
    form.refuse_all_but("model", "roles", "suites")
    entrants = Entrants(model=form.model, roles=split_names([form.roles]), suites=split_names([form.suites]))
    minutes = float(form.max_minutes or MAX_MINUTES)
    return TrialRequest(entrants=entrants, options=Options(deadline=time.monotonic() + minutes * 60, pull=True))
