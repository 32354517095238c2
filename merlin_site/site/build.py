"""Builds the site from the archive, the suites and the configuration."""

import tempfile
from itertools import chain
from pathlib import Path

from merlin_site.config.settings import Config
from merlin_site.reports.templating import render
from merlin_site.results.public_archive import PublicArchive
from merlin_site.site import (
    downloads,
    failures,
    gate_page,
    manual,
    mkdocs,
    output_folder,
    pair_pages,
    plain_pages,
    provider_pages,
    run_list,
    run_pages,
    scorecard,
    speed_page,
    suite_pages,
    trial_pages,
)
from merlin_site.site.blog import blog_files
from merlin_site.site.content import Content
from merlin_site.site.drilldown import DrillDown
from merlin_site.site.hiding import with_variants_hidden
from merlin_site.site.html_slots import Bulk
from merlin_site.suites.catalog import load_suites


def build_site(config: Config, out: Path | None = None, *, drafts: bool = False) -> Path:
    """Into `out`, by default the project's `site`. Nothing there changes unless the whole site was built."""
    out = (out or config.root / "site").resolve()
    output_folder.check_folder(out, [config.root / mkdocs.SOURCE, config.results_dir])
    with tempfile.TemporaryDirectory(prefix="merlin-site-") as scratch:
        site = Path(scratch).resolve() / "site"
        _build(config, site.with_name("source"), site, drafts)
        output_folder.install(site, out)
    return out


def _build(config: Config, source: Path, site: Path, drafts: bool) -> None:
    suites = load_suites(config)
    whole = PublicArchive(config.results_dir, suites)
    config = with_variants_hidden(config, whole)
    content = Content(config, suites, whole)
    gate, runs = gate_page.public_outcome(config, suites, whole), run_list.list_runs(content)
    content.history.report_faults()
    drilldown, pairs, bulk, docs = DrillDown(content), pair_pages.compare_all(content), Bulk(), source / "docs"
    mkdocs.stage(config.root, source)
    posts = blog_files(content.history, docs, drafts=drafts)
    generated = {
        **scorecard.pages(content, gate),
        **suite_pages.pages(content, drilldown),
        **provider_pages.pages(content, drilldown),
        **{name: text for name, text in posts.items() if not (docs / name).exists()},
        "compare.md": pair_pages.index(content, pairs),
        "speed.md": speed_page.page(content),
        "gate.md": gate_page.page(gate),
        "runs.md": run_list.first_page(content, runs, posts),
        plain_pages.SOURCE: render("shell.md.j2"),
    }
    prose = {name: text for name, text in manual.pages().items() if not (docs / name).exists()}
    pages = prose | posts | {name: bulk.set_aside(text) for name, text in generated.items()}
    files = {name: text.encode() for name, text in pages.items()}
    files.update(downloads.files(content, runs))
    for name, data in files.items():
        (docs / name).parent.mkdir(parents=True, exist_ok=True)
        (docs / name).write_bytes(data)
    mkdocs.run(content, source, site)
    bulk.put_back(site)
    of_runs = run_list.older_pages(content, runs, posts), run_pages.pages(content, runs, posts, drilldown)
    of_trials = trial_pages.pages(content), failures.pages(content), provider_pages.tried_pages(content, drilldown)
    plain_pages.write_pages(
        site, chain(drilldown.pages(), pair_pages.pages(content, pairs, drilldown), *of_trials, *of_runs)
    )
    drilldown.copy_raw(site)
