"""Reading what ecc has left on the GitHub stand-in."""

import json
import re

CART = """We need a cart. It came up in #1.

## Tasks
- [ ] Add the model
- [ ] Add the form (after 1)
- [x] Agree on the design
"""


def block(hub, number):
    return json.loads(re.search(r"```json\n(.*)\n```", hub.issues[number]["body"], re.DOTALL)[1])


def with_block(text, **keys):
    """As ECC writes it."""
    content = json.dumps({"schemaVersion": "ecc.github.coordination.v1", "kind": "epic", **keys}, indent=2)
    return f"{text}\n\n<!-- ecc-coordination:start -->\n```json\n{content}\n```\n<!-- ecc-coordination:end -->"


def audit(hub, number):
    return [comment.partition("\n")[0].removeprefix("ECC coordination ") for comment in hub.issues[number]["comments"]]


def counts(world):
    """Those of `ecc status` that are not 0."""
    section = world.json("status")["githubCoordination"]
    return {key.removesuffix("Count"): count for key, count in section.items() if key.endswith("Count") and count}
