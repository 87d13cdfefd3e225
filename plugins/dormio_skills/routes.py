"""Skills, and their review."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from dormio_server import Admitted, Body, Page, Paged
from dormio_skills import Skill, Skills

router = APIRouter(tags=["skills"])


class SkillEdit(Body):
    text: str | None = None
    steps: list[str] | None = None
    requests: list[str] | None = None
    expected: dict[str, Any] | None = None
    """Fields as they were read. If one has changed since, nothing is saved, and the answer is 409."""


class Toggle(Body):
    enabled: bool | None = None


class Deduplicated(BaseModel):
    removed: int


@router.get("/procedures")
async def list_procedures(
    call: Admitted, window: Paged, status: Literal["approved", "draft", "rejected", "all"] = "approved"
) -> Page[Skill]:
    return window.of(await Skills(call.memory).list(call.scope, None if status == "all" else status))


@router.get("/procedures/drafts")
async def list_drafts(call: Admitted, window: Paged) -> Page[Skill]:
    return await list_procedures(call, window, "draft")


@router.post("/procedures/deduplicate")
async def deduplicate_procedures(call: Admitted) -> Deduplicated:
    return Deduplicated(removed=await Skills(call.memory).deduplicate(call.scope))


@router.get("/procedures/{id}")
async def get_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).get(call.scope, id)


@router.patch("/procedures/{id}")
async def edit_procedure(call: Admitted, id: str, body: SkillEdit) -> Skill:
    return await Skills(call.memory).edit(call.scope, id, **body.model_dump())


@router.delete("/procedures/{id}", status_code=204)
async def delete_procedure(call: Admitted, id: str) -> None:
    await Skills(call.memory).delete(call.scope, id)


@router.post("/procedures/{id}/approve")
async def approve_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).approve(call.scope, id)


@router.post("/procedures/{id}/reject")
async def reject_procedure(call: Admitted, id: str) -> Skill:
    return await Skills(call.memory).reject(call.scope, id)


@router.post("/procedures/{id}/toggle")
async def toggle_procedure(call: Admitted, id: str, body: Toggle | None = None) -> Skill:
    """Switch it on or off; with no body, to the opposite."""
    return await Skills(call.memory).toggle(call.scope, id, body.enabled if body else None)
