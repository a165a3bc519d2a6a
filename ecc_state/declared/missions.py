"""Statements about projects, their missions, and the workers that carry those out."""

from sqlalchemy import bindparam, func, insert, or_, select, tuple_

from ecc_state.declared.tables import missions, projects, workers

_m, _w = missions.c, workers.c
_mission_id = func.json_extract(_w.spec, "$.mission.id")
_on_missions = select(_w.uid).where(_mission_id.is_not(None))

INSERT_PROJECT = insert(projects)
PROJECTS = select(projects).order_by(projects.c.created_at.desc(), projects.c.id)
PROJECT = select(projects).where(projects.c.id == bindparam("id"))

# It may be there already: each order to launch a mission brings the mission along.
INSERT = insert(missions).prefix_with("OR IGNORE")
BY_ID = select(_m.record).where(_m.id == bindparam("id"))
OF_PROJECT = select(_m.record).where(_m.project_id == bindparam("project")).order_by(_m.number)

WORKERS = _on_missions.where(_w.session_id == bindparam("session")).order_by(_w.created_at, _w.position)
WORKERS_OF_ONE = WORKERS.where(_mission_id == bindparam("id"))
AT_WORK = select(func.count()).where(_w.state.in_(("starting", "running")), _mission_id.is_not(None))
_rank = tuple_(-func.json_extract(_w.spec, "$.mission.priority"), _w.created_at, _w.position)
AHEAD = select(func.count()).where(
    _w.state == "queued",
    or_(_w.held.is_(None), _w.held == "machine"),
    _w.due_at.is_(None),
    _rank < tuple_(-bindparam("priority"), bindparam("created_at"), bindparam("position")),
)
