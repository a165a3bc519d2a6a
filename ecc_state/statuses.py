"""What ECC's free-text states mean. Statuses and outcomes are compared in lower case."""

from typing import Literal

ACTIVE_SESSION = ("active", "running", "idle")
CLOSED_ITEM = ("done", "closed", "resolved", "merged", "cancelled", "wont-fix")
BLOCKED_ITEM = ("blocked", "needs-review", "failed", "stalled")
RUNNING_ITEM = ("running", "in-progress", "active", "working")
SUCCESSFUL_RUN = ("success", "succeeded", "passed")
FAILED_RUN = ("failure", "failed", "error")
EPIC_SOURCE = "github-epic"
EPIC = ("available", "claimed", "ready", "blocked", "validated", "published")
# The governance event that each of these kinds of attention opens.
EVENT_TYPES = {"permission": "approval_requested", "budget": "budget_exceeded", "gate": "gate_opened"}
# `ecc sessions NAME` could not tell a session of such a name from the subcommand of `ecc session`.
SESSION_SUBCOMMANDS = ("adopt", "attach", "current", "info", "list", "resume", "stop", "tokens")

# Of a conversation.
Condition = Literal["active", "stale", "ended", "stopped", "resumed", "adopted", "attached", "imported"]
LIVE: tuple[Condition, ...] = ("active", "stale", "adopted")
