"""The Speed page, and the runs that measured speed."""

import json

import pytest

from tests.archives import Run, model, row
from tests.metered_server import GB, MeteredServer
from tests.quizzes import lay_out
from tests.site.reading import dead_links, on_disk, table, words


@pytest.mark.slow
def test_it_shows_where_a_model_spills_and_leaves_a_hidden_one_out(project, browse):
    with MeteredServer() as server:
        server.models["covert"], server.card, server.longest = {}, 5 * GB, 10_000
        lay_out(project, server.provider(), server.provider("covert"), '[merlin.site]\nhide_providers = ["covert"]\n')
        project.run("speed", "--context", "2k,8k,16k", "--repeat", 1)
    for path in (project.root / "results").rglob("speed-*.json"):
        sample = json.loads(path.read_text())
        sample["machine"] |= {"name": "tower", "vram_bytes": 5 * GB}
        path.write_text(json.dumps(sample))
    project.run("site", "build")
    assert dead_links(project) == []
    assert [p.name for p in (project.root / "site").rglob("*.html") if "covert" in p.read_text()] == []
    page = browse(on_disk(project))
    page.goto("speed.html")
    assert "m:1b is usable up to 2k, and spills 1.0 GB at 8k." in words(page)
    small, middle, large = table(page, "Speed on tower")
    assert (small[1], *small[-3:-1]) == ("2k", "3/3", "4.5 GB")
    assert (middle[1], middle[-2]) == ("8k", "5.0 GB + 1.0 GB spills")
    assert "too large" in large[0]
    page.locator("label", has_text="VRAM").click()
    assert page.locator(".chart-wide").get_by_text("The card's limit").is_visible()
    lines = json.loads((project.root / "site/data/speed.json").read_text())
    assert [(line["context_tokens"], line["spill_bytes"]) for line in lines] == [(2048, 0), (8192, GB), (16384, None)]
    page.goto("runs.html")
    [listed] = table(page, "Runs")
    assert (listed[1], *listed[-2:]) == ("speed", "3", "Complete")
    page.get_by_role("region", name="Runs").locator("tbody th a").click()
    assert table(page, "Speed on tower") == [small, middle, large]


def test_a_right_answer_bears_the_time_and_energy_of_the_wrong_ones(project, browse):
    run = Run(project.root / "results", 0)
    for name, statuses, joules in [("good", "pass pass fail", 300), ("half", "pass", None), ("none", "fail", 300)]:
        marks = [*statuses.split(), "fail", "fail"][:3]
        rows = [row(f"t{n}", mark, latency_ms=2000, energy_j=joules if n else 600) for n, mark in enumerate(marks)]
        run.result(name, "basic_old", rows, model=model(name, peak_vram_bytes=7 * GB))
    project.run("site", "build")
    page = browse(on_disk(project))
    page.goto("speed.html")
    found = {cells[0].split()[0]: cells[2:5] for cells in table(page, "What a right answer costs") if cells[1:]}
    assert found == {
        "good": ["3.0 s", "600 J", "7.0 GB"],
        "half": ["6.0 s", "—", "7.0 GB"],
        "none": ["—", "—", "7.0 GB"],
    }
