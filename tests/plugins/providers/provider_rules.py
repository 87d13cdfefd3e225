"""What each provider refuses, or silently gets wrong. Each function yields the rules that a request breaks.

As with the real ones, the model's name decides which rules hold: use `claude-sonnet-5-6`, `deepseek-v4-pro`.
"""

import hashlib
import json
import re

from dormio.text import count_tokens

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
THINKING = ("thinking", "redacted_thinking")


def tool_names(names):
    if not all(map(TOOL_NAME.fullmatch, names)) or len(set(names)) < len(names):
        yield "tool names must be unique, and of at most 64 letters, digits, _ and -"


def openai(body):
    yield from tool_names([tool["function"]["name"] for tool in body.get("tools") or ()])
    unanswered = set()
    for message in [*body["messages"], {"role": "end"}]:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                yield "a tool message must answer a call of the message before it"
            unanswered.discard(message.get("tool_call_id"))
            continue
        if unanswered:
            yield "each tool call must be followed by its result"
        unanswered = {call["id"] for call in message.get("tool_calls") or ()}
    kind = (body.get("response_format") or {}).get("type")
    if kind == "json_object" and "json" not in json.dumps(body["messages"]).lower():
        yield 'in JSON mode the messages must hold the word "json"'
    if body["model"].startswith("deepseek"):
        yield from deepseek(body, kind)


def openai_responses(body):
    items = [] if isinstance(body["input"], str) else body["input"]
    called = {item["call_id"] for item in items if item.get("type") == "function_call"}
    answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
    if called != answered and not (body.get("previous_response_id") or body.get("conversation")):
        yield "each function call must have its output"
    listed = (item["content"] for item in items if item.get("role") == "user" and not isinstance(item["content"], str))
    if any(not part["type"].startswith("input_") for content in listed for part in content):
        yield "a user's part must be input_text, input_image or input_file"


def deepseek(body, response_format):
    if response_format == "json_schema":
        yield "this response_format type is unavailable"
    if body.get("thinking", {}).get("type") == "disabled":
        return
    if body.get("tool_choice") not in (None, "auto", "none"):
        yield "thinking mode does not support this tool_choice"
    in_tool_turn = False
    for message in body["messages"]:
        in_tool_turn = bool(message.get("tool_calls")) or (in_tool_turn and message["role"] != "user")
        if in_tool_turn and message["role"] == "assistant" and "reasoning_content" not in message:
            yield "the reasoning_content of a tool turn must be passed back"


def blocks_of(content):
    """Content as blocks, less the cache marks, which are no part of a prefix."""
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    plain = [{name: value for name, value in block.items() if name != "cache_control"} for block in blocks]
    return [block | {"content": blocks_of(block["content"])} if "content" in block else block for block in plain]


def signature(body, count):
    """What Claude signs a thinking block with: the system text, the tools and the first `count` messages."""
    messages = [(message["role"], blocks_of(message["content"])) for message in body["messages"][:count]]
    prefix = [blocks_of(body.get("system")), blocks_of(body.get("tools")), messages]
    return hashlib.sha256(json.dumps(prefix, sort_keys=True).encode()).hexdigest()


def anthropic(body):
    yield from tool_names([tool["name"] for tool in body.get("tools") or ()])
    version = re.search(r"(\d)-(\d)\b", body["model"])
    current = bool(version) and version.groups() >= ("5", "5")
    thinks = body.get("thinking", {}).get("type") in ("enabled", "adaptive")
    if (current or thinks) and body.get("tool_choice", {}).get("type") in ("any", "tool"):
        yield "this model cannot be forced to call a tool"
    if json.dumps(body).count('"cache_control"') > 4:
        yield "at most 4 blocks may have cache_control"
    called = set()
    for index, message in enumerate([*body["messages"], {"role": "user", "content": "end"}]):
        blocks = blocks_of(message["content"])
        if message["role"] not in ("user", "assistant"):
            yield "a message's role must be user or assistant"
        if not blocks or any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            yield "content must not be empty"
        follows_thread = not index and "previous_message_id" in body.get("thread", {})
        if not follows_thread and called != {
            block["tool_use_id"] for block in blocks if block["type"] == "tool_result"
        }:
            yield "each tool_use must have its tool_result in the next message"
        called = {block["id"] for block in blocks if block["type"] == "tool_use"}
        if current and any(b["type"] in THINKING and b.get("signature") != signature(body, index) for b in blocks):
            yield "a thinking block is bound to a different conversation"


def gemini(body):
    called = 0
    for content in [*body["contents"], {"parts": [{}]}]:
        if not content.get("parts"):
            yield "contents.parts must not be empty"
        if called != sum("functionResponse" in part for part in content.get("parts", ())):
            yield "a turn of function calls must be followed by as many responses"
        called = sum("functionCall" in part for part in content.get("parts", ()))


def ollama(body):
    said = [message.get("content", "") + json.dumps(message.get("tool_calls", "")) for message in body["messages"]]
    if sum(map(count_tokens, [*said, json.dumps(body.get("tools"))])) > body.get("options", {}).get("num_ctx", 4096):
        yield "the start of a prompt that is longer than num_ctx would be dropped"


def openai_embeddings(body):
    sizes = list(map(count_tokens, body["input"]))
    if len(sizes) > 2048 or sum(sizes) > 300_000:
        yield "at most 2,048 inputs and 300,000 tokens a request"
    if not all(0 < size <= 8192 for size in sizes):
        yield "an input must have between 1 and 8,192 tokens"


def gemini_embeddings(body):
    if len(body["requests"]) > 100:
        yield "at most 100 requests can be in one batch"
