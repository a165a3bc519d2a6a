"""Keeping users' text as text wherever it is shown."""

import re
from collections.abc import Sequence

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {code: ascii(chr(code))[1:-1] for code in _CONTROLS}


def one_line(text: object) -> str:
    """Spell out line breaks and control codes, so that text can neither forge a line nor drive the terminal."""
    return str(text).translate(_VISIBLE)


def markdown_text(text: object) -> str:
    """One line that Markdown shows just as it is."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
    return re.sub(r"&(?=#?\w+;)", "&amp;", escaped).replace("<", "&lt;").replace(">", "&gt;")


def unmentioning(text: object) -> str:
    """The same for GitHub, where `@name` would also notify somebody."""
    return re.sub(r"(?<!\w)@(?=\w)", "@\u200b", markdown_text(text))


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
