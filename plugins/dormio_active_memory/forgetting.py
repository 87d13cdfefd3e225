"""Forgetting a statement in one tier takes it out of the others, and out of the agent's calls that carried it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dormio import Changes, Forgetting, Query, Record, vocabulary
from dormio.text import sentences, terms
from dormio_active_memory.consolidation import MENTIONS
from dormio_active_memory.names import relations_in
from dormio_active_memory.notes import HEAD, PASSAGE, SECTION, content_of, heading_of, statements
from dormio_active_memory.tools import tools

CUT = "[forgotten]"


class _Wording:
    """A sentence tells a note's statement if it has all of its terms, and a fact if it `states` it."""

    def __init__(self, said: Iterable[str], loosely: bool, states: Callable[[str], bool] = lambda _: False) -> None:
        self._states = states
        self._statements = [words for each in said if (words := _words(each))]
        self._loosely = loosely

    def is_in(self, sentence: str) -> bool:
        if self._states(sentence):
            return True
        words = _words(sentence)
        # A statement of a word or two, such as "Done", must not take every sentence that has them with it.
        return any(own == words or ((self._loosely or len(own) > 2) and own <= words) for own in self._statements)

    def cut_from(self, record: Record) -> Record:
        content = content_of(record)
        for start, end in reversed(sentences(content)):
            if self.is_in(content[start:end]):
                content = content[:start] + content[end:].removeprefix("\n").lstrip(" ")
        if content == content_of(record):
            return record
        return record.replace(text=f"{heading_of(record) or CUT}\n{content.strip()}", searchable=bool(content.strip()))


class ForgetInNotes:
    name = "active_memory"

    async def forget(self, forgetting: Forgetting) -> Changes:
        if not (asked := [r for r in forgetting.named if r.kind in (HEAD, SECTION, PASSAGE, "fact")]):
            return Changes()
        notes = await forgetting.find(Query(kinds=(SECTION, PASSAGE)))
        going = [record for record in forgetting.deleted if record.kind in (SECTION, PASSAGE)]
        # A whole active memory takes only its own copies with it: another may say the same and still need to.
        noted = (r for r in asked if r.kind in (SECTION, PASSAGE) or "promotions" in r.metadata)
        learned = any(record.kind == "fact" and "promotions" not in record.metadata for record in asked)
        said = (each for record in noted for each in _said(record))
        wording = _Wording(said, loosely=False, states=lambda line: learned and forgetting.states(line))
        origins = {r.metadata.get("active_memory") for r in asked}
        origins |= {entry.get("active_memory") for r in asked for entry in r.metadata.get("promotions", ())}
        if all(record.kind != "fact" or "promotions" in record.metadata for record in asked):
            notes = [record for record in notes if record.metadata.get("active_memory") in origins]

        cut = [new for old in notes if (new := wording.cut_from(old)) is not old]
        more = Changes(update=cut) + await self._unsupported(forgetting, [r for r in cut if r.kind == PASSAGE], wording)
        if cut or any(record.kind != "fact" for record in asked):
            carried = _Wording((each for record in (*asked, *going) for each in _said(record)), loosely=True)
            more += Changes(update=await self._calls(forgetting, carried))
        return more

    async def _unsupported(self, forgetting: Forgetting, passages: Sequence[Record], wording: _Wording) -> Changes:
        """What stood only on the statements that these passages have lost."""
        if not passages:
            return Changes()
        left = {passage.id: content_of(passage) for passage in passages}
        derived = await forgetting.find(Query(derived_from=tuple(left)))
        forget = [fact for fact in derived if fact.kind == "fact" and any(map(wording.is_in, _said(fact)))]
        update = []
        for entity in (record for record in derived if record.kind == "entity"):
            sources = tuple(
                id for id in entity.derived_from if entity.text.casefold() in left.get(id, entity.text).casefold()
            )
            if not sources:
                forget.append(entity)
            elif sources != entity.derived_from:
                update.append(entity.replace(derived_from=sources))

        edges = [e for e in await forgetting.edges() if left.keys() & set(e.derived_from)]
        ends = tuple({end for edge in edges for end in (edge.source, edge.target)})
        names = {
            entity.id: entity.text.casefold() for entity in await forgetting.find(Query(ids=ends, kinds=("entity",)))
        }
        link, unlink = [], []
        for edge in edges:
            claim = names.get(edge.source, ""), edge.relation, names.get(edge.target, "")
            sources = tuple(id for id in edge.derived_from if id not in left or _states(left[id], *claim))
            if not sources:
                unlink.append(edge)
            elif sources != edge.derived_from:
                link.append(edge.replace(derived_from=sources))
        return Changes(forget=forget, update=update, link=link, unlink=unlink)

    async def _calls(self, forgetting: Forgetting, wording: _Wording) -> list[Record]:
        """The messages in which the agent's tools carried the wording, without it."""
        names, changed = tools(), []

        def carries(call: dict[str, Any]) -> bool:
            return call["name"] in names and wording.is_in(_unescaped(json.dumps(call["args"], ensure_ascii=False)))

        for message in await forgetting.find(Query(kinds=("message",), sources=("assistant", "tool"))):
            calls = message.metadata.get(vocabulary.TOOL_CALLS, ())
            if message.source == "tool" and vocabulary.TOOL_NAME.of(message) in names:
                if wording.is_in(_unescaped(message.text)):
                    changed.append(message.replace(text=CUT))
            elif any(map(carries, calls)):
                emptied = [call | {"args": {}} if carries(call) else call for call in calls]
                changed.append(message.replace(metadata=message.metadata | {vocabulary.TOOL_CALLS: emptied}))
        return changed


def _words(sentence: str) -> frozenset[str]:
    return frozenset(terms(sentence) or statements(sentence))


def _said(record: Record) -> Iterable[str]:
    if record.kind == "fact":
        return [
            record.text[0 if vocabulary.EDITED_AT in record.metadata else record.metadata.get("statement_start", 0) :]
        ]
    return statements(content_of(record)).values()


def _states(content: str, source: str, relation: str, target: str) -> bool:
    if relation == MENTIONS:
        return target in content.casefold()
    found = (each for line in statements(content).values() for each in relations_in(line, (source, target)))
    return any((a.casefold(), how, b.casefold()) == (source, relation, target) for a, how, b in found)


def _unescaped(text: str) -> str:
    return text.replace("\\n", " ").replace("\\t", " ")
