"""The tables. The first eight keep ECC's names and columns."""

from typing import Any

from sqlalchemy import Boolean, CheckConstraint, Column, Float, ForeignKey, Index, Integer, MetaData, Table, Text, func

from ecc_state.statuses import EPIC_SOURCE

metadata = MetaData()


def _text(*names: str, nullable: bool = False) -> list[Column[Any]]:
    return [Column(name, Text, nullable=nullable) for name in names]


def _json(name: str, *, nullable: bool = False) -> Column[Any]:
    return Column(name, Text, CheckConstraint(f"{name} IS NULL OR json_valid({name})"), nullable=nullable)


def _key(name: str = "id") -> Column[Any]:
    return Column(name, Text, primary_key=True)


def _session(*, required: bool) -> Column[Any]:
    link = ForeignKey("sessions.id", ondelete="CASCADE" if required else "SET NULL")
    return Column("session_id", Text, link, nullable=not required)


def _newest_first(table: Table, *columns: str) -> Index:
    *leading, time = columns
    return Index(f"idx_{table.name}_{'_'.join(columns)}", *(table.c[name] for name in leading), table.c[time].desc())


schema_migrations = Table(
    "schema_migrations", metadata, Column("version", Integer, primary_key=True), *_text("name", "applied_at")
)

sessions = Table(
    "sessions",
    metadata,
    _key(),
    *_text("adapter_id", "harness", "state"),
    *_text("repo_root", "started_at", "ended_at", nullable=True),
    _json("snapshot"),
)
_newest_first(sessions, "state", "started_at")
_newest_first(sessions, "started_at")
SESSION_TIME = func.coalesce(sessions.c.started_at, sessions.c.ended_at, "")
Index("idx_sessions_time", SESSION_TIME, sessions.c.id)
Index("idx_sessions_unended", sessions.c.ended_at, sessions.c.state, SESSION_TIME)

skill_runs = Table(
    "skill_runs",
    metadata,
    _key(),
    *_text("skill_id", "skill_version"),
    _session(required=True),
    *_text("task_description", "outcome"),
    Column("failure_reason", Text),
    Column("tokens_used", Integer),
    Column("duration_ms", Integer),
    Column("user_feedback", Text),
    *_text("created_at"),
)
_newest_first(skill_runs, "session_id", "created_at")
_newest_first(skill_runs, "created_at")
_newest_first(skill_runs, "outcome", "created_at")

skill_versions = Table(
    "skill_versions",
    metadata,
    _key("skill_id"),
    _key("version"),
    *_text("content_hash"),
    *_text("amendment_reason", "promoted_at", "rolled_back_at", nullable=True),
)
_newest_first(skill_versions, "promoted_at")

decisions = Table(
    "decisions",
    metadata,
    _key(),
    _session(required=True),
    *_text("title", "rationale"),
    _json("alternatives"),
    Column("supersedes", Text, ForeignKey("decisions.id", ondelete="SET NULL")),
    *_text("status", "created_at"),
)
_newest_first(decisions, "session_id", "created_at")
_newest_first(decisions, "status", "created_at")

install_state = Table(
    "install_state",
    metadata,
    _key("target_id"),
    _key("target_root"),
    Column("profile", Text),
    _json("modules"),
    _json("operations"),
    *_text("installed_at"),
    Column("source_version", Text),
)
_newest_first(install_state, "installed_at")

governance_events = Table(
    "governance_events",
    metadata,
    _key(),
    _session(required=False),
    *_text("event_type"),
    _json("payload"),
    *_text("resolved_at", "resolution", nullable=True),
    *_text("created_at"),
)
_newest_first(governance_events, "resolved_at", "created_at")
_newest_first(governance_events, "session_id", "created_at")

work_items = Table(
    "work_items",
    metadata,
    _key(),
    *_text("source"),
    Column("source_id", Text),
    *_text("title", "status"),
    *_text("priority", "url", "owner", "repo_root", nullable=True),
    _session(required=False),
    _json("metadata"),
    *_text("created_at", "updated_at"),
)
_newest_first(work_items, "status", "updated_at")
_newest_first(work_items, "session_id", "updated_at")
Index("idx_work_items_source_source_id", work_items.c.source, work_items.c.source_id)
Index("idx_work_items_updated_at", work_items.c.updated_at, work_items.c.id)
Index("idx_work_items_source_updated_at", work_items.c.source, work_items.c.updated_at)
EPIC_STATUS = func.json_extract(work_items.c.metadata, "$.coordination.status")
Index("idx_work_items_epics", work_items.c.source, EPIC_STATUS, sqlite_where=work_items.c.source == EPIC_SOURCE)

ECC_TABLES = (sessions, skill_runs, skill_versions, decisions, install_state, governance_events, work_items)

# Items that `close` gave a status which does not itself say closed.
closed_items = Table("closed_items", metadata, _key(), *_text("status"))

# The state of ECC's file when it was last imported. The stamp is null only inside the import's own transaction.
ecc_imports = Table("ecc_imports", metadata, _key("path"), Column("stamp", Text))
# Rows of ECC's tables that were written here, and that an import must therefore leave alone. Triggers fill it.
changed_here = Table("changed_here", metadata, _key("table_name"), _key("key"))

# `ecc_state.records.Worker` says what each column means.
workers = Table(
    "workers",
    metadata,
    _key("uid"),
    *_text("id"),
    _session(required=True),
    *_text("run", "name", "slug"),
    Column("position", Integer, nullable=False),
    Column("current", Boolean, nullable=False),
    _json("spec"),
    *_text("repo", "git_dir", "base", "branch", "worktree", "coordination", "tmux_socket"),
    Column("target", Text),
    Column("port", Integer),
    *_text("state", "tree"),
    Column("request", Text),
    _json("refusal", nullable=True),
    Column("attempt", Integer, nullable=False),
    *(Column(name, Integer, nullable=False) for name in ("restarts", "crashes", "limit_waits", "check_failures")),
    Column("checking", Boolean, nullable=False),
    Column("due_at", Float),
    Column("deadline", Float),
    _json("inbox"),
    _json("usage"),
    Column("tokens_forgiven", Integer, nullable=False),
    *_text("alerted"),
    Column("pid", Integer),
    Column("exit_code", Integer),
    *_text("activity", "attention", "reason", "conversation_id", "transcript", nullable=True),
    _json("report", nullable=True),
    Column("held", Text),
    *(Column(name, Boolean, nullable=False) for name in ("combined", "picked", "down_when_done")),
    _json("merge_order", nullable=True),
    _json("pipeline", nullable=True),
    _json("landings"),
    _json("conflicts"),
    Column("merged", Boolean),
    *_text("created_at"),
    *_text("started_at", "ended_at", nullable=True),
    _json("remote", nullable=True),
)
Index("idx_workers_current_id", workers.c.id, unique=True, sqlite_where=workers.c.current == 1)
Index("idx_workers_session_id_current_state", workers.c.session_id, workers.c.current, workers.c.state)
Index("idx_workers_id", workers.c.id)
Index("idx_workers_name", workers.c.name)
Index("idx_workers_slug", workers.c.slug)
Index("idx_workers_state", workers.c.state)
Index("idx_workers_merge_order", workers.c.merge_order)
Index("idx_workers_tree", workers.c.tree)
Index("idx_workers_request", workers.c.request)

# `record` is an `ecc_state.conversations.Conversation`. The other columns repeat what it is looked up by.
conversations = Table(
    "conversations",
    metadata,
    _key(),
    Column("git_dir", Text),
    Column("live", Boolean, nullable=False),
    Column("started_at", Float, nullable=False),
    _json("record"),
)
_newest_first(conversations, "git_dir", "started_at")
_newest_first(conversations, "live", "started_at")

projects = Table("projects", metadata, _key(), *_text("name", "path", "description", "session", "created_at"))

# `record` is an `ecc_state.missions.Mission`.
missions = Table(
    "missions",
    metadata,
    _key(),
    Column("project_id", Text, ForeignKey("projects.id"), nullable=False),
    Column("number", Integer, nullable=False),
    _json("record"),
)
Index("idx_missions_project_id_number", missions.c.project_id, missions.c.number)

# How many tokens each session's workers were seen to use in each minute since 1970, for the last few days.
token_minutes = Table(
    "token_minutes",
    metadata,
    Column("minute", Integer, primary_key=True),
    _key("session_id"),
    Column("tokens", Integer, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("seq", Integer, primary_key=True),
    *_text("at", "kind"),
    *_text("session_id", "worker_id", nullable=True),
    _json("detail"),
)
Index("idx_events_session_id", events.c.session_id)
Index("idx_events_worker_id", events.c.worker_id)


def row_key(table: Table, row: str) -> str:
    return " || char(31) || ".join(f"{row}.{column.name}" for column in table.primary_key)


TRIGGERS = [
    f"CREATE TRIGGER IF NOT EXISTS {table.name}_note_{action.lower()} AFTER {action} ON {table.name} "
    "WHEN NOT EXISTS (SELECT 1 FROM ecc_imports WHERE stamp IS NULL) "
    f"BEGIN INSERT INTO changed_here VALUES ('{table.name}', {row_key(table, 'NEW')}) ON CONFLICT DO NOTHING; END"
    for table in ECC_TABLES
    for action in ("INSERT", "UPDATE")
] + [
    f"CREATE TRIGGER IF NOT EXISTS events_refuse_{action.lower()} BEFORE {action} ON events "
    "BEGIN SELECT RAISE(ABORT, 'the event log is append-only'); END"
    for action in ("UPDATE", "DELETE")
]
