"""The `store` fixture: the location of a fresh store, once for each kind."""

import pytest


@pytest.fixture(params=["sqlite"])
def store(tmp_path):
    return str(tmp_path / "memory.db")
