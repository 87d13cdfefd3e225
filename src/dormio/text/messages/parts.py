"""The parts of a message's content: text, attachments, tool calls and their results."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from dormio.errors import InputError
from dormio.text.binary import note_for
from dormio.text.messages.fields import as_json, first, keyword, plain, squashed


@dataclass(frozen=True)
class Text:
    text: str
    typed: bool = True
    """False for what stands in for something else, such as the note of an image."""


@dataclass(frozen=True)
class Call:
    id: str | None
    name: str
    arguments: str


@dataclass(frozen=True)
class Result:
    id: str | None
    name: str | None
    text: str
    failed: bool


@dataclass(frozen=True)
class Unknown:
    kind: str


Part = Text | Call | Result | Unknown


def _kinds(names: str) -> frozenset[str]:
    return frozenset(names.replace("_", "").replace("-", "").split())


_TEXTS = _kinds("text input_text output_text audio_transcription")
_ATTACHMENTS = _kinds(
    "image image_url image_file input_image output_image image_asset_pointer image-data audio input_audio output_audio"
    " audio_url video video_url file input_file file_data file-url document text-plain inline_data blob uri media"
    " container_upload resource_link"
)
_UNSPOKEN = _kinds(
    "reasoning thinking redacted_thinking redacted-reasoning reasoning_content thought_signature compaction cache_point"
    " step-start source source-url source-document mcp_list_tools mcp_approval_request mcp_approval_response"
    " tool-approval-request tool-approval-response tool_call_chunk server_tool_call_chunk invalid_tool_call"
)
_RUN_BY_THE_PROVIDER = _kinds("mcp_call web_search_call file_search_call code_interpreter_call image_generation_call")
_CALL_ENDINGS = ("call", "tooluse", "executablecode")
_RESULT_ENDINGS = ("toolresult", "toolerror", "calloutput", "callresponse", "functionresponse", "codeexecutionresult")
_FAILURES = ("error", "fail", "denied", "cancel", "incomplete", "exceeded")
_ID = ("callid", "toolcallid", "tooluseid", "id")
_ARGUMENTS = ("arguments", "args", "input", "action", "operation", "code", "queries", "servertoolcall")
_OUTPUT = ("errortext", "error", "output", "outputs", "content", "response", "result", "results")


def read_parts(content: Any) -> Iterator[Part]:
    """A string, one part, or a list of them."""
    for part in content if isinstance(content, list | tuple) else [content]:
        if isinstance(part, str):
            yield Text(part)
        elif part is not None:
            yield from _part(part)


def words_of(content: Any) -> str:
    """Only the text that was typed, tidied, with an empty line between its parts."""
    if isinstance(content, int | float):
        return str(content)
    parts = content if isinstance(content, list) else [content]
    return tidied([text for part in parts if (text := typed_text(part))])


def tidied(texts: list[str]) -> str:
    return "\n\n".join(filter(None, (text.replace("\r\n", "\n").strip() for text in texts)))


def read_call(call: Any) -> Iterator[Call | Result]:
    """An entry of a message's list of calls. Some frameworks keep the result in the same entry."""
    fields = squashed(call)
    if not fields:
        raise InputError('"tool_calls" must be a list of calls; one has the wrong type')
    yield from _call(fields | squashed(first(fields, "function", "custom")), "", answered="result" in fields)


def result_text(output: Any) -> str:
    """What a tool returned: the text of its parts, or its data as JSON."""
    output = plain(output)
    if output is None or isinstance(output, str):
        return output or ""
    if not (isinstance(output, list | tuple) and output and all(map(_is_text_or_attachment, output))):
        return as_json(output)
    return "\n".join(part.text for part in read_parts(output) if isinstance(part, Text))


def holds_results(content: Any) -> bool:
    parts = content if isinstance(content, list | tuple) else []
    return any(_kind(squashed(part))[0].endswith((*_RESULT_ENDINGS, "approvalresponse")) for part in parts)


def typed_text(part: Any) -> str | None:
    """The text of a plain text part; None for any other."""
    if isinstance(part, str):
        return part
    kind, fields = _kind(squashed(part))
    return fields["text"] if kind in _TEXTS and isinstance(fields.get("text"), str) else None


def _is_text_or_attachment(part: Any) -> bool:
    """A row of data may have a field called `text` or `image` too, so an untyped part must have nothing else."""
    fields = squashed(part)
    if "type" not in fields:
        is_bedrock = len(fields) == 1 and (typed_text(part) is not None or fields.keys() <= {"image", "json"})
        return isinstance(part, str) or is_bedrock
    kind, _ = _kind(fields)
    return typed_text(part) is not None or (kind in _ATTACHMENTS and fields.keys().isdisjoint(("id", "name", "path")))


def _kind(fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A part's kind and its own fields. Gemini and Bedrock give no type: the part's one field is named for it."""
    if named := keyword(first(fields, "type", "contenttype")):
        return named.replace("_", "").replace("-", ""), fields
    if "text" in fields:
        return "text", fields
    name = next((name for name in fields if name not in ("thought", "thoughtsignature", "videometadata")), None)
    return (name, squashed(fields[name]) if name != "json" else fields) if name else ("reasoning", {})


def _part(part: Any) -> Iterator[Part]:
    if not hasattr(plain(part), "items"):
        raise InputError('"content" must be a string, a list of parts, or null')
    kind, fields = _kind(squashed(part))
    named = str(fields.get("type", kind)).strip()
    if kind in _UNSPOKEN or fields.get("thought") is True or named.startswith("data-"):
        return
    if kind in _TEXTS:
        yield _text(fields)
    elif "state" in fields and "toolcallid" in fields:  # the Vercel AI SDK: a call, and how far it has come
        answered = keyword(fields["state"]).startswith("output") and not fields.get("preliminary")
        yield from _call(fields, named.removeprefix("tool-"), answered=answered)
    elif kind == "toolinvocation":
        yield from read_call(fields.get(kind))
    elif kind in _RUN_BY_THE_PROVIDER:
        ended = keyword(fields.get("status")) in ("", "completed", "failed", "incomplete")
        yield from _call(fields, named.removesuffix("_call"), answered=ended)
    elif kind.endswith(_RESULT_ENDINGS):
        yield _result(fields | {"iserror": True} if kind == "toolerror" else fields, _default_name(kind))
    elif kind.endswith(_CALL_ENDINGS):
        unnamed = "" if kind in ("functioncall", "toolcall", "tooluse") else named.removesuffix("_call")
        yield from _call(fields, _default_name(kind) or unnamed, answered=False)
    elif kind in _ATTACHMENTS:
        yield Text(note_for(str(first(fields, "modality", "mediatype", "mimetype") or kind)), typed=False)
    elif kind in ("refusal", "json"):
        yield Text(as_json(fields.get(kind, "")), typed=False)
    elif kind in ("nonstandard", "citationscontent", "guardcontent", "searchresult"):
        for inner in read_parts(first(fields, "value", "content", "text")):
            yield Text(inner.text, typed=False) if isinstance(inner, Text) else inner
    else:
        yield Unknown(named[:40])


def _default_name(kind: str) -> str | None:
    return "code_execution" if kind in ("executablecode", "codeexecutionresult") else None


def _text(fields: dict[str, Any]) -> Text:
    text = fields.get("text", fields.get("content", ""))  # OpenTelemetry calls it content
    text = squashed(text).get("value", text)  # and OpenAI's Assistants API wraps it
    if not isinstance(text, str):
        raise InputError("the text of a part must be a string")
    return Text(text)


def _call(fields: dict[str, Any], default_name: str, *, answered: bool) -> Iterator[Call | Result]:
    name, id = first(fields, "name", "toolname") or default_name, first(fields, *_ID)
    if not name:
        raise InputError("a tool call has no name")
    yield Call(str(id) if id else None, str(name), as_json(first(fields, *_ARGUMENTS) or {}))
    if answered:
        yield _result(fields, str(name))


def _result(fields: dict[str, Any], default_name: str | None) -> Result:
    output = next((fields[name] for name in _OUTPUT if fields.get(name) not in (None, "", False)), None)
    output = fields.get("servertoolcallresponse", fields.get("result")) if output is None else output
    failed, inner = _has_failed(fields) or bool(fields.get("error")), squashed(output)
    if holds_results(output):  # Gemini CLI keeps the response that it sent to the model
        results = [part for part in read_parts(output) if isinstance(part, Result)]
        output, failed = "\n".join(each.text for each in results), failed or any(each.failed for each in results)
    elif inner:
        kind = keyword(inner.get("type"))
        failed = failed or inner.get("iserror") is True or bool(inner.get("error"))
        failed = failed or kind.startswith(("error-", "execution-denied")) or kind.endswith("_error")
        if "type" in inner and "value" in inner and inner.keys() <= {"type", "value", "provideroptions"}:
            output = inner["value"]
        elif isinstance(inner.get("content"), list) and inner.keys() <= {"content", "iserror"}:
            output = inner["content"]
    id, name = first(fields, *_ID), first(fields, "name", "toolname") or default_name
    return Result(str(id) if id else None, name and str(name), result_text(output), failed)


def _has_failed(fields: dict[str, Any]) -> bool:
    status = keyword(first(fields, "status", "state", "outcome"))
    return bool(fields.get("iserror")) or any(word in status for word in _FAILURES)
