"""A site that is built once, a server for it, and Chromium."""

import functools
import os
import shutil
import threading
from contextlib import ExitStack
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.projects import Project
from tests.site import showcase


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """Builds a project through the command line, for a fixture that outlives one test's environment."""

    def build(fill):
        project = Project(tmp_path_factory.mktemp("built") / "project")
        project.filled = fill(project)
        blank = {name: "" for name in os.environ if name.startswith(("MERLIN_", "GITHUB_"))}
        done = project.run("site", "build", env=blank | {"XDG_STATE_HOME": str(project.root.parent)})
        assert (done.stdout, done.stderr) == ("site/index.html\n", "")
        return project

    return build


@pytest.fixture(scope="session")
def eight(built):
    return built(showcase.fill)


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    """`serve(project)` gives the address of its site, two folders below the server's root."""

    def start(project):
        handler = functools.partial(_Quiet, directory=project.root.parent)
        server = servers.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.handle_error = lambda *args: None  # A browser that moves on drops its connections.
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.callback(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}/project/site/"

    with ExitStack() as servers:
        yield start


@pytest.fixture
def served(eight, serve):
    return serve(eight)


@pytest.fixture(scope="module")
def chromium(need):
    """It ends with the file, since Playwright holds the thread's event loop, which other tests need."""
    # The whole browser draws its own window even when it is headless, which takes three times as long as the page.
    program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    need(program, "neither chromium-headless-shell nor chromium is installed")
    expect.set_options(timeout=30_000)  # A busy machine can take longer than the usual 5 s over a page.
    # Chromium puts a socket in its temporary folder, and a test's has too long a path for that.
    environment = {name: value for name, value in os.environ.items() if name != "TMPDIR"}
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"], env=environment)


@pytest.fixture
def browse(chromium):
    """`browse(base)` gives a tab on a site. An error, a dialog or a request for anything else fails the test.

    Each page builds the whole search index as it loads, which `search=False` spares a test that opens many.
    """
    faults = []

    def open_tab(base, search=True, **options):
        page = chromium.new_page(base_url=base, **({"viewport": {"width": 1360, "height": 900}} | options))
        page.route(
            lambda url: not url.startswith(base), lambda route: (faults.append(route.request.url), route.abort())
        )
        if not search:
            page.route(
                f"{base}assets/javascripts/workers/*", lambda route: route.fulfill(content_type="text/javascript")
            )
        page.on("console", lambda message: message.type == "error" and faults.append((message.text, message.location)))
        page.on("pageerror", lambda error: faults.append((page.url, error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        return page

    yield open_tab
    for context in chromium.contexts:
        context.close()
    assert not faults
