"""Secrets known by what they are called: in an assignment, under a key, or in the environment."""

import os
import re
from collections.abc import Iterator

from ecc_orch.redaction.entropy import is_random
from ecc_orch.system.environment import SHORTEST, is_secret_variable

# Narrower than SECRET_NAME, which would take every `key` and `author` in source code. Only a name's end counts.
_PASSWORD = re.compile(r"(?i:pass(?:word|wd|phrase)|[_.-](?:pass|pwd))$")
_CREDENTIAL = re.compile(
    r"(?:(?i:secret(?:_?id|_key_base)?|token|credentials?|authorization|cookie|_auth"
    r"|(?:api|access|secret|private|signing|encryption|master|account|license)[_-]?key)|[A-Z]_KEY)$"
)
_VARIANT = re.compile(r"(?i:_?\d{1,2}|_(?:prod|production|staging|dev|test|local|old|new))$")
_ENDINGS = ("pass", "pwd", "secret", "token", "credential", "auth", "cookie", "key")
_NAME_ENDS = [
    re.compile(rf"""{ending}[a-z0-9_]{{0,16}}+(?=(?:\\*["']\]?)?[ \t]*[:=]| )""".encode()) for ending in _ENDINGS
]
_NAME = re.compile(rb"[\w.-]*")
_VALUE = re.compile(
    rb"""(?:\\*["']\]?)?(?P<sign>(?:: ?(?:str|string))?[ \t]*(?::=|=>|=(?!=))[ \t]*|[ \t]*:(?!:)[ \t]*| )"""
    rb"""(?:(?P<quote>\\{0,7}["'])(?P<quoted>.{0,4096}?)(?<!\\)(?P=quote)"""
    rb"""|["']?(?:(?:Bearer|Basic|[Tt]oken) )?(?P<bare>[^\s"'`]{1,4096}))"""
)
_PLACEHOLDER = re.compile(
    r"\$[A-Za-z_][A-Z_0-9]*|\$[a-z_]+|\$\d|\$[({].*|\{\{.*|\{[\w.]*\}|<.*>|%\w+%|%(?:\(\w+\))?s|[*.]+"
    r"|(?:\w+ )?REDACTED|(?i:true|false|null|none|nil|undefined|required|optional)"
    r"|(?i:(?:secret)?(?:str|bytes)|string|bool|boolean)",
    re.DOTALL,
)
_PATH = re.compile(r"(?:~|\.\.?|/[\w.@-]+)(?:/[\w.@:, -]*)+")
_CODE = re.compile(r"[(\[{]|[!&*]*[A-Za-z_][\w.?:]*[(\[<]|[A-Za-z_]\w*(?:\??\.[A-Za-z_]\w*)+!?$")
_WORD = re.compile(r"[A-Za-z_]+")


def is_telling(name: str) -> bool:
    name = _VARIANT.sub("", name)
    return bool(_PASSWORD.search(name) or _CREDENTIAL.search(name))


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_secret(name: str, value: str) -> bool:
    """`name` is a telling one. A password can be anything, but a `token` is often a parser's."""
    if len(value) < 3 or is_placeholder(value) or _is_path(value):
        return False
    name = _VARIANT.sub("", name)
    if _PASSWORD.search(name):
        return True
    if name.lower().endswith(("authorization", "cookie")):
        return len(value) >= 16 and not re.search(r"[$<{]", value)
    if len(value) < SHORTEST or (" " in value and not name.isupper() and "secret" not in name.lower()):
        return False
    if name.upper().endswith("_KEY") and not re.search(r"API|ACCESS|SECRET|PRIVATE", name.upper()):
        return any(map(str.isdigit, value))  # CACHE_KEY = "recent-orders"
    return name.isupper() or name.lower() != "token" or any(map(str.isdigit, value))


def in_environment() -> set[str]:
    return {value.strip() for name, value in os.environ.copy().items() if is_secret_variable(name, value)}


def find(view: bytes) -> Iterator[tuple[int, int]]:
    lower = view.lower()
    for pattern in _NAME_ENDS:
        done = 0
        while ending := pattern.search(lower, done):
            done = ending.end()
            backwards = _NAME.match(view[max(ending.end() - 64, 0) : ending.end()][::-1])
            name = backwards[0][::-1].decode() if backwards else ""
            if is_telling(name) and (found := _VALUE.match(view, ending.end())) and (span := _assigned(name, found)):
                done = span[1]
                yield span


def _assigned(name: str, found: re.Match[bytes]) -> tuple[int, int] | None:
    sign, is_option = found["sign"], name.startswith("--")
    if sign == b" " and not is_option:
        return None
    if found["quote"]:
        return found.span("quoted") if is_secret(name, found["quoted"].decode()) else None
    value = found["bare"].decode().rstrip("\\")
    if sign == b"=" and (name.isupper() or is_option):  # a shell's, so anything but a variable is a literal
        value = value.rstrip(";")
    else:
        value = value.split("&")[0] if sign == b"=" else value
        value = value.rstrip(",;:)]}")
        if not _is_literal(name, value, found.string, found.start("bare") + len(value)):
            return None
    return (found.start("bare"), found.start("bare") + len(value)) if is_secret(name, value) else None


def _is_literal(name: str, value: str, view: bytes, end: int) -> bool:
    """Unquoted, it could be source code or prose. A plain word is taken only as a password that ends its line."""
    if _CODE.match(value) or value.startswith("--"):
        return False
    if not _WORD.fullmatch(value):
        return True
    ends_line = view[end : end + 2].lstrip(b" ")[:1] in b"\r\n"
    return ends_line and bool(_PASSWORD.search(name)) and "pass" not in value.lower()


def _is_path(value: str) -> bool:
    return bool(_PATH.fullmatch(value)) and not is_random(value.encode())
