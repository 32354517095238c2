"""A page for each trial, with the questions on which its models differed."""

from collections.abc import Iterator
from itertools import chain, takewhile

from msgspec import Struct

from merlin_site.decisions.trial_wording import headline
from merlin_site.decisions.trials import Scorer, Trial, trial_answers
from merlin_site.reports.templating import trial_slug
from merlin_site.results.plans import Plan
from merlin_site.site.content import Content
from merlin_site.site.drilldown import Excerpt, excerpts
from merlin_site.site.plain_pages import PlainPage

MAX_TRIALS = 40
"""Only the newest show their questions."""
MAX_QUESTIONS = 15
"""Of those that each side of a trial won."""
MAX_CHARACTERS = 4_000
"""Of one model's conversation on one question."""


class Question(Struct, frozen=True):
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
        questions = _questions(content, plan, trial) if age < MAX_TRIALS else []
        body = content.render("trial.html.j2", plan=plan, trial=trial, questions=questions)
        yield PlainPage(f"trials/{trial_slug(trial)}.html", content.labels.within(headline(trial)), body)


def _questions(content: Content, plan: Plan, trial: Trial) -> list[Question]:
    """The first that the challenger won, and then the first that it lost."""
    contest = next(contest for contest in plan.contests if contest.role == trial.role)
    differences = Scorer(plan, contest, trial_answers(content.history, plan)).differences
    won, lost = ([pair for pair in differences if (pair[0].row.status == "pass") == side] for side in (True, False))
    pairs = [*won[:MAX_QUESTIONS], *lost[:MAX_QUESTIONS]]
    shown = excerpts(content, chain(*pairs), MAX_CHARACTERS)
    return [Question(shown[id(ours)], shown[id(theirs)]) for ours, theirs in pairs]
