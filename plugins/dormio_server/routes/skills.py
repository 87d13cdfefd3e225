"""Skills, and their review."""

from typing import Literal

from pydantic import BaseModel

from dormio_server.gate import Admitted, Routes
from dormio_server.paging import Body, Page, Paged
from dormio_skills import Skill, Skills

route = Routes("skills")


class SkillEdit(Body):
    text: str | None = None
    steps: list[str] | None = None
    requests: list[str] | None = None


class Toggle(Body):
    enabled: bool | None = None


class Deduplicated(BaseModel):
    removed: int


@route("GET", "/procedures")
async def list_procedures(
    call: Admitted, window: Paged, status: Literal["approved", "draft", "rejected", "all"] = "approved"
) -> Page[Skill]:
    return window.of(await Skills(call.memory).list(call.scope, None if status == "all" else status))


@route("GET", "/procedures/drafts")
async def list_drafts(call: Admitted, window: Paged) -> Page[Skill]:
    return await list_procedures(call, window, "draft")


@route("POST", "/procedures/deduplicate")
async def deduplicate_procedures(call: Admitted) -> Deduplicated:
    return Deduplicated(removed=await Skills(call.memory).deduplicate(call.scope))


@route("GET", "/procedures/{id}")
async def get_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).get(call.scope, id)


@route("PATCH", "/procedures/{id}")
async def edit_procedure(call: Admitted, id: str, body: SkillEdit) -> Skill:
    return await Skills(call.memory).edit(call.scope, id, **body.model_dump())


@route("DELETE", "/procedures/{id}", status_code=204)
async def delete_procedure(call: Admitted, id: str) -> None:
    await Skills(call.memory).delete(call.scope, id)


@route("POST", "/procedures/{id}/approve")
async def approve_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).approve(call.scope, id)


@route("POST", "/procedures/{id}/reject")
async def reject_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).reject(call.scope, id)


@route("POST", "/procedures/{id}/toggle")
async def toggle_procedure(call: Admitted, id: str, body: Toggle | None = None) -> Skill:
    """Switch it on or off; with no body, to the opposite."""
    return await Skills(call.memory).toggle(call.scope, id, body.enabled if body else None)
