"""What ECC's free-text states mean. Statuses and outcomes are compared in lower case."""

ACTIVE_SESSION = ("active", "running", "idle")
CLOSED_ITEM = ("done", "closed", "resolved", "merged", "cancelled", "wont-fix")
BLOCKED_ITEM = ("blocked", "needs-review", "failed", "stalled")
SUCCESSFUL_RUN = ("success", "succeeded", "passed")
FAILED_RUN = ("failure", "failed", "error")
EPIC = ("available", "claimed", "ready", "blocked", "validated", "published")
# The governance event that each of these kinds of attention opens.
EVENT_TYPES = {"permission": "approval_requested", "budget": "budget_exceeded", "gate": "gate_opened"}
