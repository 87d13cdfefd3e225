import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding

from dormio import ConfigError, Memory

ANA = "user:ana"


def vector(text):
    return [1.0, 0.0] if "boat" in text or "zzz" in text else [0.0, 1.0]


@pytest.fixture
def server():
    """Speaks the embedding APIs of both Ollama and OpenAI."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.requests.append((self.path, request))
            rows = [vector(text) for text in request["input"]]
            data = [{"index": index, "embedding": row} for index, row in enumerate(rows)]
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"embeddings": rows, "data": data}).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("provider", "variable", "path"),
    [("ollama", "OLLAMA_HOST", "/api/embed"), ("openai", "OPENAI_BASE_URL", "/embeddings")],
)
async def test_a_provider_string_embeds_through_that_providers_client(server, monkeypatch, provider, variable, path):
    monkeypatch.setenv(variable, server.url)
    async with Memory.open(embedder=f"{provider}:tiny:v1") as memory:
        await memory.remember(ANA, "Has a boat")
        await memory.remember(ANA, "Plays chess")
        assert (await memory.recall(ANA, "zzz"))[0].record.text == "Has a boat"
    first_path, request = server.requests[0]
    assert (first_path, request["model"], request["input"]) == (path, "tiny:v1", ["Has a boat"])


async def test_changing_the_langchain_object_never_mixes_two_models_vectors():
    for size in (16, 32):
        async with Memory.open(embedder=DeterministicFakeEmbedding(size=size)) as memory:
            await memory.remember(ANA, f"Size {size}")
            hits = await memory.recall(ANA, "Size 16")
    assert [hit.record.text for hit in hits] == ["Size 16", "Size 32"]
    assert "meaning" in {reason.signal for reason in hits[0].why}


@pytest.mark.parametrize(("setting", "message"), [("openai:x", "set OPENAI_API_KEY"), ("ollama", "ollama:MODEL")])
async def test_what_is_missing_is_named(monkeypatch, setting, message):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    with pytest.raises(ConfigError, match=message):
        async with Memory.open(embedder=setting):
            pass
