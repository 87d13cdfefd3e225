"""A model's `forget` operation: whether the user asked for it, what it takes, and what the model is told of it."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Sequence
from importlib.resources import files
from itertools import takewhile

from dormio.contracts import vocabulary
from dormio.contracts.protocols import Exchange
from dormio.contracts.records import Changes, Record
from dormio.contracts.turn import Turn
from dormio.memory.forgetting.tellings import likeliest
from dormio.memory.forgetting.topics import FACTS, Selection, Topic
from dormio.memory.forgetting.wording import WORDS, Span, shared, terms_of, words_of
from dormio.memory.plan import Plan
from dormio.text import sentences

NOT_ASKED = "nothing was forgotten: the user's own message did not ask for that"
NOT_FOUND = "nothing was forgotten: nothing in this user's own memory is surely what they meant"
MAX_REQUESTS = 10
_PATTERNS = {
    name: re.compile(pattern.replace("\n", ""), re.IGNORECASE)
    for name, pattern in tomllib.loads(files(__package__).joinpath("requests.toml").read_text("utf-8")).items()
}
_QUOTED = re.compile(r'(?s)```.*?```|"[^"]{0,2000}"|“[^”]{0,2000}”|(?m:^\s*>[^\n]*)')
_NAMED = re.compile(r"(?i)\b(?:about|concerning|regarding|forget|erase|wipe|delete|remove)\s+(?=(?:my|the|our)\s)")


def asking_spans(text: str, about: Sequence[str] = ()) -> list[Span]:
    """The sentences in which the writer asks for something to be forgotten. What they quote does not count."""
    own = _QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)
    own = _PATTERNS["not_asking"].sub(lambda other: " " * len(other[0]), own)
    means_memory = bool(_PATTERNS["memory"].search(own))

    def asks(sentence: str) -> bool:
        removes = _PATTERNS["removing"].search(sentence) and (means_memory or shared(about, terms_of(sentence)))
        return bool(removes or _PATTERNS["forgetting"].search(sentence))

    return [(start, end) for start, end in sentences(text) if asks(own[start:end])]


async def vet_requests(exchange: Exchange, turn: Turn, keys: Sequence[tuple[str, str | None]]) -> Changes:
    """What the user's request takes from their own scope. `keys` are the model's ids, each with its subject."""
    runtime, refused = turn.memory._runtime, list[str]()
    selection = Selection(plan := Plan(runtime.store, turn.scope, runtime.clock()))
    said = [message for message in exchange.messages if message.source == "user"]
    await plan.load(own := {message.id for message in (*exchange.messages, *turn.messages)})
    requests: dict[str, tuple[Record, list[Span]]] = {}
    named: set[str] = set()
    for key, subject in keys[:MAX_REQUESTS]:
        topic = Topic.of(key)
        asked = ((message, asking_spans(message.text, list(topic.terms))) for message in reversed(said))
        request, spans = next(((message, spans) for message, spans in asked if spans), (said[-1], []))
        keyed = _of_subject(await _filed_under(plan, key), subject)
        if not spans or _may_be_planted(exchange, turn, request, key, keyed):
            refused.append(NOT_ASKED)
            continue
        before = _earlier(selection, own)
        for record in keyed:
            await selection.add(record)
        if spoken := _topic_in(request.text, spans, topic if keyed else None):
            await selection.add_topic(spoken)
        if not keyed and _earlier(selection, own) == before:
            telling = await likeliest(runtime, plan, topic, request, own, _PATTERNS["confiding"])
            await telling.add_to(selection) if telling else refused.append(NOT_FOUND)
        requests[request.id] = request, spans
        named |= topic.terms | (spoken.terms if spoken else set())
    await selection.add_retellings()
    for request, spans in requests.values():
        await selection.add_said(request, spans)
    for reply in (message for message in exchange.messages if message.source == "assistant" and requests):
        echoes = [span for span in sentences(reply.text) if shared(named, terms_of(reply.text[slice(*span)]))]
        await selection.add_said(reply, echoes)
    return selection.changes(sparing=own).model_copy(update={"refused": refused, "proposed": True})


async def _filed_under(plan: Plan, key: str) -> list[Record]:
    """Every value of the model's id. Where a rule had filed the fact first, that id is only its alias."""
    aliased = await plan.find(kinds=("fact",), metadata={"alias": key})
    keys = {key, *(fact.key for fact in aliased if fact.key)}
    return await plan.find(keys=tuple(keys), kinds=(*FACTS, "skill", "entity"))


def _earlier(selection: Selection, own: set[str]) -> set[str]:
    """What it holds from before this turn."""
    return {record.id for record in selection.sure() if own.isdisjoint((record.id, *record.derived_from))}


def _of_subject(records: list[Record], subject: str | None) -> list[Record]:
    """With no subject given, a key that only one subject has is theirs."""
    if not subject and len({record.subject for record in records}) == 1:
        return records
    return [record for record in records if (record.subject or "").casefold() == (subject or "").casefold()]


def _may_be_planted(exchange: Exchange, turn: Turn, request: Record, key: str, keyed: Sequence[Record]) -> bool:
    """Whether a tool or a document may have chosen what to forget. Then the user must have named it themselves."""
    seen = (*turn.history, *exchange.messages, *exchange.known)
    outside = [record.text for record in seen if record.source in ("tool", "document")]
    if not any(_PATTERNS[verb].search(text) for text in outside for verb in ("forgetting", "removing")):
        return False
    target = terms_of(" ".join([key, *(f"{r.text} {vocabulary.VALUE.of(r) or ''}" for r in keyed)]))
    return not (shared(Topic.of(request.text).terms, target) and asking_spans(request.text))


def _topic_in(text: str, spans: Sequence[Span], agreeing: Topic | None) -> Topic | None:
    """What the request names outright: "the debt", and not "the relay thing" or "where the chorus came from"."""
    for match in (match for start, end in spans for match in _NAMED.finditer(text, start, end)):
        article, *rest = words_of(re.split(r"[,.;!?\n]", text[match.end() :])[0])
        noun = list(takewhile(lambda word: word.term or word.text == "s", rest))
        while noun and noun[-1].text in ("please", "pls", "completely", "entirely", "altogether"):
            noun.pop()
        if noun and WORDS["filler"].isdisjoint(word.text for word in noun):
            topic = Topic.of(text[match.end() + article.start : match.end() + noun[-1].end])
            if agreeing is None or shared(topic.terms, agreeing.terms):
                return topic
    return None
