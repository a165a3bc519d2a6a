"""Reading an issue's checklist, dependencies and block."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ecc_orch.epics import block, prose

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
    ],
)
def test_which_lines_are_tasks(text, titles):
    assert " ".join(item.title for item in prose.read(text, "a/b").items) == titles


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
