"""Serves the site on this machine only, and builds it again when a page is loaded after its inputs changed."""

import contextlib
import functools
import io
import tempfile
import threading
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from merlin_site.config.loading import load_config
from merlin_site.config.settings import FILE, LOCAL_FILE, Config
from merlin_site.errors import UserError
from merlin_site.gate.inputs import WAIVER_FILE
from merlin_site.reports.templating import render
from merlin_site.site.build import build_site
from merlin_site.site.mkdocs import SOURCE
from merlin_site.suites.catalog import suite_folders
from merlin_site.text.terminal import note, say

HOST = "127.0.0.1"


class _Preview:
    def __init__(self, config: Config, folder: Path) -> None:
        self.folder = folder
        self._config = config
        self.failure = ""
        self._lock = threading.Lock()
        self._built_from = self._inputs()
        build_site(config, folder, drafts=True)

    def refresh(self) -> None:
        with self._lock:
            if (inputs := self._inputs()) == self._built_from:
                return
            self._built_from = inputs
            note("Building again.")
            try:
                self._config = load_config(self._config.root)
                build_site(self._config, self.folder, drafts=True)
                self.failure = ""
            except (UserError, OSError) as error:
                self.failure = str(error)
                note(f"Still serving the last site: {error}")

    def _inputs(self) -> dict[Path, int]:
        root = self._config.root
        folders = (self._config.results_dir, *suite_folders(self._config), root / SOURCE)
        changed = {}
        files = [root / name for name in (FILE, LOCAL_FILE, WAIVER_FILE)]
        files += [root / provider.system_file for provider in self._config.providers.values() if provider.system_file]
        for path in (*files, *(path for folder in folders for path in folder.rglob("*"))):
            with contextlib.suppress(OSError):
                changed[path] = path.stat().st_mtime_ns
        return changed


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, preview: _Preview, *args: Any) -> None:
        self._preview = preview
        super().__init__(*args, directory=str(preview.folder))

    def send_head(self) -> Any:
        # Another site can point its own name at this address, and would then be allowed to read the pages.
        if self.headers.get("Host", HOST).rsplit(":", 1)[0] not in (HOST, "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN)
        if urlsplit(self.path).path.endswith(("/", ".html")):
            self._preview.refresh()
            page = Path(self.translate_path(self.path))
            page = page / "index.html" if page.is_dir() else page
            if self._preview.failure and page.is_file():
                return self._send_with_warning(page)
        return super().send_head()

    def _send_with_warning(self, page: Path) -> io.BytesIO:
        warning = render("failed_build.html.j2", failure=self._preview.failure).encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.end_headers()
        return io.BytesIO(page.read_bytes().replace(b"</body>", warning + b"</body>"))

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not worth a line each."""


def serve(config: Config, port: int) -> None:
    """Until interrupted. Port 0 takes any free one."""
    try:
        server = ThreadingHTTPServer((HOST, port), SimpleHTTPRequestHandler)
    except OSError as error:
        raise UserError(f"port {port}: {error.strerror}; choose another with --port") from error
    with server, tempfile.TemporaryDirectory(prefix="merlin-preview-") as folder:
        server.RequestHandlerClass = functools.partial(_Handler, _Preview(config, Path(folder)))
        say(f"http://{HOST}:{server.server_port}/")
        note("Serving the site. Reload a page to see changes; press Ctrl-C to stop.")
        server.serve_forever()
