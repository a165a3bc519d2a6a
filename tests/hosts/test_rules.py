"""The rules for a worker on another host, driven by random news."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ecc_orch.hosts.shapes import News
from ecc_orch.rules.lifecycle import after_failure, next_step
from ecc_orch.rules.observation import Observation
from ecc_orch.rules.remote import Heard
from ecc_state.errors import EccError
from ecc_state.records import TRANSITIONS, Spec
from tests.support.records import a_worker

ENDINGS = ("completed", "failed", "stopped", "interrupted")
anything = {
    "host": st.sampled_from([None, "a"]),
    "turn": st.integers(0, 2),
    "snapshot": st.sampled_from([None, "1", "2"]),
}
news = st.builds(News, state=st.sampled_from(("starting", "running", *ENDINGS)), **anything) | st.builds(
    News, state=st.sampled_from(ENDINGS), final=st.just(True), **anything
)
heard = st.builds(Heard, st.none() | news, st.sampled_from([None, "silent"]), st.booleans())


@settings(max_examples=300)
@given(st.lists(st.tuples(heard, st.booleans()), max_size=6))
def test_it_is_sent_once_ends_only_with_its_work_home_and_the_rules_settle(turns):
    worker = replace(a_worker(), spec=Spec(task="t", command="c", host="any"), state="starting", tree="ready")
    done = []
    for told, git_fails in turns:
        for _ in range(20):
            step = next_step(worker, Observation(heard=told if worker.away.sent else Heard()), 100)
            if step and git_fails and step.effect not in (None, "announce"):
                step = after_failure(worker, step, EccError("no"), 100)
            elif step and step.effect in ("dispatch", "bring_home", "collect"):
                done.append(step.effect)
                fetched = replace(worker.away, sent=True, sought=worker.away.announced, trouble=None, troubled_at=None)
                worker = replace(worker, remote=fetched)
            if step is None:
                break
            after = replace(worker, **step.changes)
            assert after.state == worker.state or after.state in TRANSITIONS[worker.state]
            worker = after
        else:
            raise AssertionError("the rules do not settle")
        assert done.count("dispatch") <= 1
        assert worker.active != ("collect" in done)
