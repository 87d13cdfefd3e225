"""What the tests of sleep share."""

from datetime import UTC, datetime, timedelta

from dormio import Changes, Edge, Query, Record

ANA = "org:acme/user:ana"
EVERYTHING = Query(history=True, hidden=True)


class Clock:
    def __init__(self):
        self.now = datetime(2025, 3, 1, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


class Phase:
    def __init__(self, name, work, **attributes):
        self.name, self.work = name, work
        vars(self).update(attributes)

    async def run(self, sleep):
        return await self.work(sleep)


def said(*texts, **fields):
    return [{"role": "user", "content": text, **fields} for text in texts]


async def sleep(memory, *phases, scope=ANA, **options):
    """Sleep, and fail if a phase did."""
    report = await memory.sleep(scope, phases=phases or None, **options)
    assert [(phase.name, phase.error) for phase in report.phases if phase.error] == []
    return report


def changed(report):
    return [phase.name for phase in report.phases if phase.changes]


async def texts(memory, kind, scope=ANA):
    return sorted(record.text for record in await memory.find(scope, Query(kinds=(kind,))))


async def links(memory, relation):
    names = {record.id: record.text for record in await memory.find(ANA, EVERYTHING)}
    edges = [edge for edge in await memory.edges(ANA) if edge.relation == relation]
    return sorted((names.get(edge.source, edge.source), names.get(edge.target, edge.target)) for edge in edges)


async def contents(memory, scope=ANA):
    records = await memory.find(scope, EVERYTHING, inherited=False)
    edges = await memory.edges(scope, inherited=False)
    return {r.id: r.model_dump(exclude={"position", "version"}) for r in records}, {e.id: e for e in edges}


async def lived_in(memory, clock):
    """Fill a scope so that each built-in phase has work."""
    home = await memory.remember(ANA, "Lives in Oslo", key="home_city", label="PROFILE")
    await memory.update(ANA, home.id, text="Lives in Bergen")
    await memory.remember(ANA, "Check the oven", layer="working")
    await memory.remember(ANA, "Might enjoy opera", source="assistant", importance=0.2, at="2024-01-01")
    for text in ("Likes green tea", "The user likes green tea", "Is allergic to peanuts", "Drinks tea at noon"):
        await memory.remember(ANA, text)
    await memory.remember(ANA, "Owns a red canoe")
    chat = said("We met Marta at the harbour", "The ferry was late", "Then dinner with Marta", "It rained all night")
    await memory.add_messages(ANA, chat, conversation="trip")
    await memory.add_messages(ANA, said(*["we rowed far", "it snowed hard"] * 15), conversation="diary")
    clock.advance(days=40)
    message = (await memory.add_messages(ANA, said("The ferry was late again"), conversation="later")).added[0]
    guess = Record(
        text="Lives in Oslo", key="home_city", label="PROFILE", source="assistant", derived_from=[message.id]
    )
    await memory.commit(ANA, Changes(add=[guess], link=[Edge(source=message.id, relation="WITH", target="marta")]))
    for _ in range(2):
        await memory.recall(ANA, "tea", limit=3, where=Query(kinds=("fact",)))
    await memory.flush()
