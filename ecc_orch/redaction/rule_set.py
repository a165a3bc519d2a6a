"""Kingfisher's bundled rules, run in this process.

Only its `Scanner` is used, which is offline; testing a secret takes its `Validator`. With no `DetectionPolicy` it obeys
no comment in the text, and it reads no configuration.
"""

import re
import threading
from typing import TYPE_CHECKING

from ecc_state.errors import EccError
from ecc_state.home import private_dir

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# The second half of a credential is a hidden finding. Most of those are hosts and account ids, but not these.
_SECRET_HALF = re.compile(r"-(?:secret|secret-access-key|passphrase|security-token)(?:\.\d+)?$")
# These take whatever stands in a password's place, as in `postgres://postgres:postgres1@localhost`.
_BY_PLACE = re.compile(
    r"\.(?:generic-|mongodb-connection-string|curl-auth-|hashicorp-tf-password|nuget-config-password)"
)

_loading = threading.Lock()
_scanner: "Scanner | None" = None


def find(view: bytes, *, keys_only: bool = False) -> list[tuple[int, int]]:
    """`view` must be ASCII with no NUL: the scanner would take anything else for UTF-16, and miss what is in it."""
    try:
        findings = _loaded().scan(view)
    except (ImportError, OSError, RuntimeError, ValueError) as error:
        hint = "reinstall ecc, which brings kingfisher-secret-scanner" if isinstance(error, ImportError) else None
        raise EccError(f"cannot redact secrets: the scanner did not run: {error}", hint) from error
    findings = [found for found in findings if not (keys_only and _BY_PLACE.search(found.rule_id))]
    places = (found.location for found in findings if found.visible or _SECRET_HALF.search(found.rule_id))
    return [(place["start_offset"], place["end_offset"]) for place in places]


def _loaded() -> "Scanner":
    global _scanner
    with _loading:
        if _scanner is None:
            from kingfisher_sdk import Rules, Scanner

            # Compiling takes seconds. The folder is named here so that no variable can point at other compiled rules.
            _scanner = Scanner(Rules(confidence="low", cache_dir=private_dir("redaction-rules")))
        return _scanner
