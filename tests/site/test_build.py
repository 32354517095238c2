"""`merlin site build` and `merlin site serve`."""

import http.client
import re
import shutil
import signal
import socket
from urllib.parse import urlsplit

import pytest

from tests.archives import Run, rows
from tests.site.reading import dead_links, on_disk, words


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def copy(eight, project):
    """The eight providers' project in another folder, with its site."""
    shutil.copytree(eight.root, project.root, dirs_exist_ok=True)
    return project


def test_an_empty_archive_gives_a_site_that_says_what_to_run(project, browse):
    assert project.run("site", "build").stderr == ""
    page = browse(on_disk(project))
    for address in ("index.html", "suites/index.html", "choosing.html", "runs.html"):
        page.goto(address)
        assert "merlin bench --model llama3.2:3b" in words(page)
    assert dead_links(project) == []


def test_the_same_input_gives_the_same_bytes_in_any_folder(eight, copy, tmp_path):
    done = copy.run("site", "build", "--out", tmp_path / "a/b", env={"TZ": "Asia/Tokyo", "PYTHONHASHSEED": "1"})
    assert done.stdout == f"{tmp_path}/a/b/index.html\n"
    first, second = contents(eight.root / "site"), contents(tmp_path / "a/b")
    for site in (first, second):  # The gate's page is dated, and midnight may fall between the builds.
        site["gate.html"] = re.sub(rb"</code> on \d{4}-\d\d-\d\d", b"", site["gate.html"])
    assert [name for name in first | second if first.get(name) != second.get(name)] == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("site_src/mkdocs.yml", "nav: [", "site_src: MkDocs failed"),
        ("suites/easy.toml", "[[test]", "suites/easy.toml"),
        ("fledge.local.toml", '[merlin.site]\nrepo_url = "git@host:a/b"', '"repo_url" must look like'),
        ("results/2026-06-01T000000Z-x/plan.json", '{"format": 2}', "upgrade merlin-site"),
    ],
)
def test_a_failed_build_says_why_in_one_line_and_leaves_the_last_site(copy, name, text, message):
    before = contents(copy.root / "site")
    copy.write(name, text)
    (line,) = copy.run("site", "build", status=2).stderr.splitlines()
    assert message in line
    assert contents(copy.root / "site") == before


@pytest.mark.parametrize("out", ["notes", "notes/mine.txt", ".", "results/site", "site_src/docs"])
def test_a_folder_that_is_not_ours_is_refused_untouched(project, out):
    project.write("notes/mine.txt", "Keep me.")
    assert "give --out a" in project.run("site", "build", "--out", out, status=2).stderr
    assert contents(project.root) == {"notes/mine.txt": b"Keep me."}


def test_a_rebuild_drops_a_hidden_provider_everywhere_and_keeps_the_owners_files(copy):
    copy.write("fledge.local.toml", '[merlin.site]\nhide_providers = ["ace:14b", "later"]')
    copy.write("site/providers/CNAME", "pages.example")
    copy.write("site_src/docs/interpreting.md", "# Our own words")
    damaged = copy.write("results/2026-06-01T000000Z-x/plan.json", '{"format": 1, "kin')
    assert f"Left out: {damaged.relative_to(copy.root)}: cannot be read" in copy.run("site", "build").stderr
    site = contents(copy.root / "site")
    assert [
        name for name, data in site.items() if any(n in name.encode() + data for n in (b"ace:14b", b"ace-14b"))
    ] == []
    assert b"The release is stopped" in site["gate.html"]
    assert b"a provider that the site hides" in site["gate.html"]
    assert b"Our own words" in site["interpreting.html"]
    assert b"compare.html" in site["interpreting.html"]
    assert site["providers/CNAME"] == b"pages.example"
    assert dead_links(copy) == []


def test_hiding_a_judge_stops_the_build_since_its_verdicts_would_name_it(project, server):
    project.write("fledge.toml", '[merlin.site]\nhide_providers = ["secret"]\n' + server.provider("secret"))
    check = '{type = "judge", provider = "secret", rubric = "It is polite."}'
    examples = 'examples = {pass = ["Hello."], fail = ["Go away."]}'
    project.write("suites/own.toml", f'[[test]]\nname = "polite"\nprompt = "Hello"\nchecks = [{check}]\n{examples}')
    assert '"secret" is a judge' in project.run("site", "build", status=2).stderr
    assert not (project.root / "site").exists()


@pytest.mark.slow
def test_the_preview_shows_new_results_and_stops_on_ctrl_c(project):
    project.write("fledge.toml", "[merlin.bench]\nbuiltin_suites = false")
    with project.start("site", "serve", "--port", 0) as server:
        try:
            address = urlsplit(server.stdout.readline().strip())

            def home():
                connection = http.client.HTTPConnection(address.hostname, address.port, timeout=600)
                connection.request("GET", "/")
                return connection.getresponse().read().decode()

            assert address.hostname == "127.0.0.1"
            assert "No results yet" in home()
            Run(project.root / "results").result("newcomer", "basic", rows(["a"], status="error"))
            assert "newcomer" in home()
            project.write("benchmarks/suites/late.toml", "[[test]")
            assert all(fact in home() for fact in ("newcomer", "could not be built again", "late.toml"))
            project.write("fledge.toml", "[merlin")
            assert "newcomer" in home()
        finally:
            server.send_signal(signal.SIGINT)
        assert "Still serving the last site: fledge.toml" in server.communicate(timeout=600)[1]
    assert server.returncode == 130
    assert not (project.root / "site").exists()


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: " in project.run("site", "serve", "--port", port, status=2).stderr
