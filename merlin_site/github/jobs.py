"""From the dispatch form to a night of trials or a plan, and from a plan to one job for each provider."""

import re
import time

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from merlin_site.config.settings import Config, split_names
from merlin_site.errors import UserError
from merlin_site.providers.address import key_variable
from merlin_site.results.archive import Archive
from merlin_site.results.layout import provider_folder
from merlin_site.results.status import left_in
from merlin_site.runner.benchmark import Request, write_plan
from merlin_site.runner.selection import Selectors
from merlin_site.runner.session import Options
from merlin_site.runner.speed import REPEAT, parse_contexts, write_speed_plan
from merlin_site.runner.trial_planning import TrialRequest
from merlin_site.system.files import shown

MAX_MINUTES = 330
"""The default, and the most on GitHub's own machines, where a job has six hours and must still upload its results."""
SELF_HOSTED_MINUTES = 7170
"""The most on a self-hosted runner, where a job has five days."""
_HOSTED_LABELS = ("ubuntu-", "windows-", "macos-")
_OWN_SECRETS = ("RESULTS_DEPLOY_KEY", "GITHUB_TOKEN")
_TAG = re.compile(r"\w[\w./:-]{0,199}", re.ASCII)


class Form(Struct, frozen=True, kw_only=True):
    """The inputs of bench.yml."""

    model: str = ""
    candidates: bool = False
    roles: str = ""
    campaign: str = ""
    gate: bool = False
    providers: str = ""
    suites: str = ""
    speed: str = ""
    resume: str = ""
    max_minutes: str = ""

    def refuse_all_but(self, chosen: str, *allowed: str) -> None:
        """For a field that asks for a kind of run of its own, with which only the `allowed` ones make sense."""
        usable = (chosen, *allowed, "max_minutes")
        if others := [name for name, value in asdict(self).items() if value and name not in usable]:
            raise UserError(f"{chosen}: it cannot be combined with {', '.join(others)}; leave one or the other empty")


class Job(Struct, frozen=True, kw_only=True):
    name: str
    artifact: str
    runner: tuple[str, ...]
    key_name: str
    hosted: bool


def plan_run(config: Config, inputs: str) -> str | None:
    """The run that has work left, if any."""
    if (form := read_form(inputs)).speed:
        return write_speed_plan(config, _speed_request(form)).run
    return write_plan(config, _request(form)).run


def trial_request(config: Config, inputs: str) -> TrialRequest:
    """`inputs` are the workflow's, as JSON. Without a model, as on the schedule, it is for the candidates."""
    form = read_form(inputs)
    models = split_names([form.model])
    # A model's name goes into the archive for good, so it must be plain.
    if (form.model and not models) or not all(name in config.providers or _TAG.fullmatch(name) for name in models):
        raise UserError("model: not every name is a provider or an Ollama tag; write them like qwen3:4b,gemma3:4b")
    form.refuse_all_but("model" if models else "candidates", "roles", "suites")
    options = Options(deadline=time.monotonic() + float(form.max_minutes or MAX_MINUTES) * 60, pull=True)
    roles, suites = split_names([form.roles]), split_names([form.suites])
    return TrialRequest(models=models, roles=roles, suites=suites, options=options)


def read_form(inputs: str) -> Form:
    """`inputs` are the workflow's, as JSON."""
    try:
        form = msgspec.json.decode(inputs or "null", type=Form | None, strict=False) or Form()
    except msgspec.DecodeError as error:
        raise UserError(f"INPUTS: {error}; pass the inputs of bench.yml as JSON") from error
    if form.roles.strip() and not (form.model or form.candidates):
        raise UserError("roles: they are for trials; name the models to try as well, or tick candidates")
    if form.model.isspace():
        raise UserError("model: it holds only spaces; name the models to try, or leave it empty")
    form = replace(form, **{name: value.strip() for name, value in asdict(form).items() if isinstance(value, str)})
    minutes = form.max_minutes
    if minutes and not (re.fullmatch(r"[0-9]*\.?[0-9]+", minutes) and 0 < float(minutes) <= SELF_HOSTED_MINUTES):
        raise UserError(f'max_minutes: "{minutes}" does not fit in a job; give from 1 to {SELF_HOSTED_MINUTES}')
    return form


def _speed_request(form: Form) -> Request:
    form.refuse_all_but("speed", "providers")
    contexts = parse_contexts(split_names([form.speed]) or [form.speed], "speed")
    selectors = Selectors(providers=split_names([form.providers]), repeat=REPEAT)
    return Request(selectors=selectors, contexts=contexts, options=Options(pull=True))


def _request(form: Form) -> Request:
    if form.resume:
        form.refuse_all_but("resume")
        return Request(resume=form.resume)
    providers, suites = split_names([form.providers]), split_names([form.suites])
    selectors = Selectors(campaign=form.campaign or None, providers=providers, suites=suites, gate=form.gate)
    if selectors == Selectors():
        selectors = Selectors(gate=True, stale=True)
    return Request(selectors=selectors, options=Options(pull=True))


def jobs(config: Config, run: str, default_label: str) -> list[Job]:
    """In running order. Labels and keys come from the configuration, never from the uploaded plan."""
    archive = Archive(config.results_dir)
    entries = archive.of_run(run)
    plans = archive.plans(entries)
    if not plans:
        raise UserError(f"{shown(config.results_dir / run)}: no plan here; publish it first")
    left = left_in(archive, plans[0])
    archive.report_faults()
    return [_job(config, name, default_label) for name, work in left.items() if work]


def _job(config: Config, name: str, default_label: str) -> Job:
    provider = config.providers.get(name)
    key_name = (provider and key_variable(provider)) or ""
    if key_name.upper() in _OWN_SECRETS:
        raise UserError(f'fledge.toml: provider "{name}" would be sent {key_name}; give "api_key_env" another name')
    runner = (provider and provider.runner_labels) or (default_label,)
    hosted = len(runner) == 1 and runner[0].startswith(_HOSTED_LABELS)
    return Job(name=name, artifact=f"results-{provider_folder(name)}", runner=runner, key_name=key_name, hosted=hosted)
