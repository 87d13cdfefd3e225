"""Makes a person's edits to the profile win over what extractors file afterwards."""

from __future__ import annotations

from collections.abc import Sequence

from dormio import Changes, Record, Sleep, as_time, stable_id, vocabulary
from dormio_deep_sleep.phase import FACTS, BuiltIn, folded, read, resting_on


class SoulCorrections(BuiltIn):
    name = "soul_corrections"
    title = "Your corrections"
    about = "Restores what a person edited in their profile, where an automatic reading has since replaced it."
    nap = True

    async def run(self, sleep: Sleep) -> Changes:
        profile = await read(sleep, FACTS.replace(label="PROFILE", history=True))
        changes = Changes()
        for edit in [fact for fact in profile if vocabulary.EDITED_AT in fact.metadata]:
            changes += await (self._reinstate(sleep, edit) if edit.key else self._archive_echoes(sleep, edit))
        return changes.replace(reason="a person's edit wins over extraction")

    async def _reinstate(self, sleep: Sleep, edit: Record) -> Changes:
        """File the edited value again, which closes the extracted one and leaves both in the key's history."""
        if edit.until is None:
            return Changes()
        values = await sleep.find(FACTS.replace(keys=(edit.key,), history=True, after=edit.at, order="at"))
        later = [
            value
            for value in values
            if folded(value.subject or "") == folded(edit.subject or "")
            and (value.at, value.position) > (edit.at, edit.position)
        ]
        if not later or later[0].at != edit.until or later[-1].until or self._stands(sleep, later, edit):
            return Changes()
        if folded(later[-1].text) == folded(edit.text):
            return Changes()
        at = max(sleep.now, later[-1].confirmed_at or later[-1].at)
        again = edit.replace(id=stable_id(edit.id, later[-1].id), at=at, until=None, confirmed_at=None)
        return Changes(add=[again], update=[resting_on(again, edit)])

    async def _archive_echoes(self, sleep: Sleep, edit: Record) -> Changes:
        """A fact with no key keeps the id of its first wording, so that wording comes back under the next ids."""
        echoes, id = list[Record](), stable_id(edit.id)
        while found := await sleep.find(FACTS.replace(ids=(id,), history=True, hidden=True)):
            echoes += [echo for echo in found if not echo.archived and not self._stands(sleep, [echo], edit)]
            id = stable_id(id)
        return Changes(update=[echo.replace(archived=True) for echo in echoes])

    def _stands(self, sleep: Sleep, values: Sequence[Record], edit: Record) -> bool:
        """Whether one of these values is a person's own doing, and so replaces the edit."""
        yields = self.settings(sleep).edits_yield_to_user
        for value in values:
            by_user = value.source == "user"
            direct = by_user and (not value.derived_from or vocabulary.DIRECT.of(value))
            said_since = by_user and yields and value.at > as_time(edit.metadata[vocabulary.EDITED_AT])
            if vocabulary.EDITED_AT in value.metadata or direct or said_since:
                return True
        return False
