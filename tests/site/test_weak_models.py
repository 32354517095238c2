"""Two models that pass little, run on a CPU, lack tool calling and have no price."""

import pytest

from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites
from tests.archives import Run, model, row, rows
from tests.site.reading import on_disk, table, words
from tests.site.showcase import write_suite


def fill(project):
    """Only `toy` has run `extra`."""
    gate = 'latency_suites = ["main"]\nadversarial_cost_usd = false\ntool_call_ratio = false'
    project.write("fledge.toml", f"[merlin.bench]\nbuiltin_suites = false\n[merlin.gate]\n{gate}")
    write_suite(project, "main", 60)
    write_suite(project, "extra", 20)
    suites, run = load_suites(load_config(project.root)), Run(project.root / "results")
    held = {name: model(name, vram_bytes=0, spill_bytes=mb * 10**6) for name, mb in {"toy": 400, "small": 900}.items()}
    for name, passes in {"toy": 3, "small": 6}.items():
        statuses = ["pass"] * passes + ["fail"] * (58 - passes) + ["unsupported"] * 2
        run.result(name, "main", map(row, suites["main"].tests, statuses), model=held[name])
    run.result("toy", "extra", rows(suites["extra"], status="fail"), model=held["toy"])


@pytest.fixture(scope="module")
def weak(built):
    return built(fill)


def test_the_scorecard_explains_itself_and_the_one_chart_is_scaled(weak, browse):
    page = browse(on_disk(weak), java_script_enabled=False)
    page.goto("index.html")
    assert "Results are missing; no limit was broken." in words(page, ".verdict")
    assert table(page, "Scorecard")[0] == ["60 tests of main"]
    assert {row[5] for row in table(page, "Scorecard") if row[1:]} == {"CPU 400 MB of RAM", "CPU 900 MB of RAM"}
    page.goto("choosing.html")
    assert "Unsupported: The test needs tool calling" in words(page)
    assert page.locator(".switch label").count() == 0
    ticks = [text for text in page.locator("article svg:visible text").all_text_contents() if "%" in text]
    assert ticks == ["0%", "5%", "10%", "15%", "20%", "25%"]


def test_system_memory_stands_in_for_vram(weak, browse):
    page = browse(on_disk(weak), java_script_enabled=False)
    page.goto("choosing.html")
    assert "None of these providers has a price" in words(page, "#cost")
    assert words(page, "#vram .choice") == "toy"
    assert "It passed 5% of the tests, against 10% for small." in words(page, "#vram")
    assert table(page, "System memory") == [["toy", "400 MB", "5%"], ["small", "900 MB", "10%"]]
