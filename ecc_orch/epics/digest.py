"""A name for some content, long enough that nobody can write other content with the same name."""

import hashlib


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
