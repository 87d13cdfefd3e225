"""A legal procedure whose stages a guard keeps in order, for each matter of each scope."""

import tomllib
from importlib.resources import files
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from dormio import ConflictError, Contribution, Domain, Host, Preference, Scope, ToolCall, hookimpl, tool

__all__: list[str] = []

PROMPTS = tomllib.loads(files(__package__).joinpath("prompts.toml").read_text("utf-8"))
DEFAULT_MATTER = "main"
SHOWN_MATTERS = 20

Matter = Annotated[str, Field(min_length=1, max_length=100, description="The matter's reference.")]
Done = list[dict[str, str]]


class Settings(BaseModel):
    stages: tuple[str, ...] = Field(
        default=("intake", "conflict_check", "engagement", "drafting", "review", "filing"), min_length=1
    )
    stage_tools: dict[str, str] = {}
    """Other tools, each with the one stage during which it may run."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if len(set(self.stages)) < len(self.stages):
            raise ValueError("a stage is listed twice")
        if unknown := set(self.stage_tools.values()) - set(self.stages):
            raise ValueError(f'stage_tools names "{min(unknown)}", which is no stage')
        return self


class Procedure:
    """Progress is the plugin's state, not memory, so nothing that a model writes or forgets can move it."""

    def __init__(self, host: Host[Settings]) -> None:
        self._host = host

    async def guard(self, action: str, call: ToolCall) -> bool:
        stage_tools = self._host.settings_for(call.scope).stage_tools
        if action != "complete_stage" and action not in stage_tools:
            return True
        stage = call.args["stage"] if action == "complete_stage" else stage_tools[action]
        status = await self.matter_status(call.scope, call.args.get("matter", DEFAULT_MATTER))
        return status["current_stage"] is not None and bool(stage == status["current_stage"])

    async def matter_status(self, scope: Scope, matter: Matter = DEFAULT_MATTER) -> dict[str, Any]:
        """Show the completed stages of a matter, and its current one."""
        entry = await self._host.state.get(scope, _key(matter))
        done = entry.value if entry else []
        return {"matter": matter, "completed": done, "current_stage": self._current(scope, done)}

    async def complete_stage(
        self,
        scope: Scope,
        stage: str,
        matter: Matter = DEFAULT_MATTER,
        note: Annotated[str, Field(max_length=2000)] = "",
    ) -> dict[str, Any]:
        """Record that the current stage of a matter is complete. A new matter begins with the first stage."""

        def advance(done: Done | None) -> Done:
            if stage != self._current(scope, done or []):  # another conversation moved on since the guard agreed
                raise ConflictError("that is no longer the current stage")
            return [*(done or []), {"stage": stage, "at": self._host.now().isoformat(), "note": note}]

        done = await self._host.state.update(scope, _key(matter), advance)
        return {"matter": matter, "completed": stage, "current_stage": self._current(scope, done)}

    async def overview(self, scope: Scope, query: str) -> str:
        lines = [f"Stages: {', '.join(self._host.settings_for(scope).stages)}"]
        for entry in await self._host.state.scan(scope, limit=SHOWN_MATTERS):
            lines.append(f"Matter {entry.key!r}: {self._current(scope, entry.value) or 'finished'}")
        return "\n".join(lines)

    def _current(self, scope: Scope, done: Done) -> str | None:
        completed = {each["stage"] for each in done}
        return next((stage for stage in self._host.settings_for(scope).stages if stage not in completed), None)


def _key(matter: str) -> str:
    return " ".join(matter.casefold().split())


@hookimpl
def dormio_domains(host: Host[Settings]) -> list[Domain]:
    procedure = Procedure(host)
    return [
        Domain(
            name="legal",
            description=PROMPTS["description"],
            tools=[
                tool(procedure.matter_status, read_only=True, triggers=["matter", "stage"]),
                tool(procedure.complete_stage, triggers=["stage", "complete"]),
            ],
            guard=procedure.guard,
            contributions=[Contribution(procedure.overview, header="Procedure and current stages")],
            preferences=[Preference(**each) for each in PROMPTS["preferences"]],
            identifier_keys=["matter"],
        )
    ]
