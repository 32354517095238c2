"""Renders the templates, so that any value stays text in Markdown, HTML, XML and quoted front matter alike."""

import hashlib
import json
import re
import shlex
from datetime import UTC, datetime
from functools import cache, lru_cache, partial

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from merlin_site.decisions import comparison_wording, trial_wording
from merlin_site.decisions.trials import Trial
from merlin_site.reports.scores import figure_cells, trial_cells
from merlin_site.reports.speed import curve_table, size_cells, vram_cell
from merlin_site.reports.table import Cell, Table, Text, telling
from merlin_site.results.records import GRADED
from merlin_site.scores.pooling import TestScore
from merlin_site.system.files import slug
from merlin_site.text import units
from merlin_site.text.escaping import markdown_code, markdown_text, visible

# A character reference means nothing to Markdown or YAML, and is the character itself to a browser. With line
# breaks written so too, a value cannot leave its cell, its attribute or its block.
_SYNTAX = str.maketrans({character: f"&#{ord(character)};" for character in "&<>\"'\\`*_[]{}|#~\n\t"})


def escape(value: object) -> Markup:
    """Applied to every `{{ value }}`. Only Markup, such as a chart or a macro's output, passes as it is."""
    return value if isinstance(value, Markup) else _escaped(str(value))


@lru_cache(maxsize=10_000)
def _escaped(text: str) -> Markup:
    """The same few names and figures fill most cells."""
    return Markup(visible(text).translate(_SYNTAX))


def verbatim(text: str) -> Markup:
    """For long text in a page that Markdown never reads: smaller and quicker than `escape`."""
    return Markup.escape(visible(text))


def breakable(name: str, fits: int = 8) -> Markup:
    """A name that may wrap after its punctuation, if it is longer than what `fits` in its column."""
    parts = re.split(r"(?<=[:/_])", name) if len(name) > fits else [name]
    return Markup("<wbr>").join(map(escape, parts))


@cache
def page_name(name: str) -> str:
    """A file name or anchor for `name` that no other name shares, whatever the file system's letter case."""
    is_reserved = re.fullmatch(r"index|readme|aux|con|nul|prn|(com|lpt)\d", name)
    if re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name) and not is_reserved:
        return name
    return f"{slug(name).replace('.', '-')}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


def run_name(run: str) -> str:
    """What a run's page and posts are named after: its own name, unless somebody has made that unsafe."""
    return run if re.fullmatch(r"\d[\w.-]{0,120}", run, re.ASCII) else page_name(run)


def post_slug(trial: Trial) -> str:
    """The trials of a night share a post."""
    return run_name(trial.night) if trial.night else trial_slug(trial)


def trial_slug(trial: Trial) -> str:
    return f"{run_name(trial.run)}-{page_name(trial.role) if trial.role else 'verdict'}"


def render(template: str, /, **values: object) -> str:
    """A file of `site/templates`, such as "blog/kickoff.md.j2"."""
    return _environment("site", markdown=False).get_template(template).render(values)


def render_markdown(package: str, template: str, /, **values: object) -> str:
    """A file of that package's `templates`, as Markdown that reads well on GitHub and in a terminal."""
    return _environment(package, markdown=True).get_template(template).render(values)


@cache
def _environment(package: str, *, markdown: bool) -> Environment:
    """The formats of `units` and of this module are filters, and `show(table, label)` writes a table."""
    jinja = Environment(
        loader=ChoiceLoader([PackageLoader("merlin_site", f"{name}/templates") for name in (package, "reports")]),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        finalize=_escape_markdown if markdown else escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    formats = (units.percent, units.duration, units.dollars, units.size, units.points, units.plural, units.energy)
    own = (day, minute, outcome, page_name, run_name, post_slug, trial_slug, verbatim, breakable, code, prose)
    tables = (Table, Cell, Text, telling, figure_cells, curve_table, size_cells, vram_cell, trial_cells)
    jinja.filters.update({function.__name__: function for function in (*formats, *own, comparison_wording.p_text)})
    jinja.filters.update(shell=shlex.join, json=partial(json.dumps, ensure_ascii=False))
    jinja.globals.update({maker.__name__: maker for maker in tables}, UNKNOWN=units.UNKNOWN)
    jinja.globals.update(wording=comparison_wording, trial_wording=trial_wording)
    html = jinja.get_template("table.html.j2").module
    jinja.globals.update(html=html, show=_markdown_table if markdown else vars(html)["data"])
    return jinja


def _escape_markdown(value: object) -> Markup:
    return value if isinstance(value, Markup) else Markup(markdown_text(str(value)))


def _markdown_table(table: Table, label: str = "") -> Markup:
    return Markup(table.markdown())


def code(text: str) -> Markup:
    return Markup(markdown_code(text))


def prose(sentence: str) -> Markup:
    """One of the gate's own sentences, whose names and commands stand between backticks, as Markdown."""
    parts = enumerate(sentence.split("`"))
    return Markup("".join(markdown_code(part) if index % 2 else markdown_text(part) for index, part in parts))


def outcome(score: TestScore) -> str:
    """One word for a test's cell: a status, "form" for half points, or "mixed" if some rows passed."""
    if score.rate is None:
        return score.observations[-1].row.status
    if score.rate:
        return "pass" if score.rate == 1 else "mixed"
    statuses = {seen.row.status for seen in score.observations} & GRADED
    if all(seen.row.score for seen in score.observations if seen.row.status in GRADED):
        return "form"
    return statuses.pop() if len(statuses) == 1 else "fail"


def day(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d}"


def minute(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
