"""Turns with a real, small chat model. They run only on request:

    python -m venv ../serve && ../serve/bin/pip install torch==2.13.0 'transformers[serving]'
    ../serve/bin/transformers serve --host 127.0.0.1 --port 8000 --device cpu --dtype float32 &
    DORMIO_TEST_MODEL_URL=http://127.0.0.1:8000/v1 pytest tests/plugins/providers/test_real_model.py

DORMIO_TEST_MODEL names another model than the default.
"""

import os

import pytest

from dormio import Agent

URL = os.environ.get("DORMIO_TEST_MODEL_URL")
MODEL = os.environ.get("DORMIO_TEST_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.mark.skipif(not URL, reason="set DORMIO_TEST_MODEL_URL to an OpenAI-compatible server")
async def test_a_real_model_answers_from_memory_after_a_restart():
    options = {"base_url": URL, "api_key": "none", "temperature": 0, "stream_chunk_timeout": 500}
    config = {"model": f"openai:{MODEL}", "model_options": options | {"extra_body": {"max_tokens": 24}}}
    async with Agent(config=config) as agent:
        await agent.run("My dog is called Biscuit.", scope="user:ana", conversation="first")
    async with Agent(config=config) as agent:
        reply = await agent.run("What is my dog called?", scope="user:ana", conversation="second")
    assert "Biscuit" in reply.text
    assert "MEMORY_EXTRACT" not in reply.text
    assert reply.input_tokens > 0
