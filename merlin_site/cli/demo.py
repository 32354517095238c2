"""`merlin demo`."""

import shlex
import time
from pathlib import Path

import click

from merlin_site.cli.benchmark import benchmark
from merlin_site.cli.gate import REPORT_FILE, write_report
from merlin_site.cli.trial import try_model
from merlin_site.config.loading import load_config
from merlin_site.config.settings import FILE, Config
from merlin_site.errors import RunError, UserError
from merlin_site.gate.inputs import Inputs
from merlin_site.reports.gate import print_summary
from merlin_site.results.archive import Archive
from merlin_site.runner.benchmark import Request
from merlin_site.runner.selection import Selectors
from merlin_site.runner.session import Options
from merlin_site.runner.trial_planning import TrialRequest
from merlin_site.site.build import build_site
from merlin_site.system.files import shown, write_atomically
from merlin_site.text.terminal import note, say

_TEMPLATES = {FILE: "demo.toml", "suites/sums.toml": "demo_sums.toml", "suites/sums.py": "demo_sums.py.txt"}
_SIGNATURE = b'# Written by "merlin demo"'
_HOLDER = "smollm2-135m"
_NIGHT_SECONDS = 120


@click.command("demo")
@click.argument("folder", metavar="[DIR]", type=click.Path(file_okay=False, path_type=Path), default="merlin-demo")
@click.option("--smallest", is_flag=True, help="Only the 135M model: a smaller download, and quicker, but no trials.")
def command(folder: Path, smallest: bool) -> None:
    """Hold a short night of trials on small real models, and build its site.

    It benchmarks and gates the models first. Everything goes into DIR (default: merlin-demo). The first time, it
    downloads Ollama and about 1 GB of models into your cache folder. It exits 0 whatever the gate says of them.
    """
    _lay_out(folder)
    config = load_config(folder)
    say("1. Benchmark\n")
    selectors = Selectors(campaign="demo", providers=(_HOLDER,) if smallest else ())
    complete = benchmark(config, Request(selectors=selectors))
    if not complete and not Archive(config.results_dir).observations():
        raise RunError("no model could be run; mend what is named above, and run the demo again")
    say("\n2. Gate\n")
    outcome = write_report(config, Inputs(), config.root / REPORT_FILE)
    print_summary(outcome)
    note(f"Report: {shown(config.root / REPORT_FILE)}")
    if outcome.status != "PASS":
        say("\nThe limits are meant for real models on a GPU, so this verdict does not fail the demo.")
    say("\n3. A night of trials\n")
    if smallest:
        say("That takes the larger model too, so run the demo without --smallest to see one.")
    else:
        _hold_night(config)
    page = build_site(config) / "index.html"
    say("\nThe site has all of this, with the replies behind it.")
    say(f"Open this in a browser: {page.as_uri()}")
    say(f"Or serve it: merlin site serve --project {shlex.quote(shown(config.root))}")


def _hold_night(config: Config) -> None:
    options = Options(deadline=time.monotonic() + _NIGHT_SECONDS)
    try:
        try_model(config, TrialRequest(options=options))
    except UserError as error:  # What the benchmark measured still deserves its site.
        note(str(error))
    else:
        say(f"Run such commands in {shown(config.root)}.")


def _lay_out(folder: Path) -> None:
    file = folder / FILE
    is_ours = file.is_file() and _SIGNATURE in file.read_bytes()
    if not is_ours and folder.exists() and any(folder.iterdir()):
        raise UserError(f"{shown(folder)}: holds other files; give the demo a new or empty folder")
    for path, template in _TEMPLATES.items():
        if not (folder / path).exists():
            write_atomically(folder / path, (Path(__file__).parent / "templates" / template).read_bytes())
