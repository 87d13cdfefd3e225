"""A local server that speaks each provider's streaming protocol and keeps the requests."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Answer:
    text: str = ""
    tool: str | None = None
    reasoning: str | None = None
    status: int = 200
    arguments: dict = field(default_factory=dict)


@dataclass
class Fake:
    url: str = ""
    answers: list = field(default_factory=lambda: [Answer("Hello there.")])
    bodies: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    paths: list = field(default_factory=list)


def halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def openai(answer):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": answer.reasoning}] if answer.reasoning else []
    deltas += [{"content": piece} for piece in halves(answer.text)]
    if answer.tool:
        function = {"name": answer.tool, "arguments": json.dumps(answer.arguments)}
        deltas.append({"tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]})
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
    chunks.append({"choices": [], "usage": {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}})
    common = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return [f"data: {json.dumps(common | chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]


def anthropic(answer):
    usage = {"input_tokens": 11, "output_tokens": 3}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    blocks = []
    if answer.reasoning:
        deltas = [
            {"type": "thinking_delta", "thinking": answer.reasoning},
            {"type": "signature_delta", "signature": "signed"},
        ]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    if answer.text:
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in halves(answer.text)]))
    if answer.tool:
        use = {"type": "tool_use", "id": "call_1", "name": answer.tool, "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": "{}"}]))
    events = [{"type": "message_start", "message": message}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events]


def gemini(answer):
    parts = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
    parts += [{"text": piece} for piece in halves(answer.text)]
    parts += [{"functionCall": {"name": answer.tool, "args": {}}}] if answer.tool else []
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finishReason"] = "STOP"
    chunks[-1]["usageMetadata"] = {"promptTokenCount": 11, "candidatesTokenCount": 3, "totalTokenCount": 14}
    return [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks]


def ollama(answer):
    messages = [{"content": piece} for piece in halves(answer.text)]
    if answer.tool:
        messages.append({"content": "", "tool_calls": [{"function": {"name": answer.tool, "arguments": {}}}]})
    chunks = [{"message": {"role": "assistant", **message}, "done": False} for message in messages]
    counts = {"prompt_eval_count": 11, "eval_count": 3}
    chunks.append({"message": {"role": "assistant", "content": ""}, "done": True, "done_reason": "stop", **counts})
    return [json.dumps({"model": "m", **chunk}) + "\n" for chunk in chunks]


ROUTES = {"/chat/completions": openai, "/v1/messages": anthropic, "GenerateContent": gemini, "/api/chat": ollama}


@contextmanager
def serving():
    fake = Fake()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            answer = fake.answers[min(len(fake.bodies), len(fake.answers) - 1)]
            fake.bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            fake.headers.append(self.headers)
            fake.paths.append(self.path)
            if answer.status == 200:
                lines = next(speak for path, speak in ROUTES.items() if path in self.path)(answer)
            else:
                lines = [json.dumps({"error": {"code": answer.status, "message": "quoting sk-private-key"}})]
            self.send_response(answer.status)
            self.send_header("Content-Type", "text/event-stream" if answer.status == 200 else "application/json")
            self.end_headers()
            self.wfile.write("".join(lines).encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()
