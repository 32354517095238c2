"""What `merlin check` finds in a project: in its suites, the names that its configuration uses, and its archive."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from merlin_site.config.ollama_options import unknown_options
from merlin_site.config.settings import FILE, Bench, Config, Gate
from merlin_site.errors import UserError, suggest
from merlin_site.grading.examples import Problem, labelled_examples, lazy_answers, play, prove
from merlin_site.grading.grader import Grader
from merlin_site.grading.judge_cases import Judges, cases_in, refuse_unusable_judges
from merlin_site.results.archive import Archive
from merlin_site.results.layout import PLAN_FILE
from merlin_site.results.records import Result, Skip
from merlin_site.results.validation import NewerFormatError, UnreadableError, objection
from merlin_site.suites.catalog import own_suites, select_paths, suite_paths, unknown_suite
from merlin_site.suites.git_workspaces import git_tree
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.loading import load_suite
from merlin_site.suites.records import Fetch, Suite, Test
from merlin_site.system.files import shown
from merlin_site.text.terminal import printable
from merlin_site.text.units import listed, plural

_LEAST_NEW_SHARE = 0.75
_SAMPLED_ROWS = 5


class Audit(Struct, kw_only=True):
    suites: int = 0
    tests: int = 0
    examples: int = 0
    result_files: int = 0
    not_downloaded: list[str] = []
    problems: list[Problem] = []
    not_judged: int = 0
    """The tests whose judge was not asked about their examples."""


def audit(
    config: Config, names: Sequence[str], fetch: Fetch, *, unsafe_exec: bool = False, judges: Judges | None = None
) -> Audit:
    """The project with its own suites, or only the named suites, whose datasets are then downloaded."""
    found, grader = Audit(), Grader.of(unsafe_exec=unsafe_exec)
    for path in select_paths(config, names or own_suites(config)).values():
        try:
            suite = load_suite(path, fetch if names else None, generate=True, root=config.root)
            refuse_unusable_judges(config, [suite])
            _audit_suite(suite, found, grader, judges)
        except UserError as error:
            found.problems.append(Problem("error" if error.exit_status == 2 else "fault", str(error)))
    if not names:
        archive = Archive(config.results_dir)
        found.result_files = len(archive.paths)
        found.problems += [*_suite_names(config), *_provider_problems(config, archive), *_archive_problems(archive)]
    return found


def _audit_suite(suite: Suite, found: Audit, grader: Grader, judges: Judges | None) -> None:
    def problems(test: Test) -> list[Problem]:
        proof = prove(test, grader=grader, played=judges.play if judges and test.judges else None)
        return [Problem(p.level, f"{shown(suite.path)}: {printable(p.message, private=suite.private)}") for p in proof]

    found.problems += [Problem("warning", remark) for remark in suite.remarks]
    found.problems += _repeated_questions(suite)
    tests = _sample(suite)
    judged = [test for test in tests if test.judges]
    if judges:
        judges.hear([(t, cases_in(t, (play(t, script) for script in lazy_answers(t).values()))) for t in judged])
        grader = replace(grader, judge=judges.ruling)
    else:
        found.not_judged += len(judged)
    # Threads help only where a test waits for the sandbox.
    slow = any(test.runs_code for test in tests)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        each = pool.map(problems, tests) if slow else map(problems, tests)
        found.problems += dict.fromkeys(problem for some in each for problem in some)
    if tests:
        found.suites += 1
    found.tests += len(tests)
    found.examples += sum(len(labelled_examples(test)) for test in tests)
    if not suite.fetched:
        found.not_downloaded.append(suite.name)


def _repeated_questions(suite: Suite) -> Iterator[Problem]:
    """Rows that ask the same thing count once, so a generator with few questions cannot decide a trial."""
    asked: dict[str, list[str]] = defaultdict(list)
    for test in suite.tests:
        if test.generator:
            asked[test.family].append(question_hash(test))
    for family, questions in asked.items():
        if (different := len(set(questions))) < _LEAST_NEW_SHARE * len(questions):
            few = f"its {len(questions):,} rows ask only {plural(different, 'different question')}"
            fix = "a verdict on them holds for those alone, so let the generator vary more"
            yield Problem("warning", f'{shown(suite.path)}: test "{family}": {few}; {fix}')


def _sample(suite: Suite) -> list[Test]:
    """Every test that has its checks, but only the first few at each level of a generator, or from a repository."""
    tried: Counter[tuple[str, object]] = Counter()
    sample = []
    for test in suite.tests:
        tried[test.family, test.level] += 1
        is_one_of_many = test.generator or (git_tree(test) is not None and not labelled_examples(test))
        if test.all_checks and (not is_one_of_many or tried[test.family, test.level] <= _SAMPLED_ROWS):
            sample.append(test)
    return sample


def _suite_names(config: Config) -> Iterator[Problem]:
    known, gate, usual = suite_paths(config), config.gate, Gate()
    uses = {
        **{f"{config.table_of(name)} suites": p.suites or () for name, p in config.providers.items()},
        **{f"[merlin.campaigns.{name}] suites": c.suites for name, c in config.campaigns.items()},
        **{f"[merlin.roster.{name}] suites": role.suites for name, role in config.roster.items()},
    }
    for key, limit in {"latency_suites": gate.latency_p95_ms, "cost_suites": gate.adversarial_cost_usd}.items():
        names = getattr(gate, key)
        if names != getattr(usual, key):
            uses[f"[merlin.gate] {key}"] = names
        elif limit and (missing := [name for name in names if name not in known]):
            absent = f'the gate\'s default suite "{missing[0]}" is absent'
            yield _warning("[merlin.gate]", f'{absent}; name your own suites in "{key}"')
    for place, names in uses.items():
        yield from (Problem("error", f"{FILE}: {place}: {unknown_suite(config, n)}") for n in names if n not in known)
    folder = config.bench.suites_dir
    if folder != Bench().suites_dir and not (config.root / folder).is_dir():
        yield _warning("[merlin.bench]", f'there is no folder "{folder}"; create it, or mend suites_dir')


def _provider_problems(config: Config, archive: Archive) -> Iterator[Problem]:
    # These may also name a provider that is only in the archive, so an unknown name is only a warning.
    uses = {
        "[merlin.gate] required_providers": config.gate.required_providers,
        "[merlin.site] hide_providers": config.expanded(config.site.hide_providers),
    }
    for place, names in uses.items():
        for name in names:
            if name not in config.providers and all(entry.provider != name for entry in archive.entries):
                yield _warning(place, f'unknown provider "{name}"; {suggest(name, config.providers)}')
    options = ((config.table_of(name), said) for name, p in config.providers.items() for said in unknown_options(p))
    for table, problem in dict.fromkeys(options):  # A sweep's variants share their table.
        yield _warning(table, problem)


def _warning(place: str, problem: str) -> Problem:
    return Problem("warning", f"{FILE}: {place}: {problem}")


def _archive_problems(archive: Archive) -> Iterator[Problem]:
    """Reads every file itself, not through the index."""
    paths, planned_runs = set(archive.paths), set()
    for path in archive.paths:
        try:
            record = archive.record(path)
        except UnreadableError as error:
            yield Problem("error" if isinstance(error, NewerFormatError) else "fault", str(error))
            continue
        if reason := objection(record, path, paths):
            yield Problem("fault", f"{shown(archive.root / path)}: {reason}")
        elif isinstance(record, Result | Skip):
            planned_runs.add(record.run)
    for path in sorted({f"{run}/{PLAN_FILE}" for run in planned_runs} - paths):
        effect = "so the run's results count, but it cannot be resumed and has no posts"
        yield Problem("warning", f"{shown(archive.root / path)}: missing, {effect}; restore it from git")
    if archive.strays:
        strays = listed((shown(archive.root / path) for path in archive.strays), 1)
        yield Problem("warning", f"{strays}: outside any run folder, so not read")
