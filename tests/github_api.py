"""A loopback stand-in for the comments on pull request 7 of owner/bench."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

REPOSITORY = "owner/bench"
TOKEN = "job-token"
_ISSUES = f"/repos/{REPOSITORY}/issues"


def comment(number, body, author="github-actions[bot]"):
    return {"id": number, "body": body, "user": {"login": author}}


@contextmanager
def comments_api(comments):
    """Serves the list `comments`, which only TOKEN may change, and gives its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            query = dict(parse_qsl(url.query))
            size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
            self.answer(200 if url.path == f"{_ISSUES}/7/comments" else 404, comments[(page - 1) * size : page * size])

        def write(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]
            edited = [found for found in comments if self.path == f"{_ISSUES}/comments/{found['id']}"]
            if self.headers["Authorization"] != f"Bearer {TOKEN}":
                return self.answer(403, {})
            if len(body) > 65536:
                return self.answer(422, {})
            if self.command == "PATCH" and edited:
                edited[0]["body"] = body
            elif (self.command, self.path) == ("POST", f"{_ISSUES}/7/comments"):
                comments.append(comment(1000 + len(comments), body))
            else:
                return self.answer(404, {})
            return self.answer(200, {})

        do_POST = do_PATCH = write

        def answer(self, status, data):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(data).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
