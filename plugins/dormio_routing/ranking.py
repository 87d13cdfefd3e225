"""Scoring tools for the next model call. Pure: the vectors and skills are passed in."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from dormio import Record, Tool, vocabulary
from dormio.text import query_terms, terms
from dormio_routing.situation import MAX_CHARS, Situation, spoken, tool_terms

Scores = dict[str, float]

WEIGHTS = {
    "trigger": 20.0,
    "best": 10.0,
    "skill": 6.0,
    "stage": 1.0,
    "arguments": 2.0,
    "announced": 1.2,
    "habit": 1.0,
    "used": 1.0,
    "name": 0.5,
    "words": 0.3,
    "meaning": 0.2,
}
# These force a tool into the offer, and say nothing of how likely it is to be called.
FORCING = ("trigger", "best")
# A reply says what comes next at its end.
CLOSING_CHARS = 250
SKILL_OVERLAP = 0.4
# The values within the signals `stage`, `used` and `skill`.
FIRST_LOOKUP, LATER_LOOKUP, LOOKUP_AFTER_RESULT = 3, 0.6, 1.5
JUST_USED, LOOKED_UP = 1.3, 1.5
LATER_STEP = 0.7
_FIELD = re.compile(r"""["'](\w{1,60})["']:""")


def summary(tool: Tool) -> str:
    """The text that stands for a tool."""
    return f"{spoken(tool.name)}: {tool.description[:MAX_CHARS]}"


def signals(
    tools: Sequence[Tool],
    situation: Situation,
    triggers: Mapping[str, Sequence[str]],
    similarity: Sequence[Sequence[float]],
    skills: Sequence[Record],
) -> dict[str, Scores]:
    """Each signal's score for each tool. `similarity` has a row for each of the situation's texts, or none."""
    names = [tool.name for tool in tools]
    weights = [weight for _, weight in situation.texts]
    words = [_shared_words(tools, text) for text, _ in situation.texts]
    mentioned = _terms(" ".join(text for text, _ in situation.texts))
    # The closest match to the request itself is offered however rarely it is used.
    asked = [float(text in situation.request) for text, _ in situation.texts]
    by_words, by_meaning = _blend(names, words, asked), _blend(names, similarity, asked)
    best = max(names, key=lambda name: by_words[name] + by_meaning[name])
    requested = _terms(situation.request)
    return {
        "trigger": {
            name: float(any(_says(situation.request, requested, word) for word in triggers[name])) for name in names
        },
        "best": {name: float(name == best and by_words[name] + by_meaning[name] > 0) for name in names},
        "skill": _skills(names, situation, skills),
        "name": {name: fmean([word in mentioned for word in tool_terms(spoken(name))] or [0]) for name in names},
        "announced": _announced(names, situation.reply[-CLOSING_CHARS:]),
        "arguments": _arguments(tools, situation),
        "stage": _stage(tools, situation),
        "used": {tool.name: _used(tool, situation.called) for tool in tools},
        "words": _blend(names, words, weights),
        "meaning": _blend(names, similarity, weights),
    }


def totals(scores: Mapping[str, Scores], without: Sequence[str] = ()) -> Scores:
    counted = [(WEIGHTS[signal], each) for signal, each in scores.items() if signal not in without]
    return {name: sum(weight * each[name] for weight, each in counted) for name in scores["trigger"]}


def ranked(scores: Mapping[str, Scores]) -> list[str]:
    total = totals(scores)
    return sorted(total, key=lambda name: (-total[name], name))


def relevant(scores: Mapping[str, Scores], situation: Situation) -> set[str]:
    """The tools that anything speaks for. Until work has begun, being a lookup is not enough."""
    telling = [each for signal, each in scores.items() if signal != "stage" or situation.called]
    return {name for each in telling for name in each if each[name] > 1e-9}


def _terms(text: str) -> set[str]:
    return set(query_terms(text))


def _says(request: str, words: set[str], trigger: str) -> bool:
    if wanted := tool_terms(trigger):
        return wanted <= words
    return bool(re.search(rf"(?<!\w){re.escape(trigger)}(?!\w)", request, re.IGNORECASE)) and bool(trigger)


def _shared_words(tools: Sequence[Tool], text: str) -> list[float]:
    """For each tool, the words that it shares with the text, the rare ones counting most."""
    words = _terms(text)
    shared = [words & tool_terms(summary(tool)) for tool in tools]
    counts = Counter(word for each in shared for word in each)
    return [sum(math.log(1 + len(tools) / counts[word]) for word in each) for each in shared]


def _blend(names: Sequence[str], rows: Sequence[Sequence[float]], weights: Sequence[float]) -> Scores:
    """The weighted sum of the rows in standard deviations, which are alike for any embedder."""
    if not rows:
        return dict.fromkeys(names, 0.0)
    sums = [
        sum(value * weight for value, weight in zip(column, weights, strict=True)) for column in zip(*rows, strict=True)
    ]
    mean, spread = fmean(sums), pstdev(sums) or 1
    return {name: (value - mean) / spread for name, value in zip(names, sums, strict=True)}


def _announced(names: Sequence[str], closing: str) -> Scores:
    """How much of each tool's name the assistant has just said. A word of many names counts for little."""
    said, parts = set(terms(closing)), {name: tool_terms(spoken(name)) for name in names}
    counts = Counter(word for words in parts.values() for word in words)
    whole = {name: math.fsum(1 / counts[word] for word in parts[name]) or 1 for name in names}
    return {name: math.fsum(1 / counts[word] for word in parts[name] & said) / whole[name] for name in names}


def _arguments(tools: Sequence[Tool], situation: Situation) -> Scores:
    """The share of each tool's required arguments that the last result has as fields, or the last exchange names."""
    if situation.result is None:
        at_hand = set(terms(spoken(f"{situation.reply} {situation.said}")))
    else:
        at_hand = set(terms(spoken(" ".join(set(_FIELD.findall(situation.result))))))
    required = {tool.name: [tool_terms(spoken(name)) for name in tool.parameters.get("required", ())] for tool in tools}
    return {name: fmean([bool(words) and words <= at_hand for words in each] or [0]) for name, each in required.items()}


def _stage(tools: Sequence[Tool], situation: Situation) -> Scores:
    """Work begins with lookups, and one result leads to another. A change waits until the user has agreed."""
    if not situation.said:  # the model is searching for a tool
        return {tool.name: 0 for tool in tools}
    lookup = (LATER_LOOKUP if situation.called else FIRST_LOOKUP) + LOOKUP_AFTER_RESULT * (situation.result is not None)
    change = float(situation.result is None and situation.confirmed)
    return {tool.name: lookup if tool.read_only else change for tool in tools}


def _used(tool: Tool, called: Sequence[str]) -> float:
    """Work goes on with what it has just used, but what was looked up is known by now."""
    return JUST_USED * (tool.name in called[-2:]) - LOOKED_UP * (tool.read_only and tool.name in called)


def _skills(names: Sequence[str], situation: Situation, skills: Sequence[Record]) -> Scores:
    """The steps of each skill that was learned from a request like this one; the next step most of all."""
    scores, words = dict.fromkeys(names, 0.0), _terms(situation.request) if skills else set()
    for skill in skills:
        examples = (set(terms(text)) for text in vocabulary.SKILL_REQUESTS.of(skill) or [skill.text])
        overlap = max(len(words & each) / max(1, min(len(each), len(terms(situation.request)))) for each in examples)
        steps = [
            step for step in skill.metadata.get(vocabulary.SKILL_STEPS, ()) if isinstance(step, str) and step in scores
        ]
        following = next((step for step in steps if step not in situation.called[-len(steps) :]), None)
        for step in steps if overlap >= SKILL_OVERLAP else ():
            scores[step] = max(scores[step], overlap * (1 if step == following else LATER_STEP))
    return scores
