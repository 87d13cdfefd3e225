"""Puts the approved skills that fit a request into its prompt."""

from __future__ import annotations

from collections.abc import Sequence

from dormio import Host, Part, Turn, text
from dormio_skills.sequences import words_of
from dormio_skills.skill import SKILLS, Settings, Skill

HEADING = "Approved procedures. Follow one if it fits the request:"
# A procedure takes several turns, and the later ones ("yes", an order number) no longer say what it is for.
EARLIER_REQUESTS = 3
MAX_REQUEST = 2000
MAX_SKILL_TOKENS = 300


class SkillPrompt:
    name = "skill_prompt"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def prepare(self, turn: Turn) -> None:
        if not (limit := self._host.settings_for(turn.scope).per_turn):
            return
        skills = map(Skill.of, await self._host.memory.find(turn.scope, SKILLS))
        if chosen := _fitting([skill for skill in skills if skill.active], turn)[:limit]:
            turn.parts.append(Part("\n".join([HEADING, *map(_line, chosen)])))
            turn.shown |= {skill.id for skill in chosen}


def _fitting(skills: Sequence[Skill], turn: Turn) -> list[Skill]:
    """Best first. A shared word counts for more the fewer skills have it, and for less if it was said earlier."""
    if not skills:
        return []
    earlier = [record.text for record in turn.history if record.source == "user"][-EARLIER_REQUESTS:]
    asked = {term: 0.5 for said in earlier for term in text.terms(said[:MAX_REQUEST])}
    asked |= dict.fromkeys(text.query_terms(turn.text[:MAX_REQUEST]), 1.0)
    own = [set(text.terms(" ".join([skill.text, *map(words_of, skill.steps)]))) for skill in skills]
    examples = [set(text.terms(" ".join(skill.requests))) - terms for skill, terms in zip(skills, own, strict=True)]
    rarity = {term: weight / max(1, sum(term in terms for terms in own)) for term, weight in asked.items()}
    scored = []
    for skill, terms, example in zip(skills, own, examples, strict=True):
        # One word in common with an example ("need", "help") is chance.
        if not terms.isdisjoint(asked) or len(example.intersection(asked)) > 1:
            score = sum(weight * ((term in terms) + 0.3 * (term in example)) for term, weight in rarity.items())
            scored.append((score, skill))
    return [skill for _, skill in sorted(scored, key=lambda item: -item[0])]


def _line(skill: Skill) -> str:
    told = all(step in skill.text for step in skill.steps)
    steps = "" if told else f" Steps: {', then '.join(skill.steps)}."
    return "- " + text.cut(" ".join((skill.text + steps).split()), MAX_SKILL_TOKENS)
