"""Datasets at a URL, against a loopback server; and the two built-in ones, against copies of their data."""

import gzip
import hashlib
import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from merlin_site.errors import UserError
from merlin_site.grading.examples import play
from merlin_site.grading.grader import Grader
from merlin_site.suites import download
from merlin_site.suites.loading import load_suite
from merlin_site.system.files import bundled
from tests.servers import ModelServer
from tests.suites.samples import NO_BUILTINS, load

pytestmark = pytest.mark.slow

ROWS = gzip.compress(b"".join(b'{"n": %d}\n' % n for n in range(1, 11)))
SHA256 = hashlib.sha256(ROWS).hexdigest()
SUITE = f"""
[[test]]
name = "echo"
dataset = "URL"
sha256 = "{SHA256}"
rows = 10
limit = 3
seed = 2
points = 2
prompt = "Add one to {{{{ n }}}}."
checks = [{{type = "number", value = "{{{{ n + 1 }}}}"}}]
examples = {{pass = ["{{{{ n + 1 }}}}"], fail = ["{{{{ n }}}}"]}}
"""


class Files(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        name = self.path.partition("?")[0].removeprefix("/")
        body = self.server.files.get(name.removeprefix("cut/"), b"")
        self.send_response(302 if name.startswith("moved/") else 200 if body else 404)
        self.send_header("Location", f"/{name.removeprefix('moved/')}")
        self.send_header("Content-Length", str(len(body) + name.startswith("cut/")))
        if name.endswith(".gz"):
            self.send_header("Content-Encoding", "gzip")  # As a stock Apache can.
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as served:
        served.files, served.asked = {"rows.jsonl.gz": ROWS, "other.jsonl": b"{}"}, []
        served.url = f"http://127.0.0.1:{served.server_port}"
        threading.Thread(target=served.serve_forever, args=(0.01,), daemon=True).start()
        yield served
        served.shutdown()


def write(project, url):
    project.write("fledge.toml", NO_BUILTINS)
    project.write("suites/mine.toml", SUITE.replace("URL", url))


def test_only_naming_a_suite_downloads_it_and_only_once(project, server):
    write(project, f"{server.url}/moved/rows.jsonl.gz")
    before = project.json("suites")
    assert "merlin check --suite mine" in project.run("check").stdout
    project.run("regrade")
    assert server.asked == []
    for _ in range(2):
        assert "3 tests, 6 examples" in project.run("check", "--suite", "mine").stdout
    assert server.asked == ["/moved/rows.jsonl.gz", "/rows.jsonl.gz"]
    assert project.json("suites") == before


def test_a_run_downloads_the_rows_and_asks_the_listed_tests(project, server):
    write(project, f"{server.url}/rows.jsonl.gz")
    (listed,) = project.json("suites")
    with ModelServer(lambda asked: str(int(re.search(r"\d+", asked.prompt)[0]) + 1)) as model:
        project.write("fledge.toml", NO_BUILTINS + model.provider())
        project.run("bench", "--suite", "mine")
    assert [(row["hash"], row["status"]) for row in project.rows()] == [(t["hash"], "pass") for t in listed["tests"]]
    assert (len(model.chats), server.asked) == (3, ["/rows.jsonl.gz"])


def test_a_listed_test_has_the_name_points_and_hashes_of_the_downloaded_one(tmp_path, server):
    text = SUITE.replace("URL", f"{server.url}/rows.jsonl.gz")
    listed, fetched = load(tmp_path, text), load(tmp_path, text, download.fetch)
    assert (listed.fetched, fetched.fetched, len(fetched.tests)) == (False, True, 3)
    for bare, whole in zip(listed.tests, fetched.tests, strict=True):
        assert (bare.name, bare.points, bare.ask_hash, bare.hash) == (whole.name, 2, whole.ask_hash, whole.hash)
        assert whole.prompt == f"Add one to {whole.name.removeprefix('echo_')}."
    assert load(tmp_path, text.replace("rows = 10", "")).tests == ()


def test_a_damaged_copy_in_the_cache_is_replaced(tmp_path, server):
    download.fetch(f"{server.url}/rows.jsonl.gz", SHA256)
    (cached,) = (tmp_path / "cache").rglob(SHA256)
    cached.write_bytes(b"cut")
    assert download.fetch(f"{server.url}/rows.jsonl.gz", SHA256) == ROWS == cached.read_bytes()


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("other.jsonl", 2, "not the pinned file"),
        ("absent.jsonl?token=hunter2", 1, "(HTTP 404)"),
        ("cut/rows.jsonl.gz", 1, "cannot download"),
    ],
)
def test_a_bad_download_is_refused_and_not_kept(project, tmp_path, server, path, status, message):
    write(project, f"{server.url}/{path}")
    errors = project.run("check", "--suite", "mine", status=status).stderr
    assert message in errors
    assert "hunter2" not in errors
    assert not list((tmp_path / "cache").rglob(SHA256))


def test_a_download_past_the_limit_is_refused(server, monkeypatch):
    monkeypatch.setattr(download, "MAX_DATASET_BYTES", 10)
    with pytest.raises(UserError, match="larger than the limit"):
        download.fetch(f"{server.url}/rows.jsonl.gz", SHA256)


@pytest.fixture
def data(need):
    need(os.environ.get("MERLIN_TEST_DATA"), "set MERLIN_TEST_DATA to the folder of public data")
    return Path(os.environ["MERLIN_TEST_DATA"])


def served_here(name, server):
    return re.sub(r'https://[^"]*/', f"{server.url}/", (bundled("suites") / f"{name}.toml").read_text())


def test_gsm8k_takes_a_pinned_sample_of_200():
    tests = load_suite(bundled("suites") / "gsm8k.toml").tests
    assert (len(tests), tests[0].name, tests[0].hash, tests[-1].name) == (
        200,
        "problem_27",
        "d3a498de22b9",
        "problem_1314",
    )


def test_gsm8k_agrees_with_the_published_labels(project, server, data):
    """The copy holds only the first rows, so the suite is pointed at all of those."""
    rows = server.files["test.jsonl"] = (data / "gsm8k/test.jsonl").read_bytes()
    text = re.sub(r"(?m)^(rows|limit|seed) = .*", "", served_here("gsm8k", server))
    text = re.sub(r'sha256 = ".*"', f'sha256 = "{hashlib.sha256(rows).hexdigest()}"', text)
    path = project.write("suites/gsm8k.toml", text)
    report = project.json("check", "--suite", "gsm8k")
    assert (report["tests"], report["examples"], report["problems"]) == (300, 1200, [])
    published = map(json.loads, (data / "gsm8k/example_model_solutions.jsonl").read_text().splitlines())
    verdicts = [
        (Grader().grade(test, play(test, attempt["solution"])).status == "pass", attempt["is_correct"])
        for test, problem in zip(load_suite(path, download.fetch).tests, published, strict=True)
        for attempt in problem.values()
        if isinstance(attempt, dict)
    ]
    assert sum(ours == theirs for ours, theirs in verdicts) == 1200


def test_every_reference_solution_passes_humaneval(tmp_path, server, data, need):
    from merlin_site.sandbox import unavailable_reason

    need(unavailable_reason() is None, "needs the sandbox")
    server.files["HumanEval.jsonl.gz"] = (data / "humaneval/HumanEval.jsonl.gz").read_bytes()
    tests = load(tmp_path, served_here("humaneval", server), download.fetch).tests
    statuses = [Grader().grade(test, play(test, test.examples.passes[0])).status for test in tests]
    assert statuses == ["pass"] * 164
    assert {Grader().grade(test, play(test, test.examples.fails[0])).status for test in tests[::16]} == {"fail"}
