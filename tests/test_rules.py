"""The state rules, driven by random worlds."""

import signal

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ecc_orch.rules.endings import after_death
from ecc_orch.rules.lifecycle import after_failure, next_step
from ecc_orch.rules.observation import AgentEvent, Health, Observation, Outcome, RunnerStatus
from ecc_state.errors import EccError
from ecc_state.records import TRANSITIONS, Report
from tests.support.records import a_worker

runners = st.builds(
    RunnerStatus,
    alive=st.booleans(),
    command_pid=st.none() | st.just(7),
    exit_code=st.sampled_from([None, 0, 3]),
    signal=st.sampled_from([None, None, signal.SIGHUP, signal.SIGTERM]),
)
observations = st.builds(
    Observation,
    runner=st.none() | runners,
    report=st.none() | st.builds(Report, st.just("done"), st.booleans()),
    outcome=st.none() | st.builds(Outcome, st.booleans(), st.just("said")),
    health=st.sampled_from([None, Health(), Health("stuck", "why")]),
    events=st.lists(
        st.sampled_from([AgentEvent(activity="working"), AgentEvent(activity="idle", attention="idle")])
    ).map(tuple),
)
turns = st.tuples(observations, st.sampled_from([None, None, "stop", "restart", "down"]), st.booleans())


def settle(worker, seen, effects_fail):
    """Apply steps as the loop does, until the rules ask for nothing more."""
    for _ in range(20):
        step = next_step(worker, seen, 100)
        if step is None:
            return worker
        if step.effect == "open_pane":
            assert seen.runner is None, "an attempt was started twice"
            assert (worker.tree, worker.request) == ("ready", None)
        if step.effect == "tear_down":
            assert not worker.active
        if step.effect and effects_fail:
            step = after_failure(worker, step, EccError("no"), 100)
        elif step.effect == "examine_death":
            step = after_death(worker, seen.runner, pane_gone=True, now=100)
        after = replace(worker, **step.changes, request=None if step.answers else worker.request)
        assert after.state == worker.state or after.state in TRANSITIONS[worker.state]
        fresh = after.attempt != worker.attempt
        seen = Observation() if fresh else replace(seen, events=())
        seen = replace(seen, pane_opened_at=100) if step.event == "pane-opened" else seen
        seen = replace(seen, swept=True) if step.event == "swept" else seen
        worker = after
    raise AssertionError("the rules do not settle")


@settings(max_examples=500)
@given(st.sampled_from([None, "claude"]), st.sampled_from(["interactive", "headless"]), st.lists(turns, max_size=5))
def test_the_rules_settle_by_legal_steps_and_answer_every_request(agent, mode, history):
    worker = settle(a_worker(agent=agent, mode=mode), Observation(), False)
    for seen, request, effects_fail in history:
        if not worker.standing:
            break
        attempt = worker.attempt
        worker = settle(replace(worker, request=request, refusal=None), seen, effects_fail)
        assert worker.request is None
        if request in ("stop", "down") and not worker.refusal:
            assert not worker.active
        if seen.runner and not seen.runner.alive and worker.attempt == attempt and not worker.refusal:
            assert not worker.active, "a dead worker shows as live"
