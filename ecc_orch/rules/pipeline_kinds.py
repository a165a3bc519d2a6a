"""What sets one kind of pipeline apart from another."""

from msgspec import Struct

from ecc_state.pipelines import Stage, Tier


class Kind(Struct, frozen=True):
    guidance: str
    first: Stage = "research"
    prefix: str = "feat"  # of its commit messages
    lowest_tier: Tier = "small"
    test_first: bool = True
    scaffolds: bool = False
    gated: bool = True


ORCH_KINDS = {
    "add-feature": Kind("This adds a feature. Follow the conventions that are there."),
    "build-mvp": Kind(
        "This builds the smallest version that can be used. If the request names a file, that is the specification.",
        lowest_tier="large",
        scaffolds=True,
    ),
    "change-feature": Kind(
        "This changes how a feature behaves. Its existing tests change first, to say what is wanted."
    ),
    "fix-defect": Kind("This fixes a defect. A test reproduces it first, and the fix goes to its cause.", prefix="fix"),
    "refine-code": Kind(
        "This refines the code. Its behaviour stays exactly as it is.",
        prefix="refactor",
        lowest_tier="medium",
        test_first=False,
    ),
    "review": Kind("This only reviews.", first="review", gated=False),
}
MULTI_KINDS = {
    "multi-plan": Kind("", first="split", gated=False),
    "multi-backend": Kind("Keep to the backend: services, APIs, data and jobs.", first="split"),
    "multi-frontend": Kind("Keep to the frontend: pages, components, state and styles.", first="split"),
    "multi-workflow": Kind("Cover the whole stack, and settle the contracts between its parts first.", first="split"),
}
KINDS = ORCH_KINDS | MULTI_KINDS
