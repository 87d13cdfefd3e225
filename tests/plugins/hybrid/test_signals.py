import math

import pytest

from dormio import Memory, PluginError, Query
from dormio.testing import plugin

ANA = "user:ana"


class Signal:
    def __init__(self, name, score, **order):
        self.name, self.score = name, score
        vars(self).update(order)


def shed(best=None):
    return Signal("shed", lambda candidates: candidates.each(lambda record, text: 9 * ("shed" in text), best=best))


async def recalled(parts, *signals, disable=(), where=None):
    config = {"disable": disable}
    async with Memory.open(**parts | {"config": config, "plugins": [plugin(signals=signals)]}) as memory:
        await memory.remember(ANA, "The spare key is blue")
        await memory.remember(ANA, "One old key to the side gate hangs in the garden shed", label="garden")
        gone = await memory.remember(ANA, "The shed key is lost")
        await memory.remember("user:bo", "The key of my shed")
        await memory.recall(ANA, "key")
        await memory.forget(ANA, gone.id)
        return await memory.recall(ANA, "spare key", where=where)


def reasons(hit):
    return {reason.signal: reason.score for reason in hit.why}


async def test_a_plugins_signal_reorders_hits_and_is_given_as_a_reason(parts):
    first, second = await recalled(parts, shed())
    assert "garden shed" in first.record.text
    assert reasons(first)["shed"] == 9
    assert "shed" not in reasons(second)


async def test_a_signal_can_look_at_only_the_best_passages(parts):
    assert ["shed" in reasons(hit) for hit in await recalled(parts, shed(best=1))] == [False, False]


async def test_a_signal_cannot_show_what_the_filter_leaves_out(parts):
    hits = await recalled(parts, Signal("all", lambda each: [9] * len(each)), where=Query(label="garden"))
    assert [hit.record.label for hit in hits] == ["garden"]


async def test_a_signal_sees_the_query_and_the_sum_of_those_before_it(parts):
    seen = {}

    def watcher(name, **order):
        def score(candidates):
            seen[name] = candidates.search.text, candidates.total.max()
            return [0] * len(candidates)

        return Signal(name, score, **order)

    await recalled(parts, watcher("last"), watcher("first", before=("keywords",)))
    assert seen["first"] == ("spare key", 0)
    assert seen["last"][1] > 1


async def test_a_signal_is_disabled_by_name_whether_built_in_or_not(parts):
    first, _ = await recalled(parts, shed(), disable=["shed", "keywords"])
    assert "blue" in first.record.text
    assert "nearby" in reasons(first)
    assert "keywords" not in reasons(first)


@pytest.mark.parametrize("score", [lambda each: 1 / 0, lambda each: [1], lambda each: [math.nan] * len(each)])
async def test_a_faulty_signal_is_logged_and_does_not_cost_the_recall(parts, caplog, score):
    assert len(await recalled(parts, Signal("faulty", score))) == 2
    assert 'signal "faulty" failed' in caplog.text


async def test_an_object_that_is_no_signal_is_refused(parts):
    with pytest.raises(PluginError, match="score"):
        await recalled(parts, Signal("odd", None))
