"""Choosing which tools each model call is offered."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import BaseModel, PositiveInt, model_validator

from dormio import Event, Host, Middleware, ModelCall, Query, Record, Tool, ToolCall, Turn, tool, vocabulary
from dormio.text import count_tokens, cut
from dormio_routing import ranking
from dormio_routing.habits import Habits, cues, habitual, learned
from dormio_routing.intent import vocabulary_of
from dormio_routing.situation import MAX_CHARS, Situation, situation_of, spoken

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

Signals = dict[str, ranking.Scores]

FIND = "find_tools"
FIND_DESCRIPTION = "Get tools that are not on offer yet, by name or by what you need to do. Among them:"
FIND_NAMES_TOKENS = 200
MAX_FOUND = 5
MAX_SKILLS = 200
SKILLS = Query(
    layers=("procedural",),
    kinds=("skill",),
    metadata={vocabulary.SKILL_STATUS: "approved"},
    order="-at",
    limit=MAX_SKILLS,
)


class Settings(BaseModel):
    mode: Literal["off", "observe", "enforce"] = "off"
    """`observe` raises `Routed` events, and `enforce` also narrows the tools on offer."""
    min_tools: PositiveInt = 3
    """The fewest tools chosen."""
    max_tools: PositiveInt = 5
    """The most tools chosen."""
    max_manifest_tokens: PositiveInt = 2000
    """Chosen tools are dropped to fit it."""
    always: tuple[str, ...] = ()
    """Tools to offer besides."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        self.min_tools = min(self.min_tools, self.max_tools)
        return self


@dataclass(frozen=True)
class Routed(Event):
    """The tools chosen for one model call. In `observe` mode the model was offered the others too."""

    type = "routed"
    mode: str
    intent: str | None
    offered: tuple[str, ...]
    left_out: tuple[str, ...]


@dataclass
class Route:
    """What one turn's routing has read, so that it reads it once."""

    always: set[str]
    skills: list[Record]
    habits: Habits
    vectors: dict[str, Any] = field(default_factory=dict)


class Triage:
    name = "routing"
    after = "*"  # it reads the tools that the others added

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        changing = [each for each in turn.tools.values() if not each.read_only]
        verbs = {spoken(each.name).split()[0] for each in changing if each.name[0] != "_"}
        turn.intent = vocabulary_of(self._host).triage(turn.text, verbs)


class Router(Middleware):
    name = "routing"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host
        self._tool_vectors: dict[str, Any] = {}
        self._find = tool(self._find_tools, name=FIND, read_only=True)

    async def model_call(self, call: ModelCall, proceed: Callable[[ModelCall], Awaitable[AIMessage]]) -> AIMessage:
        if call.purpose != "reply" or not (turn := call.turn):
            return await proceed(call)
        settings = self._host.settings_for(turn.scope)
        if self.name not in turn.notes:
            turn.notes[self.name] = await self._route(turn, settings)
        if not (route := turn.notes[self.name]):
            return await proceed(call)
        situation = situation_of([*turn.history, *turn.messages], vocabulary_of(self._host).confirms)
        tools = [each for each in call.tools if each is not self._find]
        if not (routable := [each for each in tools if each.name not in route.always]):
            return await proceed(replace(call, tools=tools))
        scores = await self._score(turn, route, routable, situation)
        present = cues(_names(tools), situation)
        scores["habit"] = habitual(_names(routable), present, route.habits)
        offered, left_out = self._choose(tools, route.always | _asked_for(turn), scores, situation, settings)
        turn.emit(Routed(settings.mode, turn.intent, _names(offered), _names(left_out)))
        if settings.mode == "enforce":
            call = replace(call, tools=[*offered, self._finder(left_out)] if left_out else offered)
        answer = await proceed(call)
        if used := {each["name"] for each in answer.tool_calls}.intersection(_names(routable)):
            learn = partial(learned, present=present, expected=ranking.totals(scores, ranking.FORCING), used=used)
            route.habits = learn(route.habits)
            self._host.spawn(self._host.state.update(turn.scope.root, "habits", lambda old: learn(old or {})))
        return answer

    async def _route(self, turn: Turn, settings: Settings) -> Route | None:
        """None when the tools are few enough to offer them all."""
        # A context strategy's prompt counts on its own tools.
        strategy = next(
            each for each in turn.memory.registry["context_strategies"] if each.name == turn.settings.context
        )
        always = {tool(each).name for each in getattr(strategy, "tools", ())}
        always |= {name for name, each in turn.tools.items() if each.always or name in settings.always}
        few = len(turn.tools.keys() - always) <= settings.min_tools
        if settings.mode == "off" or (few and _tokens(list(turn.tools.values())) <= settings.max_manifest_tokens):
            return None
        skills = [
            skill
            for skill in await turn.memory.find(turn.scope, SKILLS)
            if skill.metadata.get(vocabulary.SKILL_ENABLED, True)
        ]
        habits = await self._host.state.get(turn.scope.root, "habits")
        if settings.mode == "enforce":
            turn.tools.setdefault(FIND, self._find)
        return Route(always, skills, habits.value if habits else {})

    def _choose(
        self, tools: Sequence[Tool], kept: set[str], scores: Signals, situation: Situation, settings: Settings
    ) -> tuple[list[Tool], list[Tool]]:
        by_name, relevant = {each.name: each for each in tools}, ranking.relevant(scores, situation)
        offered = [each for each in tools if each.name in kept]
        order = [by_name[name] for name in ranking.ranked(scores) if name not in kept]
        room = settings.max_manifest_tokens - _tokens([*offered, self._finder(order)])
        chosen, left_out = list[Tool](), list[Tool]()
        for each in order:
            wanted = len(chosen) < (settings.max_tools if each.name in relevant else settings.min_tools)
            if wanted and (cost := _tokens([each])) <= room:
                chosen.append(each)
                room -= cost
            else:
                left_out.append(each)
        return offered + chosen, left_out

    async def _score(self, turn: Turn, route: Route, tools: Sequence[Tool], situation: Situation) -> Signals:
        triggers = {each.name: [*each.triggers] for each in tools}
        for domain in turn.memory.registry["domains"]:
            for name in domain.triggers.keys() & triggers.keys():
                triggers[name] += domain.triggers[name]
        texts = await self._vectors([text for text, _ in situation.texts], route.vectors, query=True)
        targets = await self._vectors([ranking.summary(each) for each in tools], self._tool_vectors, query=False)
        similarity = [[float(text @ target) for target in targets] for text in texts] if targets else []
        return ranking.signals(tools, situation, triggers, similarity, route.skills)

    async def _vectors(self, texts: Sequence[str], known: dict[str, Any], *, query: bool) -> list[Any]:
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            if (rows := await self._host.embed(missing, query=query)) is None:
                return []
            known.update(zip(missing, rows, strict=True))
        return [known[text] for text in texts]

    def _finder(self, left_out: Sequence[Tool]) -> Tool:
        names = cut(", ".join(_names(left_out)), FIND_NAMES_TOKENS)
        return replace(self._find, description=f"{FIND_DESCRIPTION} {names}")

    async def _find_tools(self, query: str, call: ToolCall) -> list[str]:
        assert call.turn
        tools = [each for each in call.turn.tools.values() if each is not self._find]
        if named := [each.name for each in tools if each.name in query.replace(",", " ").split()]:
            return named
        situation = Situation(query, [(query[:MAX_CHARS], 1.0)])
        return ranking.ranked(await self._score(call.turn, Route(set(), [], {}), tools, situation))[:MAX_FOUND]


def _asked_for(turn: Turn) -> set[str]:
    """The tools that `find_tools` has found in this turn. Its results are messages, so they outlast a pause."""
    results = " ".join(message.text for message in turn.messages if vocabulary.TOOL_NAME.of(message) == FIND)
    return {name for name in turn.tools if f'"{name}"' in results}


def _names(tools: Sequence[Tool]) -> tuple[str, ...]:
    return tuple(each.name for each in tools)


def _tokens(tools: Sequence[Tool]) -> int:
    return sum(count_tokens(json.dumps(each.spec, ensure_ascii=False)) for each in tools)
