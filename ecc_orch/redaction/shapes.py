"""Secrets known by their shape, however repetitive. The rule set drops those as placeholders."""

import re
from collections.abc import Iterator

from ecc_orch.redaction.names import is_placeholder

# One pattern each, starting with a literal: an alternation of them all is several times slower.
_PREFIXED = [
    re.compile(pattern)
    for pattern in (
        rb"gh[pousr]_[A-Za-z0-9]{20,}",
        rb"github_pat_\w{20,}",
        rb"glpat-[\w-]{20,}",
        rb"sk-(?<![A-Za-z0-9]sk-)(?:(?:ant-[a-z]+\d\d|proj|svcacct|admin|or-v1)-[\w-]{8,}|ant-[\w-]{20,}|[^\W_]{32,})",
        rb"sk_(?<![A-Za-z0-9]sk_)(?:live|test)_[A-Za-z0-9]{16,}",
        rb"rk_(?<![A-Za-z0-9]rk_)(?:live|test)_[A-Za-z0-9]{16,}",
        rb"A(?:[KS]IA(?<![A-Z0-9]{5})[A-Z0-9]{16,}|Iza[\w-]{35,}|GE-SECRET-KEY-1[A-Z0-9]{20,})",
        rb"xox[abeprs]-[A-Za-z0-9-]{16,}",
        rb"npm_[A-Za-z0-9]{36,}",
        rb"hf_(?<!\whf_)[A-Za-z0-9]{30,}",
        rb"pypi-AgE[\w-]{20,}",
    )
]
_ANY_PREFIXED = re.compile(b"|".join(pattern.pattern for pattern in _PREFIXED))  # quicker at one known place
_URL_PASSWORD = re.compile(rb"""://[^\s/:"'<>]{0,256}:(?!\d+[?#,;])([^\s/"<>]{1,512})@[\w\[$<{]""")
_IN_XML = re.compile(rb"<(?i:password|passwd|secret|token|api-?_?key)>([^<>\s]{3,512})</")
_IN_NETRC = re.compile(rb"login[ \t]+\S{1,256}\s+password[ \t]+([^\s\"']{3,512})")

_KEY_BEGINS = re.compile(rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_ENDS = re.compile(rb"-----END [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
# Of a key that is cut short. The gaps allow for line numbers, quotes and the headers of an encrypted key.
_KEY_LINES = re.compile(rb"(?:(?:Proc-Type:.{0,16}+|DEK-Info:.{0,60}+|[^A-Za-z]){0,40}?[A-Za-z0-9+/=]{16,}+)++")
_LONGEST_KEY = 32_000


def starts_like_a_key(value: bytes) -> bool:
    return bool(_ANY_PREFIXED.match(value))


def find(view: bytes) -> Iterator[tuple[int, int]]:
    yield from find_keys(view)
    for pattern in (_URL_PASSWORD, _IN_XML, _IN_NETRC):
        yield from (found.span(1) for found in pattern.finditer(view) if not is_placeholder(found[1].decode()))


def find_keys(view: bytes) -> Iterator[tuple[int, int]]:
    for pattern in _PREFIXED:
        yield from (found.span() for found in pattern.finditer(view))
    yield from _private_keys(view)


def _private_keys(view: bytes) -> Iterator[tuple[int, int]]:
    for begins in _KEY_BEGINS.finditer(view):
        following = _KEY_BEGINS.search(view, begins.end(), begins.end() + _LONGEST_KEY)
        limit = following.start() if following else begins.end() + _LONGEST_KEY
        if rest := _KEY_ENDS.search(view, begins.end(), limit) or _KEY_LINES.match(view, begins.end(), limit):
            yield begins.start(), rest.end()
