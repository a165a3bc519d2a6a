"""An epic, as it was read from GitHub."""

from msgspec import Struct

from ecc_orch.epics import block, prose
from ecc_orch.epics.block import Block, State
from ecc_orch.epics.policy import Policy
from ecc_orch.epics.prose import Prose
from ecc_orch.github.shapes import Issue
from ecc_state.errors import EccError

_TEAM = ("OWNER", "MEMBER", "COLLABORATOR")


class Epic(Struct, frozen=True):
    repo: str
    issue: Issue
    block: Block  # made from its text, if it has none yet
    has_block: bool
    text: str  # its body without the block
    prose: Prose

    @property
    def number(self) -> int:
        return self.issue.number

    @property
    def body(self) -> str:
        return self.issue.body or ""

    @property
    def state(self) -> State:
        return block.state_of(self.block)

    def at_stage(self, stage: str) -> Block:
        """The block's keys that put it at that stage of the project."""
        return {"project": {"fields": {}} | self.state.project | {"state": stage}}

    def label_changes(self, policy: Policy) -> tuple[list[str], list[str]]:
        """Those to add, and those to remove."""
        state, present = self.state, self.issue.label_names
        wanted = policy.wanted_labels(state.status, state.validation, state.review)
        missing = [label for label in wanted if label.lower() not in map(str.lower, present)]
        return missing, [one for one in present if policy.governs(one) and one.lower() not in map(str.lower, wanted)]


def is_epic(issue: Issue, policy: Policy) -> bool:
    """Anybody can open an issue with a block in it."""
    labelled = str(policy.label("epic")).lower() in map(str.lower, issue.label_names)
    by_team = issue.author_association in _TEAM
    return not issue.pull_request and (
        labelled or (by_team and block.has_block(issue.body or "", policy.section_marker))
    )


def epic_from(repo: str, issue: Issue, policy: Policy) -> Epic:
    if not is_epic(issue, policy):
        what = "a pull request" if issue.pull_request else "not an epic"
        hint = None if issue.pull_request else f'give it the label "{policy.label("epic")}" on GitHub'
        raise EccError(f"#{issue.number} is {what}, so ecc does not edit it", hint)
    body = issue.body or ""
    try:
        found, written = block.read(body, policy.section_marker), prose.read(body, repo)
    except EccError as error:
        raise error.about(f"epic #{issue.number}") from error
    derived = {
        "tasks": [{"title": item.title, "done": item.done} for item in written.items],
        "dependencies": sorted(one.number for one in written.needs if not one.repo and one.number != issue.number),
    }
    text = block.human_text(body, policy.section_marker)
    return Epic(repo, issue, found or block.fresh() | derived, found is not None, text, written)
