"""Stores finished trials without running a model."""

from merlin_site.results import plans, records
from tests.archives import SETTINGS, Run, model, row

GB = 10**9
TESTS = [f"t{number}" for number in range(60)]


class Trials:
    """A project whose roles share one suite. `sizes` gives each model's loaded GB, and `holders` each role's model."""

    def __init__(self, project, sizes, holders, team="", card_gb=None):
        self.project, self.sizes, self.holders, self.stored = project, sizes, holders, 0
        self.machine = records.Machine(name="testbed", vram_bytes=card_gb and card_gb * GB)
        tables = [f'[merlin.providers."{name}"]\ntype = "ollama"\nmodel = "{name}"\n' for name in set(holders.values())]
        tables += [
            f'[merlin.roster.{role}]\nprovider = "{name}"\nsuites = ["work"]\n' for role, name in holders.items()
        ]
        project.write(
            "fledge.toml", f"[merlin.bench]\nbuiltin_suites = false\n{''.join(tables)}[merlin.team]\n{team}\n"
        )
        project.write("suites/work.toml", '[[test]]\nname = "a"\nprompt = "Hi"\nchecks = [{type = "not_empty"}]\n')

    def add(self, role, challenger, outcomes="+", against=None, ms_per_gb=500):
        """`outcomes` repeats until the tests run out: + is a win for the challenger, - a loss and = a tie."""
        self.stored += 1
        run = Run(self.project.root / "results", self.stored, name="trial", machine=self.machine)
        opponent = against or self.holders[role]
        contest = plans.Contest(
            role=role,
            terms=plans.PlannedRole(provider=self.holders[role], suites=("work",)),
            against=against or "",
            max_tests=600,
            asks="",
            groups=(plans.TestGroup(suite="work", tests={name: place for place, name in enumerate(TESTS, 1)}),),
        )
        models = {name: self._model(name) for name in (challenger, opponent, self.holders[role])}
        planned = {name: plans.PlannedProvider(model=m, settings=SETTINGS, work={}) for name, m in models.items()}
        run.plan(planned, {}, challenger=challenger, contests=(contest,))
        for name, fails in ((challenger, "-"), (opponent, "+")):
            marks = zip(TESTS, outcomes * len(TESTS), strict=False)
            latency_ms = ms_per_gb * (self.sizes[name] or 1)
            answers = [row(test, "fail" if mark == fails else "pass", latency_ms=latency_ms) for test, mark in marks]
            run.result(name, "work", answers, model=models[name])

    def _model(self, name):
        return model(name, vram_bytes=self.sizes[name] and round(self.sizes[name] * GB))
