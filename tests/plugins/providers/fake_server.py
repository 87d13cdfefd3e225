"""A local server that speaks each provider's protocol, holds requests to its rules, and keeps them.

    with serving() as server:
        server.answers = [Answer(tool="refund", arguments={"amount": 5}), Answer("Done.")]
        client = OpenAI(base_url=server.url + "/v1", api_key="k")

A request that breaks one of `provider_rules` gets a 400, and fails the test when the block ends.
"""

import hashlib
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.plugins.providers import provider_rules


@dataclass
class Answer:
    text: str = ""
    tool: str | None = None
    reasoning: str | None = None
    status: int = 200
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, so it can be cut off."""
    stop: str | None = None
    """`length`, `refusal` or `filter`, said in the provider's word; or `dropped`, which ends the stream unsaid."""

    @property
    def json(self):
        return self.arguments if isinstance(self.arguments, str) else json.dumps(self.arguments)


@dataclass
class Fake:
    url: str = ""
    answers: list = field(default_factory=lambda: [Answer("Hello there.")])
    """One for each request, counted from the first; the last is repeated."""
    bodies: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    paths: list = field(default_factory=list)
    broken_rules: list = field(default_factory=list)

    def play(self, *answers):
        """Give these answers from the next request on."""
        self.answers = [None] * len(self.bodies) + list(answers)


def halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


def sse(events, named=False):
    lines = [(f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n" for event in events]
    return "text/event-stream", "".join(lines)


def whole(body):
    return "application/json", json.dumps(body)


def openai(answer, body, call_id):
    finish = {"length": "length", "filter": "content_filter"}.get(answer.stop, "tool_calls" if answer.tool else "stop")
    usage = {"prompt_tokens": 11, "completion_tokens": 3, "total_tokens": 14}
    head = {"id": "c", "created": 1, "model": body["model"]}
    call = {"index": 0, "id": call_id, "type": "function", "function": {"name": answer.tool, "arguments": answer.json}}
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": answer.reasoning}] if answer.reasoning else []
    deltas += [{"content": piece} for piece in halves(answer.text)]
    deltas += [{"refusal": "I can't help with that."}] if answer.stop == "refusal" else []
    deltas += [{"tool_calls": [call]}] if answer.tool else []
    if not body.get("stream"):
        message = {name: value for delta in deltas for name, value in delta.items()} | {"content": answer.text or None}
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return whole(head | {"object": "chat.completion", "choices": [choice], "usage": usage})
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    if answer.stop != "dropped":
        chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
        chunks += [{"choices": [], "usage": usage}] if body.get("stream_options", {}).get("include_usage") else []
    kind, text = sse(head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks)
    return kind, text + "data: [DONE]\n\n" * (answer.stop != "dropped")


def openai_responses(answer, body, call_id):
    said = {"type": "output_text", "text": answer.text, "annotations": []}
    message = {"type": "message", "id": f"msg_{call_id}", "role": "assistant", "status": "completed", "content": [said]}
    call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": answer.tool}
    output = [message] * bool(answer.text) + [call | {"arguments": answer.json}] * bool(answer.tool)
    usage = {"input_tokens": 11, "output_tokens": 3, "total_tokens": 14}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": body["model"], "tools": []}
    head |= {"tool_choice": "auto", "parallel_tool_calls": True}
    done = head | {"status": "completed", "output": output, "usage": usage}
    if not body.get("stream"):
        return whole(done)
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        if item is message:
            events.append({"type": "response.output_item.added", **at, "item": item | {"content": []}})
            events.append({"type": "response.content_part.added", **at, "part": said | {"text": ""}})
            events += [
                {"type": "response.output_text.delta", **at, "delta": d, "logprobs": []} for d in halves(answer.text)
            ]
        else:
            events.append({"type": "response.output_item.added", **at, "item": item | {"arguments": ""}})
            events.append({"type": "response.function_call_arguments.delta", **at, "delta": answer.json})
        events.append({"type": "response.output_item.done", **at, "item": item})
    events.append({"type": "response.completed", "response": done})
    return sse((event | {"sequence_number": number} for number, event in enumerate(events)), named=True)


def anthropic(answer, body, call_id):
    stops = {"length": "max_tokens", "refusal": "refusal", "filter": "refusal"}
    stop = stops.get(answer.stop, "tool_use" if answer.tool else "end_turn")
    usage = {"input_tokens": 11, "output_tokens": 3}
    message = {"id": "m", "type": "message", "role": "assistant", "model": body["model"], "content": [], "usage": usage}
    signature = provider_rules.signature(body, len(body["messages"]))
    blocks = []  # each as it starts, its deltas, and what they add up to
    if answer.reasoning:
        thought = {"thinking": answer.reasoning, "signature": signature}
        deltas = [{"type": f"{name}_delta", name: value} for name, value in thought.items()]
        blocks.append(({"type": "thinking", "thinking": "", "signature": ""}, deltas, thought))
    if answer.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(answer.text)]
        blocks.append(({"type": "text", "text": ""}, deltas, {"text": answer.text}))
    if answer.tool:
        use = {"type": "tool_use", "id": call_id, "name": answer.tool, "input": {}}
        blocks.append((use, [{"type": "input_json_delta", "partial_json": answer.json}], {"input": answer.arguments}))
    if not body.get("stream"):
        return whole(message | {"content": [block | full for block, _, full in blocks], "stop_reason": stop})
    events = [{"type": "message_start", "message": message}]
    for index, (block, deltas, _) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    if answer.stop != "dropped":
        events += [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}, {"type": "message_stop"}]
    return sse(events, named=True)


def gemini(answer, body, call_id):
    parts = [{"text": answer.reasoning, "thought": True}] if answer.reasoning else []
    parts += [{"text": piece} for piece in halves(answer.text)]
    call = {"functionCall": {"name": answer.tool, "args": answer.arguments}, "thoughtSignature": "c2lnbmVk"}
    parts += [call] if answer.tool else []
    groups = [[part] for part in parts] if body["stream"] and parts else [parts]
    chunks = [{"candidates": [{"content": {"role": "model", "parts": group}} if group else {}]} for group in groups]
    chunks[-1]["candidates"][0]["finishReason"] = {"length": "MAX_TOKENS", "filter": "SAFETY"}.get(answer.stop, "STOP")
    if answer.stop == "refusal":  # of the prompt, so there is no candidate
        chunks = [{"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}]
    chunks[-1]["usageMetadata"] = {"promptTokenCount": 11, "candidatesTokenCount": 3, "totalTokenCount": 14}
    return sse(chunks) if body["stream"] else whole(chunks[0])


def ollama(answer, body, call_id):
    calls = [{"function": {"name": answer.tool, "arguments": answer.arguments}}] if answer.tool else None
    end = {"done": True, "done_reason": answer.stop or "stop", "prompt_eval_count": 11, "eval_count": 3}
    pieces = list(halves(answer.text)) if body.get("stream", True) else []
    chunks = [{"message": {"role": "assistant", "content": piece}, "done": False} for piece in pieces]
    last = {"role": "assistant", "content": "" if pieces else answer.text, "tool_calls": calls}
    chunks.append({"message": last, **end})
    return "application/x-ndjson", "".join(json.dumps({"model": body["model"], **chunk}) + "\n" for chunk in chunks)


def vector(text):
    return [byte / 255 - 0.5 for byte in hashlib.sha256(text.encode()).digest()[:8]]


def openai_embeddings(answer, body, call_id):
    data = [{"object": "embedding", "index": n, "embedding": vector(text)} for n, text in enumerate(body["input"])]
    return whole({"object": "list", "model": "m", "data": data, "usage": {"prompt_tokens": 1, "total_tokens": 1}})


def ollama_embeddings(answer, body, call_id):
    return whole({"model": "m", "embeddings": [vector(text) for text in body["input"]]})


def gemini_embeddings(answer, body, call_id):
    return whole({"embeddings": [{"values": vector(each["content"]["parts"][0]["text"])} for each in body["requests"]]})


ROUTES = {
    "/chat/completions": (openai, provider_rules.openai),
    "/responses": (openai_responses, provider_rules.openai_responses),
    "/v1/messages": (anthropic, provider_rules.anthropic),
    "generatecontent": (gemini, provider_rules.gemini),
    "/api/chat": (ollama, provider_rules.ollama),
    "/embeddings": (openai_embeddings, provider_rules.openai_embeddings),
    "/api/embed": (ollama_embeddings, lambda body: ()),
    "embedcontents": (gemini_embeddings, provider_rules.gemini_embeddings),
}


def respond(fake, path, body):
    """The status, the content type and the text."""
    answer, call_id = fake.answers[min(len(fake.bodies), len(fake.answers)) - 1], f"call_{len(fake.bodies)}"
    speak, rules = next(route for part, route in ROUTES.items() if part in path.lower())
    if broken := list(rules(body)):
        fake.broken_rules += broken
        return 400, *whole({"error": {"code": 400, "type": "invalid_request_error", "message": broken[0]}})
    if answer.status != 200:
        return answer.status, *whole({"error": {"code": answer.status, "message": "quoting sk-private-key"}})
    return 200, *speak(answer, {"stream": "stream" in path} | body, call_id)


@contextmanager
def serving():
    fake, one_at_a_time = Fake(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with one_at_a_time:
                fake.bodies.append(body)
                fake.headers.append(self.headers)
                fake.paths.append(self.path)
                status, kind, text = respond(fake, self.path, body)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        fake.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield fake
        finally:
            server.shutdown()
    assert not fake.broken_rules
