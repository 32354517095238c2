"""`merlin actions`."""

from pathlib import Path

import click
import msgspec

from merlin_site.cli.options import pass_config
from merlin_site.config.settings import Config, split_names
from merlin_site.github import uploads
from merlin_site.text import units
from merlin_site.text.terminal import note, say

_folder = click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
_run = click.option(
    "--run", default="", metavar="RUN", help="The runs' folder names, with commas. Without it: timings and regrades."
)
_inputs = click.option(
    "--inputs", envvar="INPUTS", show_envvar=True, default="", help="The workflow's inputs, as JSON."
)


@click.group()
def command() -> None:
    """Do one step of the GitHub workflows.

    The workflows that `merlin init` writes call these; there is no need to by hand.
    """


@command.command()
@_folder
@_inputs
@pass_config
def plan(config: Config, folder: Path, inputs: str) -> None:
    """Plan a run, pack it into FOLDER, and print run=RUN."""
    from merlin_site.github.jobs import plan_run

    if run := plan_run(config, inputs):
        uploads.pack(config.results_dir, [run], folder)
        say(f"run={run}")


@command.command()
@_inputs
@pass_config
def trial(config: Config, inputs: str) -> None:
    """Try the models that the inputs name, or else the candidates."""
    from merlin_site.cli.trial import try_model
    from merlin_site.github.jobs import trial_request

    raise SystemExit(0 if try_model(config, trial_request(config, inputs)) else 1)


@command.command()
@click.option("--run", required=True, metavar="RUN", help="The run's folder name.")
@click.option("--runner", default="self-hosted", metavar="LABEL", help="For providers that name no runner.")
@pass_config
def matrix(config: Config, run: str, runner: str) -> None:
    """Print providers=JSON, a job for each with work left."""
    from merlin_site.github.jobs import jobs

    if found := jobs(config, run, runner):
        click.echo(b"providers=" + msgspec.json.encode(found))


@command.command()
@_folder
@_run
@click.option("--trial", "of_trial", is_flag=True, help="Take every uncommitted trial, and print run=RUN,RUN.")
@pass_config
def pack(config: Config, folder: Path, run: str, of_trial: bool) -> None:
    """Copy uncommitted records into FOLDER, for upload."""
    if of_trial:
        if not (run := ",".join(uploads.uncommitted_trials(config.results_dir))):
            note("There is no new trial to pack.")
            return
        say(f"run={run}")
    packed = uploads.pack(config.results_dir, split_names([run]), folder)
    note(f"Packed {units.plural(packed, 'file')}.")


@command.command()
@_folder
@_run
@pass_config
def accept(config: Config, folder: Path, run: str) -> None:
    """Copy the valid, new records in FOLDER into the archive."""
    accepted, faults = uploads.accept(config.results_dir, split_names([run]), folder)
    for fault in faults:
        note(str(fault))
    note(f"Accepted {units.plural(accepted, 'file')}.")
    raise SystemExit(2 if faults else 0)


@command.command()
@click.argument("report", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--pull-request", type=int, required=True, metavar="NUMBER", help="The pull request.")
@click.option("--api-url", envvar="GITHUB_API_URL", show_envvar=True, required=True, help="GitHub's API.")
@click.option("--repository", envvar="GITHUB_REPOSITORY", show_envvar=True, required=True, help="OWNER/NAME.")
@click.option("--token", envvar="GITHUB_TOKEN", show_envvar=True, required=True, help="The job's token.")
def comment(report: Path, pull_request: int, api_url: str, repository: str, token: str) -> None:
    """Keep REPORT in one comment on a pull request."""
    from merlin_site.github.comment import keep_comment

    keep_comment(report, api_url, repository, pull_request, token)
