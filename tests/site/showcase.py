"""Eight providers whose figures can be worked out by hand, on `easy` (6 tests) and the hard suite `tough` (24)."""

from merlin_site.chat.messages import Message, ToolCall
from merlin_site.checks.verdict import Verdict
from merlin_site.config.loading import load_config
from merlin_site.results import plans, records
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, row

REPOSITORY = "https://git.example/team/bench"
COMMIT = "0123456789abcdef0123456789abcdef01234567"
GB = 10**9
PROVIDERS = {
    # Passes on easy and on tough (always the first tests), latency in ms, VRAM and spill in GB.
    "ace:14b": (6, 24, 9000, 11, 0),
    "near:8b": (6, 22, 3000, 6, 0),
    "mid:7b": (6, 18, 4000, 7, 0),
    "slow:9b": (6, 12, 12000, 9, 0),
    "tiny:1b": (3, 0, 800, 2, 0),
    "cloud": (6, 23, 2000, None, None),
    "flaky:7b": (6, 20, 1000, 5, 0),
    "huge:32b": (4, None, 150_000, 11, 8),
}
EXCEPTIONS = {
    ("slow:9b", "tough", 22): "timeout",
    ("slow:9b", "tough", 23): "timeout",
    ("flaky:7b", "tough", 23): "error",
}
CONVERSATION = (
    Message(role="system", content="Be brief."),
    Message(role="user", content="What is in stock?"),
    Message(
        role="assistant",
        content="",
        thinking="I should look.",
        tool_calls=(ToolCall(name="stock", arguments={"id": 7}),),
    ),
    Message(role="tool", content="12 cables", tool_name="stock"),
    Message(role="assistant", content="\nThere are 12."),
)
CONFIGURATION = f"""
[merlin.bench]
builtin_suites = false
[merlin.site]
title = "Our models"
url = "https://pages.example/team/bench/"
repo_url = "{REPOSITORY}"
[merlin.gate]
required_providers = ["ace:14b"]
latency_suites = ["easy"]
adversarial_cost_usd = false
tool_call_ratio = false
verify_median_ms = false
[merlin.roster.scout]
provider = "tiny:1b"
[merlin.providers.later]
type = "ollama"
model = "later"
"""


def write_suite(project, name, tests, *, hard=False, wanted="yes"):
    head = f'[suite]\ndescription = "Measures {name} things"\nhard = {str(hard).lower()}\n'
    check = f'checks = [{{ type = "contains", value = "{wanted}" }}]'
    body = "".join(f'[[test]]\nname = "{name}_{n}"\nprompt = "{name} question {n}"\n{check}\n' for n in range(tests))
    project.write(f"suites/{name}.toml", head + body)


def fill(project):
    """The campaign's run, after one in which mid:7b still passed tough_18. Returns the campaign's."""
    priced = [
        f'[merlin.providers."{name}"]\ntype = "ollama"\nmodel = "{name}"\ncost_per_hour = 3.6\n' for name in PROVIDERS
    ]
    project.write("fledge.toml", CONFIGURATION + "".join(priced))
    write_suite(project, "easy", 6)
    write_suite(project, "tough", 24, hard=True)
    write_suite(project, "unused", 1)
    suites = load_suites(load_config(project.root), ["easy", "tough"])
    before = [
        row(test, "pass" if n == 0 else "fail", latency_ms=4000) for n, test in enumerate(suites["tough"].tests[18:20])
    ]
    Run(project.root / "results", 0).result("near:8b", "tough", [row(suites["tough"].tests[0], latency_ms=3000)])
    Run(project.root / "results", 1).result("mid:7b", "tough", before)
    run = Run(project.root / "results", 2)
    run.plan(list(PROVIDERS), suites, campaign=plans.PlannedCampaign(name="trial", title="The trial", brief="Why."))
    run.skip("huge:32b", "out of time", suites=("tough",))
    for name, (easy, tough, ms, vram, spill) in PROVIDERS.items():
        loaded = model(name, parameters="7B", vram_bytes=vram and vram * GB, spill_bytes=spill and spill * GB)
        for suite, passes in (("easy", easy), ("tough", tough))[: 1 if tough is None else 2]:
            statuses = [EXCEPTIONS.get((name, suite, n), "pass" if n < passes else "fail") for n in range(24)]
            answers = [_row(test, status, ms) for test, status in zip(suites[suite].tests, statuses, strict=False)]
            run.result(name, suite, answers, model=loaded, tool=records.Tool(version="0", commit=COMMIT))
    return run


def _row(test, status, ms):
    if status == "error":
        return row(test, status)
    verdict = Verdict(type="contains", passed=status == "pass", reason=f"The verdict is {status}.", extracted="12")
    checks = () if status == "timeout" else (verdict,)
    # The rows share one transcript, so without a question of their own they would count as copies of one test.
    return row(test, status, latency_ms=ms, transcript=CONVERSATION, question=test.ask_hash, checks=checks)
