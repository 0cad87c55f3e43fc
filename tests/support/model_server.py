"""A scripted OpenAI-compatible server on loopback."""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DONE = b"data: [DONE]\n\n"
DISCONNECT = object()
"""In a script: drop the connection without ending the body."""


def event(payload):
    return f"data: {json.dumps(payload, ensure_ascii=False)}\n\n".encode()


def delta(**fields):
    return event({"choices": [{"index": 0, "delta": fields}]})


def content(text):
    return delta(content=text)


def finish(reason):
    return event({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})


def usage(prompt_tokens, completion_tokens):
    return event({"choices": [], "usage": {"prompt_tokens": prompt_tokens, "completion_tokens": completion_tokens}})


@dataclass
class Script:
    """Steps are bytes to send, seconds to pause, an Event to wait for, or DISCONNECT."""

    steps: object
    status: int = 200
    content_type: str = "text/event-stream"
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes = field(repr=False)

    def json(self):
        return json.loads(self.body)


class ModelServer:
    def __init__(self, models=("mock-model",)):
        self.requests = []
        self.routes = {}
        self.scripts = []
        self.respond = lambda request: Script([content("An answer."), finish("stop"), DONE])
        """Answers a completion for which no script is queued."""
        self.serve_json("/health", {"status": "ok"})
        self.serve_json("/v1/models", {"data": [{"id": model} for model in models]})
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._stopped = threading.Event()
        self.port = self._http.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        self._stopped.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def completions(self):
        return [request for request in self.requests if request.method == "POST"]

    def serve_json(self, path, value, status=200):
        self.routes[path] = Script([json.dumps(value).encode()], status, "application/json")

    def send(self, *steps, **options):
        """Queue the reply to the next completion."""
        self.scripts.append(Script(steps, **options))

    def answer(self, *pieces, reason="stop"):
        self.send(*map(content, pieces), finish(reason), DONE)

    def hold(self, *steps):
        """Queue a reply that stalls after these steps. Setting the returned event lets it end well."""
        release = threading.Event()
        self.send(*steps, release, content(" The end."), finish("stop"), DONE)
        return release

    def script_for(self, request):
        self.requests.append(request)
        if request.method == "POST" and request.path.endswith(
            ("/v1/chat/completions", "/v1/responses", "/v1/messages")
        ):
            return self.scripts.pop(0) if self.scripts else self.respond(request)
        return self.routes.get(request.path, Script([b'{"error":"no such route"}'], 404, "application/json"))


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        script = self.server.owner.script_for(Request(self.command, self.path, dict(self.headers), body))
        self.close_connection = True
        with suppress(ConnectionError):
            self.send_response(script.status)
            self.send_header("Content-Type", script.content_type)
            for name, value in script.headers.items():
                self.send_header(name, value)
            self.send_header("Transfer-Encoding", "chunked")
            self.send_header("Connection", "close")
            self.end_headers()
            self._play(script.steps)

    do_POST = do_GET

    def _play(self, steps):
        stopped = self.server.owner._stopped
        for step in steps:
            if step is DISCONNECT or stopped.is_set():
                return
            if isinstance(step, threading.Event):
                while not (step.wait(0.02) or stopped.is_set()):
                    pass
            elif isinstance(step, int | float):
                time.sleep(step)
            elif step:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(step), step))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass
