"""A sweep on the site."""

from tests.quizzes import lay_out
from tests.site.reading import dead_links, on_disk, table


def test_a_variants_page_plots_quality_against_speed_and_memory(project, server, browse):
    server.models = {"q4": {}, "q8": {"size": 2 * 10**9, "size_vram": 2 * 10**9}, "secret": {}}
    server.answer = lambda asked: "ok" if asked.model == "q8" or asked.prompt == "q1" else "no"
    hidden = server.provider("secret", sweep={"options.top_k": [1, 2]}) + '[merlin.site]\nhide_providers = ["secret"]\n'
    lay_out(project, server.provider("p", sweep={"model": ["q4", "q8"]}), hidden, suite=2)
    project.run("bench")
    project.run("site", "build")
    assert dead_links(project) == []
    assert [path.name for path in (project.root / "site").rglob("*.html") if "top_k" in path.read_text()] == []
    page = browse(on_disk(project))
    page.goto(f"providers/{next((project.root / 'site/providers').glob('p*q4*')).name}")
    assert [(row[0], row[1], row[-1]) for row in table(page, "Variants")] == [
        ("q8", "100%", "2.0 GB"),
        ("q4", "50%", "1.0 GB"),
    ]
    for axis in ("Average latency (seconds)", "VRAM (GB)"):
        assert page.locator(".chart-wide", has_text=axis).get_by_text("q8").is_visible()
