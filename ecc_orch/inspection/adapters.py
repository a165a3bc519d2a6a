"""Choosing the adapter for a target. Each is imported only when it is chosen."""

import os
import re
from importlib import import_module
from typing import Any, NamedTuple

from ecc_state.errors import EccError

Document = dict[str, Any]


class Adapter(NamedTuple):
    id: str
    module: str  # has `inspect(name) -> Document`, and `inspect_file(path) -> Document` if `file_pattern` is set
    description: str
    target_types: tuple[str, ...]
    prefixes: tuple[str, ...] = ()
    file_pattern: str | None = None

    def name_in(self, target: str) -> str | None:
        prefix, colon, name = target.partition(":")
        return name.strip() if colon and prefix in self.prefixes else None

    def owns_file(self, target: str) -> bool:
        return bool(
            self.file_pattern and re.search(self.file_pattern, os.path.abspath(target)) and os.path.isfile(target)
        )


ORCHESTRATED = Adapter("dmux-tmux", "orchestrated", "The workers of a plan or a named session", ("plan", "session"))
ADAPTERS = (
    Adapter(
        "claude-history",
        "claude",
        "A Claude Code transcript, or a session note that ECC's hooks saved",
        ("claude-history", "claude-alias", "session-file"),
        ("claude", "claude-history", "history"),
        r"\.tmp\Z",
    ),
    ORCHESTRATED,
    Adapter(
        "codex-worktree",
        "codex",
        "A Codex conversation, from its rollout file",
        ("codex-worktree", "codex"),
        ("codex", "codex-worktree"),
        r"/rollout-[^/]*\.jsonl\Z",
    ),
    Adapter(
        "opencode",
        "opencode",
        "An OpenCode conversation, from its database or its JSON storage",
        ("opencode",),
        ("opencode",),
        r"/session/(.*/)?ses_[^/]*\.json\Z",
    ),
)


def list_adapters() -> Document:
    listed = [{"id": a.id, "description": a.description, "targetTypes": list(a.target_types)} for a in ADAPTERS]
    return {"adapters": listed}


def inspect_session(target: str, adapter_id: str | None = None, target_type: str | None = None) -> Document:
    """A known `target_type` decides the adapter, then `adapter_id`, then the look of the target."""
    if not target.strip():
        raise EccError("the target is empty", "see `ecc session-inspect --help`")
    target_type = (target_type or "").strip()
    if adapter := next((adapter for adapter in ADAPTERS if target_type in adapter.target_types), None):
        target = target.strip()
        if adapter.prefixes and target_type != "session-file" and adapter.name_in(target) is None:
            target = f"{adapter.prefixes[0]}:{target}"
    else:
        adapter = _with_id(adapter_id) if adapter_id else _recognising(target)
    if adapter is None:
        from ecc_orch.inspection.orchestrated import inspect_existing

        return inspect_existing(target)
    return _open(adapter, target)


def _with_id(adapter_id: str) -> Adapter:
    known = {adapter.id: adapter for adapter in ADAPTERS}
    if adapter_id not in known:
        raise EccError(f'there is no adapter named "{adapter_id}"', f"use one of: {', '.join(known)}")
    return known[adapter_id]


def _recognising(target: str) -> Adapter | None:
    return next((a for a in ADAPTERS if a.name_in(target) is not None or a.owns_file(target)), None)


def _open(adapter: Adapter, target: str) -> Document:
    module = import_module(f"ecc_orch.inspection.{adapter.module}")
    name = target if adapter is ORCHESTRATED else adapter.name_in(target)
    if not (name or adapter.owns_file(target)):
        prefix = adapter.prefixes[0]
        raise EccError(f'the adapter {adapter.id} cannot open "{target}"', f"use {prefix}:latest or {prefix}:ID")
    document: Document = module.inspect(name) if name else module.inspect_file(os.path.abspath(target))
    return document
