"""Paused turns: where they are kept, their tokens, and which answers they take."""

from dormio import Host, hookimpl
from dormio_approval.approvals import Approvals
from dormio_approval.checkpoints import Checkpoints, Settings

__all__: list[str] = []


@hookimpl
def dormio_approvers(host: Host[Settings]) -> list[Approvals]:
    return [Approvals(host)]


@hookimpl
def dormio_observers(host: Host[Settings]) -> list[Checkpoints]:
    return [] if host.settings.checkpointer is None else [Checkpoints(host)]
