"""The embedder and the chat models. Unless `live`, nothing is paid for or downloaded."""

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext
from urllib.parse import urlsplit

from dormio import SYSTEM, Memory, ModelError, Scope
from dormio_doctor.parts import opener_for, quiet
from dormio_doctor.results import Result, cause
from dormio_doctor.safety import is_loopback

CALL_SECONDS = 120
CONNECT_SECONDS = 5
_LIVE = "to try it, run `dormio doctor --live`"
# Where each provider's LangChain client keeps its address.
_ADDRESSES = ("api_base", "openai_api_base", "anthropic_api_url", "base_url")


async def check_embedder(memory: Memory, live: bool) -> tuple[Result, str | None]:
    """Also the name that its vectors are stored under."""
    setting, name = memory.settings.embedder, None
    is_absent = "embedder" not in memory.settings.model_fields_set and "onnx" not in memory.registry.plugins
    if setting in (None, "off") or is_absent:
        return Result("embedder", "note", "it is off, so recall is by keyword alone"), None
    try:
        opener = opener_for(memory, "embedders", setting)
        embedder = opener.open(setting)
        name = embedder.name
        if not live and getattr(embedder, "needs_download", False):
            return Result("embedder", "note", f"{name} is downloaded on first use", _LIVE), name
        if not live and opener.name != "onnx" and not str(setting).startswith("ollama:"):
            return Result("embedder", "note", f"{name} is set up, and was not called", _LIVE), name
        entered = embedder if isinstance(embedder, AbstractAsyncContextManager) else nullcontext()
        async with asyncio.timeout(CALL_SECONDS), entered:
            [vector] = await embedder.embed(["A short text."])
    except Exception as error:
        fix = 'check the "embedder" setting and its files, server or key; "off" recalls by keyword alone'
        return Result("embedder", "problem", f"the embedder does not work: {cause(error)}", fix), name
    return Result("embedder", "ok", f"{name}, {len(vector)} dimensions"), name


async def check_models(memory: Memory, live: bool) -> list[Result]:
    """The default model, and each different one that a tenant has."""
    memory, seen, results = quiet(memory), [], []
    for scope in (SYSTEM, *memory.settings.tenants):
        settings = memory.settings.for_scope(scope)
        if settings.model is not None and (choice := (settings.model, settings.model_options)) not in seen:
            seen.append(choice)
            results += await _check_model(memory, scope, live)
    fix = 'for replies, set model = "provider:name" in dormio.toml, or DORMIO_MODEL'
    return results or [Result("model", "note", "no chat model is set; memory works without one", fix)]


async def _check_model(memory: Memory, scope: Scope, live: bool) -> list[Result]:
    host, results = memory.host("doctor"), []
    whose = "" if scope == SYSTEM else f'tenant "{scope}": '
    name = f"{whose}{memory.settings.for_scope(scope).model}"
    try:
        model = host.model(scope)
        address = urlsplit(next((url for each in _ADDRESSES if isinstance(url := getattr(model, each, 0), str)), ""))
        if address.hostname and is_loopback(address.hostname):
            await _connect(address.hostname, address.port or (443 if address.scheme == "https" else 80))
        elif address.scheme == "http":
            message = f"{name} is reached by plain HTTP, so its prompts and key can be read on the way"
            results.append(Result("model", "warning", message, "use https, unless that network is private"))
        if not live:
            return [Result("model", "ok", f"{name} is set up; --live would call it"), *results]
        async with asyncio.timeout(CALL_SECONDS):
            await host.ask(scope, "Reply with the word OK.", purpose="doctor")
    except Exception as error:
        fix = 'put that right, or correct "model" and "model_options"'
        return [Result("model", "problem", f"{whose}{cause(error)}", fix), *results]
    return [Result("model", "ok", f"{name} answers"), *results]


async def _connect(host: str, port: int) -> None:
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(host, port), CONNECT_SECONDS)
    except OSError:
        raise ModelError(f"nothing listens at {host}:{port}; start the model's server") from None
    writer.close()
    await writer.wait_closed()
