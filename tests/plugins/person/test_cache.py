"""What is known of a person, while it is brought up to date and while others wait."""

import threading

import pytest

from dormio import Changes, Record, Scope, StoreError
from dormio.memory import recall
from dormio_person.cache import Cache

ANA = Scope("org:acme/user:ana")


async def test_a_refresh_that_fails_halfway_is_done_again_whole(memory, monkeypatch):
    async def fail(*arguments):
        raise StoreError("the store is away")

    cache = Cache(memory.host("person").store, None)
    await memory.commit(ANA, Changes(add=[Record(text="Keeps bees", speaker="Ana")]))
    assert await cache.current([ANA])
    await memory.commit(ANA, Changes(add=[Record(text="Keeps goats", speaker="Bo")]))
    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(cache, "_vectors", fail)
        await cache.current([ANA])
    assert await cache.current([ANA]) == {}  # of two speakers, neither is the person


async def test_a_vast_briefing_is_worded_off_the_event_loop(memory, monkeypatch):
    lay_out, threads = recall.lay_out, []

    def noted(*arguments):
        threads.append(threading.current_thread())
        return lay_out(*arguments)

    monkeypatch.setattr(recall, "lay_out", noted)
    await memory.commit(ANA, Changes(add=[Record(text=f"Keeps box {n} in the shed") for n in range(450)]))
    shown = [len((await memory.briefing(ANA, max_tokens=tokens)).hits) for tokens in (1000, 200_000)]
    assert shown[1] == 450
    assert [thread is threading.current_thread() for thread in threads] == [True, False]
