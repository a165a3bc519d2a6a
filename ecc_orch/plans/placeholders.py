"""Filling `{placeholders}` in a shell command so that each value stays plain text.

How a value must be escaped depends on where it stands, so the command is scanned much as a shell would scan it.
"""

import re
import shlex
from collections.abc import Mapping

from ecc_orch.documents import nearest, suggest
from ecc_state.errors import EccError

_TOKEN = re.compile(
    r"""(?P<variable>\$\{\w+\})
      | \{(?P<placeholder>[a-z_]+)\}
      | <<< | <<-?[ \t]*(?P<quote>['"\\]?)(?P<delimiter>[A-Za-z_][\w.-]*)['"]?
      | \$\(\( | \$[({'] | .""",
    re.VERBOSE | re.DOTALL,
)
_HARMLESS = re.compile(r"[\w@%+=:,./-]+")

_SUBSTITUTIONS = {"$(": "command", "$((": "arithmetic", "${": "expansion", "`": "backticks"}
_COMMAND = {**_SUBSTITUTIONS, "(": "command", "'": "single", '"': "double", "$'": "escapes"}
_OPENS: dict[str, dict[str, str]] = {
    "top": _COMMAND,
    "command": _COMMAND,
    "double": _SUBSTITUTIONS,
    "document": _SUBSTITUTIONS,
    "expansion": _SUBSTITUTIONS,
    "arithmetic": {"(": "arithmetic"},
}
_CLOSES = {
    "command": ")",
    "arithmetic": ")",
    "expansion": "}",
    "backticks": "`",
    "single": "'",
    "escapes": "'",
    "double": '"',
    "comment": "\n",
}
_BARE = ("top", "command")
_NO_BACKSLASH_ESCAPES = ("single", "literal document", "comment")


def fill(template: str, values: Mapping[str, str]) -> str:
    return _Filler(template, values).run()


class _Filler:
    def __init__(self, template: str, values: Mapping[str, str]) -> None:
        self.template = template
        self.values = values
        self.position = 0
        self.contexts = ["top"]
        self.documents: list[tuple[str, str]] = []  # here-documents announced or open: (delimiter, context)

    def run(self) -> str:
        pieces = []
        while token := _TOKEN.match(self.template, self.position):
            self.position = token.end()
            pieces.append(self._value(token["placeholder"]) if token["placeholder"] else self._text(token))
        return "".join(pieces)

    def _take(self, length: int) -> str:
        self.position += length
        return self.template[self.position - length : self.position]

    def _text(self, token: re.Match[str]) -> str:
        text, context = token[0], self.contexts[-1]
        if text == "\\" and context not in _NO_BACKSLASH_ESCAPES:
            return text + self._take(1)
        if token["delimiter"] and context in _BARE:
            self.documents.append((token["delimiter"], "literal document" if token["quote"] else "document"))
        elif text in _OPENS.get(context, ()):
            self.contexts += [_OPENS[context][text]] * (2 if text == "$((" else 1)
        elif len(text) > 1 and not token["variable"]:
            self.position = token.start() + 1  # it means nothing here, but what follows its first character may
            return text[0] if text != "<<<" else text[0] + self._take(2)
        elif text == _CLOSES.get(context):
            self.contexts.pop()
        elif text == "#" and context in _BARE and self.template[token.start() - 1 : token.start()] in " \t\n;&|(":
            self.contexts.append("comment")
        return text + self._start_line() if text == "\n" else text

    def _start_line(self) -> str:
        if self.documents and self.contexts[-1] in _BARE:
            self.contexts.append(self.documents[0][1])
        if not self.contexts[-1].endswith("document"):
            return ""
        end = self.template.find("\n", self.position)
        line = self.template[self.position : end if end >= 0 else None]
        if line.lstrip("\t") != self.documents[0][0]:
            return ""
        self.documents.pop(0)
        self.contexts.pop()
        return self._take(len(line))

    def _value(self, placeholder: str) -> str:
        name, context = re.sub(r"_(sh|raw)$", "", placeholder), self.contexts[-1]
        if name not in self.values:
            if context in _BARE or nearest(name, self.values, cutoff=0.8):
                raise EccError(f"unknown placeholder {{{placeholder}}}", suggest(name, self.values))
            return f"{{{placeholder}}}"  # awk's or jq's braces
        value = self.values[name]
        if placeholder.endswith("_raw"):
            return value
        if placeholder.endswith("_sh") and context != "single":
            value = "'" + value.replace("'", "'\\''") + "'"
            if context in _BARE:
                return value
        return value if _HARMLESS.fullmatch(value) else self._escaped(placeholder, value, context)

    def _escaped(self, placeholder: str, value: str, context: str) -> str:
        ends_document = any(line.lstrip("\t") in dict(self.documents) for line in value.split("\n"))
        if {"backticks", "expansion", "arithmetic", "escapes"} & set(self.contexts) or ends_document:
            raise EccError(
                f"{{{placeholder}}} cannot be kept as plain text at that place in the command",
                f'set a variable first, as in x={{{placeholder}}}, and use "$x" there',
            )
        match context:
            case "single":
                return value.replace("'", "'\\''")
            case "double":
                return re.sub(r'([\\$`"])', r"\\\1", value)
            case "document":
                return re.sub(r"([\\$`])", r"\\\1", value)
            case "literal document":
                return value
            case "comment":
                return value.replace("\n", " ")
        return shlex.quote(value)
