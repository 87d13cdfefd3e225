import os

import pytest
from tests.plugins.providers.fake_server import serving


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC", "OPENAI", "DEEPSEEK", "GEMINI", "GOOGLE", "OLLAMA", "LANGSMITH")):
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with serving() as fake:
        yield fake
