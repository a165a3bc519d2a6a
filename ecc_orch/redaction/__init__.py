"""Taking secrets out of text and transcripts before they enter git or the store. See docs/redaction.md.

Each function may be called from any thread, and raises EccError rather than return anything unscanned.
"""

from collections.abc import Sequence

__all__ = ["redact", "redact_all", "redact_lightly", "redact_records"]


def redact(text: str) -> str:
    return redact_all([text])[0]


def redact_all(texts: Sequence[str], values: Sequence[str] = ()) -> list[str]:
    """One scan for many texts. One that is a JSON object or array stays valid JSON. `values` are known secrets."""
    from ecc_orch.redaction import documents  # compiling its patterns is not worth it to a command that only reads

    return documents.redact_texts(texts, values)


def redact_lightly(text: str) -> str:
    """Without the rule set, which would add half a second to a launch and 40 MB to the supervisor."""
    from ecc_orch.redaction import documents

    return documents.redact_texts([text], with_rule_set=False)[0]


def redact_records(records: Sequence[bytes], values: Sequence[str] = ()) -> list[bytes]:
    """Each is one JSON value on one line, and stays so. One with no secret comes back byte for byte."""
    from ecc_orch.redaction import documents

    return documents.redact_records(records, values)
