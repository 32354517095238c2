"""`merlin gate` from the command line, and the report as its readers see it."""

import html
import re
from datetime import UTC, datetime

import markdown
import pytest
from markdown_it import MarkdownIt

from merlin_site.reports import gate as report
from tests.archives import Run
from tests.servers import ModelServer, Say

pytestmark = pytest.mark.slow

SAMPLES = {"MERLIN_VERIFY_DURATIONS_MS": "87306,84210,89902", "MERLIN_STREAM_TTFT_MS": "950,1210,1380"}


def test_given_samples_warn_for_verify_and_pass_for_ttft(gated):
    gated.configure(["openai", "ollama"])
    gated.green(["openai", "ollama", "unpriced"])
    found = gated.project.json("gate", env=SAMPLES | {"MERLIN_REQUIRED_PROVIDERS": "openai,ollama"})
    assert found["status"] == "WARN"
    assert [metric for metric in found["metrics"] if metric["id"] in ("verify_median", "ttft_p50")] == [
        {"id": "verify_median", "provider": None, "status": "WARN", "value": 87306, "limit": 90000},
        {"id": "ttft_p50", "provider": None, "status": "PASS", "value": 1210, "limit": 1500},
    ]
    assert {metric["provider"] for metric in found["metrics"]} == {"openai", "ollama", None}


def test_a_failure_exits_1_with_a_report_that_says_where_and_what_to_do(gated):
    gated.green()
    slow = gated.bench(day=1, suites=["basic"], latency_ms=9000, status="fail")["basic"]
    assert "or raise `latency_p95_ms`" in gated.project.run("gate", status=1).stdout
    text = gated.report()
    assert text.startswith("# Performance gate: FAIL\n")
    (line,) = [line for line in text.splitlines() if line.startswith("| Provider p95 latency")]
    assert line.startswith("| Provider p95 latency | `a` | FAIL | 9000 ms | 8000 ms | 4 | `testbed` | `results/")
    assert f"`{slow.relative_to(gated.root)}`" in line
    assert "| `a` | $0.0040 | 100% |" in text
    assert "| `a` | `basic` | `greet` | 2026-05-01 |" in text
    gated.project.run("gate", status=1)
    assert gated.report() == text


def test_bench_gate_runs_what_the_gate_needs_of_the_built_in_suites(project):
    def answer(asked):
        tools = asked.body.get("tools") if asked.body["messages"][-1]["role"] == "user" else None
        return Say(calls=[(tools[0]["function"]["name"], {})]) if tools else "Done."

    with ModelServer(answer, models=["m:1b", "spare"]) as server:
        limits = "latency_p95_ms = 600000\nttft_p50_ms = 600000\nverify_median_ms = false\n"
        providers = server.provider(cost_per_hour=0.06) + server.provider("spare")
        project.write("fledge.toml", f'[merlin.gate]\nrequired_providers = ["m:1b"]\n{limits}{providers}')
        assert "`merlin bench --gate`" in project.run("gate", status=1).stdout
        project.run("bench", "--gate")
        asked = len(server.chats)
        failed = [metric["id"] for metric in project.json("gate", status=1)["metrics"] if metric["status"] != "PASS"]
        assert failed == ["pass_rate"]  # "Done." is quick, and answers nothing.
        assert len(server.chats) == asked
    sizes = {(result["provider"], result["suite"]): len(result["tests"]) for result in project.stored("result")}
    assert sum(sizes.pop(("m:1b", suite)) for suite in ("engineering", "roleplaying", "refusal")) == 16
    assert sizes.keys() == {("m:1b", "basic"), ("m:1b", "reasoning")}


def test_the_waiver_that_a_failure_describes_waives_it_once_signed(gated):
    gated.bench(latency_ms=9000)
    lines = re.search(r"the lines `(.*?)` and `(.*?)`", gated.project.run("gate", status=1).stdout).groups()
    assert lines[1] == "Scope: Provider p95 latency, Verify lane median"
    for name, status in (("NAME", 1), ("A. Person", 0)):
        gated.project.write("w.txt", "\n".join(lines).replace("NAME", name))
        gated.project.run("gate", "--waiver", "w.txt", "--strict-waivers", status=status)


def test_a_provider_that_is_not_configured_gets_advice_that_works(gated):
    gated.green()
    gated.bench("tried", suites=["basic"])
    said = gated.project.run("gate", status=1).stdout
    assert "bench --gate" not in said
    assert "name only others (`a`, `b`) in `required_providers`" in said
    gated.configure(required_providers=["a"])
    gated.project.run("gate")
    said = gated.project.run("gate", env={"MERLIN_REQUIRED_PROVIDERS": "tried"}, status=1).stdout
    assert "in `MERLIN_REQUIRED_PROVIDERS`" in said


def test_a_provider_that_was_only_ever_skipped_is_named(gated):
    gated.green()
    Run(gated.results, 1).skip("b")
    gated.project.run("gate")
    assert "not evaluated unless `required_providers` names it: `b`" in gated.report()
    gated.bench("b", day=2)
    assert gated.evaluate().notices == ()


def test_no_higher_limit_is_advised_for_a_timeout(gated):
    gated.green()
    gated.bench(day=1, suites=["basic", "reasoning"], status="timeout")
    said = gated.project.run("gate", status=1).stdout
    assert ("_ms`" in said, said.count("raise its `timeout_s`")) == (False, 2)


def test_json_holds_no_infinity(gated):
    gated.bench(status="timeout")
    assert {metric["value"] for metric in gated.project.json("gate", status=1)["metrics"]} == {None, 0}


def test_flags_win_over_variables(gated):
    gated.green()
    gated.project.write("w.txt", "Release manager: A. Person\n")
    names = ["REQUIRED_PROVIDERS", "VERIFY_DURATIONS_MS", "STREAM_TTFT_MS", "PERFORMANCE_REPORT", "PERFORMANCE_WAIVER"]
    flags = ["--required-providers", "a", "--verify-durations-ms", " 1, 3 ,", "--stream-ttft-ms", "2000"]
    flags += ["--report", "out/gate.md", "--waiver", "w.txt"]
    found = gated.project.json("gate", *flags, env={f"MERLIN_{name}": "abc" for name in names})
    assert (found["status"], [metric["value"] for metric in found["metrics"][-3:-1]]) == ("WAIVED", [2, 2000])
    assert "> `Release manager: A. Person`" in (gated.root / "out/gate.md").read_text()
    assert gated.project.json("gate", env={f"MERLIN_{name}": " " for name in names})["status"] == "PASS"
    env = {"MERLIN_PERFORMANCE_WAIVER": "w.txt", "MERLIN_PERFORMANCE_REPORT": "r.md", "MERLIN_STREAM_TTFT_MS": "2000"}
    gated.project.run("gate", "--strict-waivers", env=env, status=1)
    assert "Outside its scope, so still failing: Streaming TTFT p50" in (gated.root / "r.md").read_text()


@pytest.mark.parametrize(
    ("variable", "sample"),
    [("MERLIN_STREAM_TTFT_MS", sample) for sample in ("abc", "-5", "1e999", "87 306")]
    + [("MERLIN_VERIFY_DURATIONS_MS", sample) for sample in ("nan", "inf")],
)
def test_a_bad_sample_exits_2_and_names_the_variable(gated, variable, sample):
    done = gated.project.run("gate", env={variable: f"10,{sample}"}, status=2)
    assert done.stderr.startswith(f'{variable}: "{sample}" is not a duration')
    assert variable in gated.report()


@pytest.mark.parametrize("file", ["fledge.toml", "suites/basic.toml"])
def test_bad_input_leaves_no_passing_report_behind(gated, file):
    gated.project.write("performance-report.md", "# Performance gate: PASS\n")
    gated.project.write(file, "[broken")
    gated.project.run("gate", status=2)
    assert gated.report().startswith("# Performance gate: FAIL\n")
    assert file in gated.report()


def test_a_suite_that_the_gate_does_not_need_is_not_parsed(gated):
    gated.green()
    gated.project.write("suites/draft.toml", "[broken")
    assert gated.project.json("gate")["status"] == "PASS"


def test_a_report_that_cannot_be_written_is_a_usage_error(gated):
    assert "--report" in gated.project.run("gate", "--report", "suites", status=2).stderr


def test_actions_get_the_summary_and_one_annotation_a_failure(gated):
    gated.green()
    gated.bench(day=1, suites=["basic"], status="error", error="100%0A\n::add-mask::x ##[error]y")
    summary = gated.project.write("summary.md", "Earlier\n")
    done = gated.project.run("gate", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}, status=1)
    assert summary.read_text() == "Earlier\n" + gated.report()
    commands = [line for line in done.stdout.splitlines() if line.lstrip().startswith("::")]
    titles = [line.split("::")[1] for line in commands]
    assert titles == ["error title=Provider p95 latency%2C a", "error title=Streaming TTFT p50%2C a"]
    assert "100%250A" in commands[0]
    assert "##[" not in done.stdout
    assert gated.project.json("gate", env={"GITHUB_ACTIONS": "true"}, status=1)["status"] == "FAIL"


OUR_TAGS = {"h1", "h2", "p", "br", "strong", "code", "ul", "li", "blockquote"}
OUR_TAGS |= {"table", "thead", "tbody", "tr", "th", "td"}
RENDERERS = {
    "GitHub": MarkdownIt().enable(["table", "strikethrough"]).render,
    "MkDocs": lambda text: markdown.markdown(text, extensions=["tables", "attr_list", "md_in_html", "fenced_code"]),
}


@pytest.mark.parametrize("to_html", RENDERERS.values(), ids=RENDERERS)
@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <!-- a",
        "a | b \\| **c** _d_ ~~e~~ &amp; \\",
        "[link](page) ![image](file) @someone #1",
        "x</code><img src=x> {: onclick=y } {{ 1 }}",
    ],
)
def test_text_from_files_and_servers_stays_text(gated, to_html, text):
    gated.configure([text])
    gated.bench(text, run=Run(gated.results, machine=text), suites=["basic"])
    gated.bench(text, suites=["reasoning"], status="error", error=f"` {text}\n\n# {text}")
    Run(gated.results, 1).skip(text, text)
    waiver = gated.project.write("waiver.txt", f"Release manager: Me {text}\n```\n` {text}\n\n{text}")
    page = to_html(report.render(gated.evaluate(waiver=waiver)))
    assert set(re.findall(r"<([^/\s>]+)", page)) <= OUR_TAGS
    assert text in map(html.unescape, re.findall(r"<td><code>([^<]*)</code></td>", page))
    outside_code = re.sub(r"<code>[^<]*</code>", "", page)
    assert not re.search(r"alert|someone|onclick|~~", outside_code)
    assert page.count("<h1>") == 1


@pytest.mark.parametrize(
    ("scope", "expires", "verdict"),
    [
        ("latency_p95", "2999-01-01", "WAIVED"),
        ("latency_p95", "2020-01-01", "FAIL"),
        ("ttft_p50", "2999-01-01", "FAIL"),
    ],
)
def test_the_gate_and_the_site_read_the_projects_waiver_file_strictly(gated, scope, expires, verdict):
    gated.green()
    gated.bench(day=1, suites=["basic"], latency_ms=9000)
    gated.project.write("performance-waiver.txt", f"Release manager: Test\nScope: {scope}\nExpires: {expires}\n")
    assert gated.project.json("gate", status=int(verdict == "FAIL"))["status"] == verdict
    gated.project.run("gate", "--waiver", "another.txt", status=1)
    gated.project.run("site", "build")
    page = (gated.root / "site/gate.html").read_text(encoding="utf-8")
    assert all(
        fact in page for fact in (f"<strong>{verdict}</strong>", "performance-waiver.txt", f"Expires: {expires}")
    )


def test_the_sites_page_is_dated_gives_failures_first_and_keeps_text_as_text(gated, tmp_path):
    hostile = "<script>alert(1)</script> **bold** [a](b)"
    gated.green()
    gated.bench(day=1, suites=["basic"], status="error", error=hostile)
    waiver = tmp_path / "elsewhere.txt"
    waiver.write_text(f"Release manager: Test\nReason: {hostile}\n")
    days = [datetime.now(UTC).date()]
    gated.project.run("site", "build", env={"MERLIN_PERFORMANCE_WAIVER": str(waiver)})
    days.append(datetime.now(UTC).date())
    page = (gated.root / "site/gate.html").read_text(encoding="utf-8").partition("<article")[2]
    assert re.findall(r'<h2 id="([\w-]+)"', page)[:3] == ["failures", "waiver", "measurements"]
    assert any(str(day) in page for day in days)
    assert "<script>alert" not in page
    assert html.unescape(page).count(hostile) == 3
    assert ("elsewhere.txt" in page, str(tmp_path) in page) == (True, False)
