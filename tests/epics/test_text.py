"""Reading an issue's checklist, dependencies and block."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.epics import block, prose, tasks
from ecc_orch.epics.epic import epic_from
from ecc_orch.epics.policy import Policy
from ecc_orch.github.shapes import Issue
from tests.support.epics import with_block

MARKER = "ecc-coordination"


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        ("Depends on #7, #8 and #9. See #10.", "#7 #8 #9"),
        ("**Blocked by:** Acme/Shop#7 (the API, see #3), other/lib#2", "#7 other/lib#2"),
        ("This epic depends on [the API](https://github.com/acme/shop/issues/7)", "#7"),
        ("## Dependencies\n- #7 as in #3\n- [x] #8\n\n## Notes\n- #9", "#7 #8"),
        ("Came up in #7. Similar to #8, after #9 broke it. Colour #123456.", ""),
        ("It does not depend on #6. No longer blocked by #7. It was blocked by #8. #3 depends on #9.", ""),
        ("> Depends on #6\n\n`depends on #7` ~~Depends on #8~~\n\n```\nDepends on #9\n```\n<!-- depends on #5 -->", ""),
        ("## Tasks\n- [ ] Form, depends on #7", ""),
        ("Intro\nDepends on:\n- #1\n- [ ] #2 the API\n\nSee:\n- #3", "#1 #2"),
        ("**Blocked by**\n#1\n#2\nSee\n#3", "#1 #2"),
        ("No longer blocked by:\n- #1\n\nUpgrade the dependencies:\n- #2", ""),
    ],
)
def test_only_a_stated_dependency_is_one(text, needs):
    assert " ".join(map(str, prose.read(text, "acme/shop").needs)) == needs


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("\ufeff### TASK LIST:\r\n\r\n* [X] a\r\n\r\n1. [ ] b\r\n   - [ ] c\r\n## Notes\r\n- [ ] no", "a b c"),
        ("## Criteria\n- [ ] no\n## Tasks\n- [ ] a\n### Later\n- [ ] no", "a"),
        ("## Tasks\n### Back\n- [ ] a\n### Front\n- [ ] b\n## Notes\n- [ ] no", "a b"),
        ("- [ ] a\n- no\n- [ ]\n\n```\n- [ ] no\n```\n> - [ ] no\n\n<!--\n- [ ] no\n-->", "a"),
        ("- [ ] ~~No~~\n- [ ] ~~No~~ (dropped)\n- [ ] <!-- no -->\n- [ ] a", "a"),
        ("**Tasks:**\n- [ ] a\n\n**Definition of done**\n- [ ] no\n\n### Terms\n- [x] no", "a"),
        ("**Tasks**\n\n**Back**\n- [ ] a\n\n**Front**\n- [ ] b\n## Notes\n- [ ] no", "a b"),
        ("## Tasks\n**Back**\n- [ ] a\n\nOut of scope:\n- [ ] no", "a"),
        ("## Phase 1 tasks\n- [ ] a\n## Out of scope tasks\n- [ ] no\n## Phase 2\n- [ ] b", "a b"),
        ("## Acceptance criteria\n- [ ] no\n\n**Tasks:**\n- [ ] a", "a"),
        ("Depends on:\n- [ ] #1\n\n- [ ] a", "a"),
    ],
)
def test_which_lines_are_tasks(text, titles):
    assert " ".join(item.title for item in prose.read(text, "a/b").items) == titles


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Strip `<!--` from names.\n\nKeep this. <!-- not\nthis -->", "Strip `<!--` from names.\n\nKeep this."),
        ("``a ` <!-- b -->``\n```\n<!-- c -->\n```\n<!-- d\n\ne -->", "``a ` <!-- b -->``\n```\n<!-- c -->\n```"),
        ("`a\n\nb <!-- c --> \\`<!-- d -->`", "`a\n\nb  \\``"),
        ("a\n\n<div><!-- b\n\nc", "a\n\n<div>"),
    ],
)
def test_only_what_github_hides_is_left_out(text, shown):
    assert prose.visible(text) == shown


def test_a_task_keeps_a_comment_that_is_in_code():
    (item,) = prose.read("- [ ] Drop `<!-- a -->` <!-- b\n  c -->\n  Then `<!--` too", "a/b").items
    assert (item.title, item.detail) == ("Drop `<!-- a -->`", "Then `<!--` too")


class NoOtherIssues:
    def pages(self, *_):
        yield []


def tasks_in(body):
    issue = Issue(id=1, number=1, title="Epic", state="open", html_url="", body=body, labels=["epic"])
    return tasks.tasks_of(NoOtherIssues(), epic_from("a/b", issue, Policy()))


@pytest.mark.parametrize(
    ("bracket", "kept", "after"),
    [
        ("(after 30 minutes)", True, ""),
        ("(after 1,000 requests)", True, ""),
        ("(after signup)", True, ""),
        ("(after 1, lunch)", True, "a"),
        ("(After 1-2)", False, "a b"),
        ("(after tasks 2 to 4)", False, "b c"),
        ("(after B and 4, #9)", False, "c b #9"),
    ],
)
def test_a_bracket_is_an_order_or_else_stays_in_the_title(bracket, kept, after):
    task = tasks_in(f"- [ ] A\n- [ ] B\n- [ ] ~~Dropped~~\n- [ ] C\n- [ ] Last {bracket}")[-1]
    assert task.title == (f"Last {bracket}" if kept else "Last")
    assert " ".join(map(str, (*task.after, *task.needs))) == after


def test_keys_do_not_go_by_position():
    sections = [
        "# A\n- [ ] Test",
        "# B\n- [ ] Test",
        "# C\n- [ ] C++",
        "# C\n- [ ] C#",
        "# D\n- [ ] 🚀",
        "# D\n- [ ] 🐛",
    ]
    forwards, backwards = (
        {task.key: task.full_title for task in tasks_in("\n".join(order))} for order in (sections, sections[::-1])
    )
    assert forwards == backwards and len(forwards) == 6


@pytest.mark.parametrize(
    "body",
    [
        f"- [ ] a{' ' * 65_000}b",
        f"- [ ] a (after{' ' * 65_000}b",
        f"\ufeff<!-- {MARKER}:start -->\n" * 2000,
        "#1 x, requires:\n" * 4000,
    ],
    ids=["spaces", "bracket", "markers", "labels"],
)
def test_a_long_body_is_read_quickly(body):
    started = time.process_time()
    tasks_in(body)
    assert time.process_time() - started < 2


@pytest.mark.parametrize("quoted", ["````\n{}\n````", "```\n{}\n```\nMore", "~~~md\n{}\n~~~"])
def test_a_block_in_a_code_fence_is_only_an_example(quoted):
    example = quoted.format(block.written("", MARKER, {"status": "claimed"}))
    assert not block.has_block(example, MARKER)
    written = block.written(example, MARKER, block.fresh())
    assert written.startswith(example) and block.read(written, MARKER) == block.fresh()


@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_a_fence_left_open_above_a_block_does_not_hide_it(fence):
    assert block.has_block(with_block(f"{fence}\nlog"), MARKER)


PIECES = st.sampled_from(
    ["- [ ] ", "  - [ ] ", "- [x] ", "\n", "\r\n", "\r", "## Tasks", "```", "> ", "a", "#1", "\u2028", "\0"]
)
BODIES = st.lists(PIECES | st.text(max_size=3), max_size=25).map("".join)


@given(BODIES)
def test_ticking_changes_one_box_and_nothing_else(body):
    items = prose.read(body, "a/b").items
    for item in (item for item in items if not item.done):
        after = prose.ticked(body, item)
        assert sum(old != new for old, new in zip(body, after, strict=True)) == 1
        assert [one.done for one in prose.read(after, "a/b").items] == [one.done or one is item for one in items]


@given(BODIES, BODIES, st.text() | st.just("```\n<!-- ecc-coordination:end -->"))
def test_a_block_is_read_back_and_the_text_around_it_stays(before, after, title):
    content = block.fresh() | {"tasks": [{"title": title}], "unknown": {"key": [1]}}
    once = block.written(before, MARKER, block.fresh())
    twice = block.written(once + after, MARKER, content)
    assert block.read(twice, MARKER) == content
    assert twice.startswith(before) and twice.endswith(after)


@pytest.mark.timeout(30)
def test_as_many_tasks_as_fit_in_an_issue():
    assert len(tasks_in("- [ ] a\n" * 8000 + "- [ ] last (after 1-8000)")[-1].after) == 8000
