"""What a process loads, which decides how soon it starts."""

import subprocess
import sys

import pytest

from dormio import Memory

NOT_FOR_A_RECALL = {
    *("langgraph", "langchain_core", "fastapi", "starlette", "mcp", "asyncpg", "opentelemetry", "rich", "genai_prices"),
    *("httpx", "httpx2", "huggingface_hub.file_download", "jsonschema", "xml", "html.parser"),
    *("dormio.agent", "dormio.memory.forgetting.wording", "dormio_grounding.language"),
}


def modules_after(program):
    program += "\nimport sys; print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    return set(output.splitlines()[-1].split())


def test_memory_alone_does_not_import_langgraph():
    loaded = modules_after(
        "import asyncio, dormio\n"
        "async def main():\n"
        "    async with dormio.Memory.open(embedder='off') as memory:\n"
        "        await memory.add_messages('u:a', [{'role': 'user', 'content': 'I live in Oslo'}])\n"
        "        await memory.sleep('u:a')\n"
        "        assert await memory.context('u:a', 'Oslo')\n"
        "asyncio.run(main())"
    )
    assert "dormio_sqlite" in loaded
    assert not loaded & {"langgraph", "langchain_core", "fastapi", "asyncpg", "mcp", "opentelemetry"}


def test_help_imports_no_model_library():
    loaded = modules_after(
        "import contextlib, sys, dormio.cli\nsys.argv = ['dormio', '--help']\n"
        "with contextlib.suppress(SystemExit): dormio.cli.main()"
    )
    assert "dormio_chat" in loaded
    heavy = ("lang", "openai", "anthropic", "ollama", "onnxruntime", "tokenizers", "huggingface", "fastapi")
    assert not [name for name in loaded if name.startswith(heavy)]


async def test_the_recall_command_imports_only_what_it_needs(tmp_path, monkeypatch):
    monkeypatch.delenv("DORMIO_EMBEDDER", raising=False)
    async with Memory.open(store := str(tmp_path / "memory.db")) as memory:
        await memory.remember("user:local", "Keeps bees")
        if await memory.host("onnx").embed(["ready"]) is None:
            pytest.skip("the default embedder cannot be downloaded")
    loaded = modules_after(
        f"import contextlib, sys, dormio.cli\nsys.argv = ['dormio', 'recall', 'honey', '--store', {store!r}]\n"
        "with contextlib.suppress(SystemExit): dormio.cli.main()"
    )
    assert "onnxruntime" in loaded
    assert not loaded & NOT_FOR_A_RECALL
