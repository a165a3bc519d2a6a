"""What a key says about the string under it: that resuming needs it as it is, or that it is a secret."""

import re
from enum import Enum, auto
from functools import lru_cache

from ecc_orch.redaction import names, shapes


class Kind(Enum):
    TEXT = auto()
    NEEDED = auto()
    DATA = auto()  # needed if its object says that it is encoded
    TELLING = auto()


_NEEDED = re.compile(
    r"(?:^|[_-])(?i:(?:uu)?ids?|model|signature)$|[a-z0-9](?:Ids?|IDs?|Uuids?|UUIDs?|Model|Signature)$"
    r"|(?i:encrypted_?(?:content|index))$"
    r"|^(?:type|role|timestamp|cwd|directory|provider|model_provider|base64|redactedData|\$rewindTo)$"
)
_SINGLE_VALUE = re.compile(r"[\w+/=.:|@\[\]-]*+|/[^\n]*")
# Under any key: PNG, JPEG, GIF, WebP and PDF, and the ciphertext that Codex passes between agents.
_OPAQUE_STARTS = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR", "JVBERi0", "gAAAAA")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]++=*")


@lru_cache(maxsize=4096)
def kind_of(key: str) -> Kind:
    if names.is_telling(key):
        return Kind.TELLING
    if _NEEDED.search(key):
        return Kind.NEEDED
    return Kind.DATA if key == "data" else Kind.TEXT


def is_needed(kind: Kind, value: str, siblings: dict[str, object]) -> bool:
    """A key is not enough, since a tool may put anything under `id` or `signature`."""
    if kind is Kind.NEEDED or (kind is Kind.DATA and _holds_encoded(siblings)):
        return bool(_SINGLE_VALUE.fullmatch(value)) and not _starts_like_a_key(value[:64])
    return kind is not Kind.TELLING and value.startswith(_OPAQUE_STARTS) and bool(_BASE64.fullmatch(value))


def _holds_encoded(fields: dict[str, object]) -> bool:
    kind = fields.get("type")
    return kind in ("base64", "image", "audio", "redacted_thinking") or "mimeType" in fields or "mime_type" in fields


@lru_cache(maxsize=1024)
def _starts_like_a_key(start: str) -> bool:
    return shapes.starts_like_a_key(start.encode("ascii", "replace"))
