"""A scriptable model server on loopback, which speaks Ollama's, OpenAI's and Anthropic's protocols.

`python -m tests.servers PORT [MODEL...]` serves until it is killed.
"""

import contextlib
import json
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

WIRE = Path(__file__).parent / "wire"
CHAT_PATHS = {
    "/api/chat": "ollama",
    "/v1/chat/completions": "openai",
    "/v1/messages": "anthropic",
    "/v1/responses": None,
}


@dataclass
class Say:
    """A well-formed reply, in whichever protocol was spoken. `calls` are pairs of a name and arguments."""

    text: str = ""
    thinking: str = ""
    calls: tuple = ()
    first_token_s: float = 0
    rest_s: float = 0
    tokens: tuple = (10, 5)
    model: str | None = None


@dataclass
class Raw:
    """Bytes as given. `body` may be an iterable of chunks; with `drop`, the connection breaks after them."""

    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    drop: bool = False


def sse(*events):
    return Raw(
        "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode(),
        headers={"Content-Type": "text/event-stream"},
    )


def complaint(status, message, code=None):
    return Raw(json.dumps({"error": {"message": message, "code": code}}).encode(), status)


def recorded(name):
    """A reply that a real server gave."""
    status, *lines = (WIRE / f"{name}.headers").read_text().strip().splitlines()
    headers = dict(line.split(": ", 1) for line in lines if line.startswith("Content-Type"))
    return Raw((WIRE / f"{name}.body").read_bytes(), int(status.split()[1]), headers)


@dataclass
class Asked:
    path: str
    headers: dict
    body: dict
    at: float

    @property
    def model(self):
        return self.body["model"]

    @property
    def prompt(self):
        return next(message["content"] for message in reversed(self.body["messages"]) if message["role"] == "user")


class ModelServer(ThreadingHTTPServer):
    """`answer(asked)` gives text, a Say or a Raw. `pages` holds fixed replies by path, and wins.

    `chats` lists the chat requests; `events` also the loads and unloads, as (what, model).
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer=lambda asked: "ok", models=("m:1b",), port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer, self.pages = answer, {}
        self.models = {name: {} for name in models}
        self.resident, self.chats, self.events = set(), [], []
        self.in_flight = self.most_in_flight = 0
        self.guard = threading.Lock()
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def provider(self, name="m:1b", type="ollama", **keys):
        """A provider's table for fledge.toml."""
        keys = {"type": type, "model": name, "base_url": self.url + "/v1" * (type == "openai")} | keys
        return f'[merlin.providers."{name}"]\n' + "".join(f"{key} = {_toml(value)}\n" for key, value in keys.items())

    def load(self, body):
        """Called for each request to load or unload a model. It may give a Raw that refuses it."""

    def wait_for_chats(self, count):
        deadline = time.monotonic() + 120
        while len(self.chats) < count:
            assert time.monotonic() < deadline, f"only {len(self.chats)} of {count} requests came"
            time.sleep(0.01)

    def listing(self, names):
        details = {"parameter_size": "1.2B", "quantization_level": "Q4_K_M"}
        usual = {"digest": "d" * 64, "size": 10**9, "size_vram": 10**9, "context_length": 8192, "details": details}
        return {"models": [{"name": name, **usual, **self.models.get(name, {})} for name in names]}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # A reply that is all there goes in one write.

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(self.server.pages.get(self.path) or self._manage({}))

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path not in CHAT_PATHS or not (body.get("messages") or body.get("input")):
            self._send(server.pages.get(self.path) or self._manage(body))
            return
        asked = Asked(self.path, {key.lower(): value for key, value in self.headers.items()}, body, time.monotonic())
        with self._counted(asked):
            reply = server.answer(asked)
        reply = Say(reply) if isinstance(reply, str) else reply
        self._send(reply if isinstance(reply, Raw) else _stream(CHAT_PATHS[self.path], reply, body["model"]))

    @contextlib.contextmanager
    def _counted(self, asked):
        server = self.server
        with server.guard:
            server.chats.append(asked)
            server.events.append(("chat", asked.model))
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        yield
        with server.guard:
            server.in_flight -= 1

    def _manage(self, body):
        server, model = self.server, body.get("model")
        if self.path == "/api/chat":
            if refusal := server.load(body):
                return refusal
            unloading = body.get("keep_alive") == 0
            (server.resident.discard if unloading else server.resident.add)(model)
            server.events.append(("unload" if unloading else "load", model))
        elif self.path == "/api/pull":
            server.models[model] = {}
            server.events.append(("pull", model))
        pages = {
            "/api/version": {"version": "0.0.0"},
            "/api/tags": server.listing(server.models),
            "/api/ps": server.listing(sorted(server.resident)),
            "/api/show": {"capabilities": server.models.get(model, {}).get("capabilities", ["completion", "tools"])},
            "/api/chat": {"done": True},
            "/api/pull": {"status": "success", "digest": "layer", "total": 10**9, "completed": 10**9},
        }
        return Raw(
            json.dumps(pages.get(self.path, {"error": "not found"})).encode(), 200 if self.path in pages else 404
        )

    def _send(self, raw):
        self.send_response(raw.status)
        for key, value in {"Transfer-Encoding": "chunked", **raw.headers}.items():
            self.send_header(key, value)
        self.end_headers()
        is_whole = isinstance(raw.body, bytes | list)
        if not is_whole:
            self.wfile.flush()
        for chunk in filter(None, [raw.body] if isinstance(raw.body, bytes) else raw.body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if not is_whole:
                self.wfile.flush()
        self.close_connection = raw.drop
        if not raw.drop:
            self.wfile.write(b"0\r\n\r\n")


def _stream(protocol, say, model):
    opening, middle, ending = {"ollama": _ollama, "openai": _openai, "anthropic": _anthropic}[protocol](say, model)
    frame = "{}\n" if protocol == "ollama" else "data: {}\n\n"

    def chunks():
        for wait_s, events in ((0, opening), (say.first_token_s, middle), (say.rest_s, ending)):
            if wait_s:
                time.sleep(wait_s)
            yield "".join(frame.format(e if isinstance(e, str) else json.dumps(e)) for e in events).encode()

    body = chunks() if say.first_token_s or say.rest_s else list(chunks())
    return Raw(body, headers={} if protocol == "ollama" else {"Content-Type": "text/event-stream"})


def _ollama(say, model):
    calls = [{"function": {"name": name, "arguments": arguments}} for name, arguments in say.calls]
    message = {"content": say.text, "thinking": say.thinking, "tool_calls": calls}
    counts = dict(zip(("prompt_eval_count", "eval_count"), say.tokens, strict=False))
    return [], [{"model": model, "message": message}], [{"done": True, "eval_duration": 10**8, **counts}]


def _openai(say, model):
    calls = [
        {"index": index, "id": f"c{index}", "function": {"name": name, "arguments": _text(arguments)}}
        for index, (name, arguments) in enumerate(say.calls)
    ]
    delta = {"content": say.text, "reasoning": say.thinking, "tool_calls": calls}
    usage = dict(zip(("prompt_tokens", "completion_tokens"), say.tokens, strict=False))
    return (
        [{"model": say.model or model, "choices": [{"delta": {"role": "assistant"}}]}],
        [{"choices": [{"delta": delta}]}],
        [{"choices": [{"finish_reason": "stop"}]}, {"choices": [], "usage": usage}, "[DONE]"],
    )


def _anthropic(say, model):
    blocks = [{"type": "thinking", "thinking": say.thinking, "signature": "signed"}] * bool(say.thinking)
    blocks += [{"type": "text", "text": say.text}]
    events = [{"type": "content_block_start", "index": i, "content_block": block} for i, block in enumerate(blocks)]
    for index, (name, arguments) in enumerate(say.calls, len(blocks)):
        events.append({"index": index, "content_block": {"type": "tool_use", "id": f"c{index}", "name": name}})
        events.append({"index": index, "delta": {"type": "input_json_delta", "partial_json": _text(arguments)}})
    usage = dict(zip(("input_tokens", "output_tokens"), say.tokens, strict=False))
    ending = [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage}, {"type": "message_stop"}]
    return [{"type": "message_start", "message": {"model": say.model or model}}], events, ending


def _text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(value)


if __name__ == "__main__":
    ModelServer(models=sys.argv[2:] or ("m:1b",), port=int(sys.argv[1])).serve_forever()
