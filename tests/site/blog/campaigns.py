"""A made-up campaign of eight models, one of which spills, and its posts as a reader sees them."""

import re
from datetime import timedelta

from markdown_it import MarkdownIt
from markupsafe import Markup

from merlin_site.config.settings import Bench, Config
from merlin_site.decisions.history import History
from merlin_site.results import plans, records
from merlin_site.site.blog import blog_files
from tests.archives import SETTINGS, START, Run, model, row
from tests.scores.pools import STATUSES

TOWER = records.Machine(name="tower", gpu="RTX 3060", vram_bytes=12 * 2**30, server="Ollama 0.12")
TASKS = {
    "invoice": ("Add up an invoice", ("number", "regex")),
    "extract": ("Turn a note into JSON", ("json",)),
    "liars": ("Find the liar among four", ("final_answer",)),
    "merge": ("Write a function that merges intervals", ("python",)),
    "summary": ("Sum up an incident in two sentences", ("sentence_count", "keywords_all")),
    "schedule": ("Order five jobs by their constraints", ("final_answer",)),
}
# Gigabytes, seconds a task, and marks, in which "h" is half points.
MODELS = {
    "ant:4b": (3, 2, "++-+-+"),
    "bee:7b": (4.5, 3.1, "+h-+--"),
    "cat:8b": (5, 3.6, "++-++-"),
    "doe:8b": (5.2, 14, "+--+h-"),
    "elk:9b": (6, 4.8, "+++-+-"),
    "fox:12b": (8, 6.5, "++-+++"),
    "gnu:14b": (9, 8, "+h-+++"),
    "yak:32b": (19, 95, "+++t+t"),
}


class Campaign(Run):
    def __init__(self, project, day=0, providers=tuple(MODELS), *, roster="cat:8b", role="trial", repeat=1, **campaign):
        super().__init__(project.root / "results", day, name="trial", machine=TOWER)
        self.project, self.clock = project, self.at
        tests = [
            plans.TestOutline(name=n, description=text, checks=checks, points=2, ask_hash=f"ask-{n}", hash=f"hash-{n}")
            for n, (text, checks) in TASKS.items()
        ]
        planned = {
            name: plans.PlannedProvider(
                model=model(name, size_bytes=int(MODELS[name][0] * 1e9)),
                notes=f"Notes on {name}",
                settings=SETTINGS,
                work={"trial": tuple(TASKS)},
            )
            for name in providers
        }
        about = {"name": "trial", "title": "Which is worth using?", "brief": "We want **one** good model."}
        self.plan(
            planned,
            {"trial": plans.SuiteOutline(tests=tuple(tests))},
            campaign=plans.PlannedCampaign(**(about | campaign)),
            roster={"analyst": plans.PlannedRole(provider=roster, suites=(role,))},
            repeat=repeat,
        )

    def measure(self, name, marks=None, *, cpu=False, repeat=1, **fields):
        gigabytes, seconds, usual = MODELS[name]
        loaded = int((gigabytes + 0.5) * 1e9)
        vram = 0 if cpu else min(loaded, 11 * 10**9)
        started, tests = self.tick(60), []
        for task, mark in zip(TASKS, marks or usual, strict=False):
            extra = {"score": 1} if mark == "h" else {"tokens_per_second": 120 / seconds} if mark in "+-" else {}
            timing = {"latency_ms": seconds * 1000, "finished_at": self.tick(seconds), "repeat": repeat}
            tests += [row(task, STATUSES.get(mark, "fail"), points=2, **timing, **extra)] if mark != " " else []
        held = model(name, size_bytes=int(gigabytes * 1e9), vram_bytes=vram, spill_bytes=loaded - vram)
        return self.result(name, "trial", tests, **({"model": held, "started_at": started} | fields))

    def measure_all(self, marks=None, **options):
        for name in MODELS:
            self.measure(name, marks, **options)
        return self

    def give_up(self, name, reason="the model is not pulled", **fields):
        self.skip(name, reason, started_at=self.tick(1), **fields)

    def tick(self, seconds):
        self.clock += timedelta(seconds=seconds)
        return self.clock

    def source(self, kind, **settings):
        return files(self.project, **settings).get(f"blog/posts/{self.id}-{kind}.md")

    def post(self, kind, **settings):
        """Its text on one line, with a bar after each cell; None if there is no such post."""
        if (source := self.source(kind, **settings)) is None:
            return None
        page = MarkdownIt().enable("table").render(source.split("---\n", 2)[2])
        return Markup(re.sub(r"</t[dh]>", " | ", page)).striptags()


def files(project, day=5, drafts=False, **settings):
    """As built `day` days after the first run. No post needs the built-in suites, which are slow to load."""
    config = Config(root=project.root, bench=Bench(builtin_suites=False), **settings)
    history = History(config, hidden=config.site.hide_providers, now=START + timedelta(day))
    return blog_files(history, project.root / "site_src/docs", drafts=drafts)
