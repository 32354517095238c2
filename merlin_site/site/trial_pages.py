"""A page for each trial, with the questions on which its models differed, and one for a model that had only trials."""

from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from merlin_site.decisions import comparison_wording, trial_wording
from merlin_site.decisions.trials import Scorer, Trial, trial_answers
from merlin_site.reports.templating import page_name, render, trial_slug
from merlin_site.results.plans import Plan
from merlin_site.site.content import Content
from merlin_site.site.drilldown import Excerpt, arguments, excerpt
from merlin_site.site.failures import failures_panel
from merlin_site.site.plain_pages import PlainPage

MAX_LISTED = 100
"""Of one model's trials."""
MAX_TRIALS = 40
"""Only the newest show their questions."""
MAX_QUESTIONS = 15
"""Of those that each side of a trial won."""
MAX_CHARACTERS = 4_000
"""Of one model's conversation on one question."""


class Question(Struct, frozen=True):
    suite: str
    ours: Excerpt
    theirs: Excerpt

    @property
    def shared(self) -> int:
        """How many messages both were sent alike, before either replied."""
        pairs = zip(self.ours.messages, self.theirs.messages, strict=False)
        return len(list(takewhile(lambda pair: pair[0] == pair[1] and pair[0].role != "assistant", pairs)))


def pages(content: Content) -> Iterator[PlainPage]:
    plans = reversed(content.history.trial_plans)
    newest_first = ((plan, trial) for plan in plans for trial in content.trials.get(plan.run, ()))
    for age, (plan, trial) in enumerate(newest_first):
        body = render(
            "trial.html.j2",
            site=content,
            labels=content.labels,
            plan=plan,
            trial=trial,
            questions=_questions(content, plan, trial) if age < MAX_TRIALS else [],
            arguments=arguments,
            wording=comparison_wording,
            trial_wording=trial_wording,
        )
        yield PlainPage(f"trials/{trial_slug(trial)}.html", content.labels.within(trial_wording.headline(trial)), body)
    for name, trials in content.tried.items():
        if name not in content.pools:
            failures = failures_panel(content, name)
            body = render(
                "tried.html.j2", site=content, provider=name, trials=trials, most=MAX_LISTED, failures=failures
            )
            yield PlainPage(f"providers/{page_name(name)}.html", content.label(name), body)


def _questions(content: Content, plan: Plan, trial: Trial) -> list[Question]:
    """The first that the challenger won, and then the first that it lost."""
    contest = next(contest for contest in plan.contests if contest.role == trial.role)
    differences = Scorer(plan, contest, trial_answers(content.history, plan)).differences
    won, lost = ([pair for pair in differences if (pair[0].row.status == "pass") == side] for side in (True, False))
    pairs = [*won[:MAX_QUESTIONS], *lost[:MAX_QUESTIONS]]
    by_file = sorted((seen for pair in pairs for seen in pair), key=lambda seen: (seen.path, seen.regrade or ""))
    rows = zip(by_file, content.archive.rows(by_file), strict=True)
    shown = {seen.key: excerpt(row, MAX_CHARACTERS) for seen, row in rows}
    return [Question(ours.result.suite, shown[ours.key], shown[theirs.key]) for ours, theirs in pairs]
