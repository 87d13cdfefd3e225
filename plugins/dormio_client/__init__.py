"""A client of the HTTP service that stands in for a `Memory`. `dormio_client.blocking` has it with no `await`."""

from dormio_client.memory import RemoteMemory

__all__ = ["RemoteMemory"]
