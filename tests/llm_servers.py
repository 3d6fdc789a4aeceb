"""LLM servers for tests, both on loopback: a scripted one for faults, and a real one.

Import the fixtures into a test module: `from llm_servers import real_llm, scripted_llm`.
"""

import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest

HANG = object()
DISCONNECT = object()


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Request(NamedTuple):
    headers: dict
    body: dict

    @property
    def data(self):
        return json.loads(self.body["messages"][-1]["content"])


def answer(content, finish_reason="stop", refusal=None):
    """A chat completion that costs 10 + 5 tokens. A dict is sent as JSON."""
    text = json.dumps(content) if isinstance(content, dict) else content
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choices = [{"index": 0, "message": message, "finish_reason": finish_reason}]
    return Response({"choices": choices, "usage": {"prompt_tokens": 10, "completion_tokens": 5}})


def error(status, message="", code=None, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"error": {"message": message, "code": code}}, status, headers)


class ScriptedServer(ThreadingHTTPServer):
    """Plays `script` in order, then `respond(data)`, where `data` is the prompt's data.

    Each gives a Response, a dict (a good reply with that content), HANG or DISCONNECT.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = []
        self.respond = lambda data: error(400, "the script has run out")
        self.requests = []
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request({name.lower(): value for name, value in self.headers.items()}, body)
        self.server.requests.append(request)
        try:
            response = self.server.script.pop(0)
        except IndexError:
            response = self.server.respond(request.data)
        if response is HANG:
            self.server.closing.wait()
        elif response is not DISCONNECT:
            self._send(answer(response) if isinstance(response, dict) else response)

    def _send(self, response):
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def scripted_llm(monkeypatch, tmp_path_factory):
    """A ScriptedServer and an empty cache. Even the default address leads to it, not to OpenAI."""
    with ScriptedServer() as server:
        monkeypatch.setenv("SIGNLOOM_CACHE", str(tmp_path_factory.mktemp("cache")))
        monkeypatch.setenv("OPENAI_BASE_URL", server.url.replace("/v1", "/default/v1"))
        for variable in ("OPENAI_API_KEY", "SIGNLOOM_LLM_KEY"):
            monkeypatch.delenv(variable, raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()


class RealLlm(NamedTuple):
    name: str
    url: str


@pytest.fixture
def real_llm():
    """SmolLM2-135M-Instruct on llama.cpp. It proves the protocol, not the quality."""
    url = os.environ.get("SIGNLOOM_TEST_LLM_URL")
    if not url:
        pytest.skip("needs a real LLM server: run the tests under .ci/llm-server")
    return RealLlm("SmolLM2-135M-Instruct", url)
