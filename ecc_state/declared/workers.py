"""Statements about workers."""

from sqlalchemy import bindparam, case, exists, func, insert, literal_column, or_, select, update

from ecc_state.declared.tables import sessions, workers
from ecc_state.records import ACTIVE_STATES, STANDING_TREES

_w = workers.c
_in_order = select(workers).order_by(_w.created_at, _w.position)
_standing = _w.tree.in_(STANDING_TREES)
_of_session = (_w.session_id == bindparam("session")) & (_w.current == 1)
_reopening = (_w.state == "completed") & (_w.inbox != "[]") & (func.json_extract(_w.spec, "$.command").is_(None))
_here = func.json_extract(_w.spec, "$.host").is_(None)
_chosen = (_w.picked == 1) | func.json_extract(_w.spec, "$.try_of").is_(None)
_to_merge = (_w.merge_order > "") & (_w.state == "completed") & _chosen
_to_go_down = _standing & (_w.down_when_done == 1) & (_w.state == "completed") & _w.attention.is_(None) & _chosen
_unfinished = or_(
    _to_merge,
    _to_go_down,
    _standing & (_w.state.in_(ACTIVE_STATES) | _w.pid.is_not(None) | _reopening),
    _w.request > "",
)

INSERT = insert(workers)
UPDATE = (
    update(workers)
    .where(_w.uid == bindparam("uid"))
    .values({column: bindparam(column.name) for column in workers.columns if not column.primary_key})
)
BY_UID = select(workers).where(_w.uid == bindparam("uid"))
BY_ID = select(workers).where(_w.id == bindparam("id")).order_by(literal_column("rowid"))  # clocks get set back
BY_NAME = _in_order.where(or_(_w.name == bindparam("name"), _w.slug == bindparam("name")), _w.current == 1)
OF_SESSION = _in_order.where(_of_session)
STANDING = _in_order.where(_standing)
WAITING = _in_order.where(or_(_w.state == "queued", _to_merge))
TO_MERGE = _in_order.where(_to_merge, _w.git_dir == bindparam("git_dir"))
CROWD = select(
    func.count(case((_here, 1))).label("on_machine"),
    func.count(case((_w.session_id == bindparam("session"), 1))).label("in_session"),
).where(_w.state.in_(("starting", "running")))
WATCHED = _in_order.where(or_(_standing, _to_merge, _w.request > ""))
UNFINISHED = _in_order.where(_unfinished)
TO_EXAMINE = UNFINISHED.where(
    _here, func.json_extract(_w.spec, "$.command").is_(None) | (_w.state == "starting") | (_w.attention == "stuck")
)
ANY_UNFINISHED = select(exists().where(_unfinished))
TORN_DOWN = _in_order.where(_w.tree == "removed")
EVERY = _in_order
PORTS_HELD = select(_w.port).where(or_(_standing, _w.request > ""))
SUPERSEDE_SESSION = update(workers).where(_of_session).values(current=0)
SUPERSEDE_ID = update(workers).where(_w.id == bindparam("worker")).values(current=0)

_active = exists().where(_of_session, _w.state.in_(ACTIVE_STATES))
_incomplete = exists().where(_of_session, _w.state != "completed")
SETTLE_SESSION = (
    update(sessions)
    .where(sessions.c.id == bindparam("session"))
    .values(
        state=case((_active, "active"), (_incomplete, "error"), else_="completed"),
        ended_at=case((_active, None), else_=bindparam("now")),
    )
)
