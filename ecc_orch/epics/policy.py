"""A repository's own names for the block and the labels, from ECC's `config/github-native-coordination.json`."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ecc_orch.conversations.place import place_of
from ecc_orch.documents import read_document
from ecc_state.errors import EccError

_PREFIX = "coordination:"
_USUAL_LABELS = {
    "epic": "epic",
    **{
        name: _PREFIX + name
        for name in ("synced", "available", "claimed", "ready", "blocked", "validated", "published")
    },
    "reviewRequested": f"{_PREFIX}review-requested",
    "reviewApproved": f"{_PREFIX}review-approved",
    "reviewChangesRequested": f"{_PREFIX}review-changes-requested",
}


class _Review(Struct, frozen=True):
    required: bool = True


class Policy(Struct, frozen=True, rename="camel"):
    """ECC has further keys, which mean nothing here."""

    section_marker: Annotated[str, Meta(pattern=r"^[\w.:-]+$")] = "ecc-coordination"
    labels: dict[str, Annotated[str, Meta(pattern=r"\S")]] = {}
    review: _Review = _Review()

    def label(self, key: str) -> str | None:
        return self.labels.get(key) or _USUAL_LABELS.get(key)

    def wanted_labels(self, status: str, validation: str, review: str) -> list[str]:
        keys = ["epic", "synced", "" if status == "validated" else status, "validated" * (validation == "passed")]
        keys.append("review" + review.title().replace("-", ""))
        return list(dict.fromkeys(filter(None, map(self.label, keys))))

    def governs(self, label: str) -> bool:
        return label.lower().startswith(_PREFIX) or label.lower() in map(str.lower, self.labels.values())


def load_policy(given: Path | None, folder: Path = Path()) -> Policy:
    place = place_of(str(folder))
    path = given or Path(place.worktree if place else folder, "config/github-native-coordination.json")
    if not (given or path.is_file()):
        return Policy()
    try:
        return msgspec.convert(read_document(path, "epic settings"), Policy)
    except msgspec.ValidationError as error:
        raise EccError(f"{path} is not valid: {error}", "correct that value") from error
