"""The rules that hold for skills whoever writes them."""

from __future__ import annotations

from dormio import Changes, Forgetting, Host, Record, Scope
from dormio_skills.skill import SKILLS, Settings, Skill, amended, identities, identity


class Gate:
    """Keeps all but active skills out of recall, a model's from being more than drafts, and rejected ones out."""

    name = "skill_gate"

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def incoming(self, scope: Scope, changes: Changes) -> Changes:
        if not any(record.kind == "skill" for record in (*changes.add, *changes.update, *changes.close)):
            return changes
        known = await self._host.store.find(scope.lineage, SKILLS) if changes.add else []
        rejected = {each for record in known if Skill.of(record).status == "rejected" for each in identities(record)}
        add, refused = [], list(changes.refused)
        for record in changes.add:
            if record.kind != "skill":
                add.append(record)
            elif Skill.of(record).status != "draft" and not changes.proposed:
                add.append(amended(record))
            elif identity(record) in rejected:
                refused.append("a skill was left out because it was rejected before")
            else:
                planted = changes.proposed and record.source in ("tool", "document")
                approved = self._host.settings_for(scope).auto_approve and not planted
                add.append(amended(record, status="approved" if approved else "draft"))
        update = [_shown_if_active(record) if record.kind == "skill" else record for record in changes.update]
        reviewed = [
            r for r in changes.close if changes.proposed and r.kind == "skill" and Skill.of(r).status != "draft"
        ]
        refused += ["a model cannot retract a skill that a person has reviewed"] * len(reviewed)
        close = [record for record in changes.close if record not in reviewed]
        return changes.model_copy(update={"add": add, "update": update, "close": close, "refused": refused})

    async def outgoing(self, scope: Scope, records: list[Record]) -> list[Record]:
        return records

    async def forget(self, forgetting: Forgetting) -> Changes:
        """A request that was taken from a message goes when that message is forgotten."""
        messages = {record.id for record in (*forgetting.deleted, *forgetting.cut) if record.kind == "message"}
        updates = []
        for record in await forgetting.find(SKILLS) if messages else ():
            origins = record.metadata.get("origins", {})
            if gone := {request for request, id in origins.items() if id in messages}:
                requests = [request for request in Skill.of(record).requests if request not in gone]
                left = {request: id for request, id in origins.items() if request not in gone}
                updates.append(amended(record, requests=requests, origins=left))
        return Changes(update=updates)


def _shown_if_active(record: Record) -> Record:
    return record.model_copy(update={"searchable": Skill.of(record).active})
