"""Reading the JSON and TOML files that users write, with errors that point at the mistake."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

import msgspec

from ecc_state.errors import EccError

MAX_BYTES = 8 * 2**20
MAX_KEY_PARTS = 100  # tomllib's time and memory grow with the square of their number
_NOTE_KEYS = ("$schema", "description")
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DOTTED_KEY = rf"(?:{_KEY_PART}){{1,{MAX_KEY_PARTS - 1}}}+({_KEY_PART})?"
# What stands where a parser stopped, and what to do about it.
_SLIPS = {
    r"[“”‘’„]": "use straight quotes, not curly ones",
    r"[^\S \t\r\n]|[\u200b\ufeff]": "replace the no-break or invisible space there with a plain one",
    r"```": "take out the Markdown fence",
    r"\r(?!\n)": "save it with LF or CRLF line ends",
    r"\0": "save it as UTF-8",
}
_JSON_SLIPS = {
    r"//|/\*|#": "take out the comment: JSON has none",
    r"'": "use double quotes, not single ones",
}

T = TypeVar("T")


class Spelt(float):
    """A number that remembers how it was written. Where text would do too, `convert` keeps 3.10 from becoming 3.1."""

    def __init__(self, text: str) -> None:
        self.text = text


def read_document(path: Path, what: str, parse_float: Callable[[str], float] = float) -> dict[str, Any]:
    """TOML if the name ends in `.toml`, otherwise JSON."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES // 2**20} MB")
        document = _parse(content.decode("utf-8-sig"), path.suffix.lower(), parse_float)
    except OSError as error:
        raise EccError(f"cannot read the {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise EccError(f"cannot read the {what} {path}: it is not UTF-8 text", "save it as UTF-8") from error
    except RecursionError as error:
        raise EccError(f"cannot read the {what} {path}: it is nested too deeply") from error
    except ValueError as error:
        hint = "; ".join(getattr(error, "__notes__", ["correct it"]))
        hint += "" if path.suffix.lower() in (".json", ".toml") else "; it must be JSON, or TOML named *.toml"
        raise EccError(f"cannot read the {what} {path}: {error}", hint) from error
    if not isinstance(document, dict):
        raise EccError(f"cannot read the {what} {path}: it must hold one object with keys")
    return document


def _parse(text: str, suffix: str, parse_float: Callable[[str], float]) -> object:
    if suffix == ".toml":
        return _parse_toml(text, parse_float)
    if not text.strip():
        raise ValueError("it is empty")
    try:
        return json.loads(text, object_pairs_hook=_without_repeats, parse_float=parse_float)
    except json.JSONDecodeError as error:
        before, rest = text[: error.pos].rstrip(), text[error.pos :]
        if re.match(r",\s*[\]}]", before[-1:] + rest) or re.match(r",\s*[\]}]", rest):
            error.add_note("take out the comma before the closing bracket")
        _note_slip(error, rest, _SLIPS | _JSON_SLIPS)
        raise


def _parse_toml(text: str, parse_float: Callable[[str], float]) -> object:
    import tomllib

    if text.count(".") >= MAX_KEY_PARTS and any(key[1] for key in re.finditer(_DOTTED_KEY, text)):
        raise ValueError(f"a key has more than the limit of {MAX_KEY_PARTS} dotted parts")
    try:
        return tomllib.loads(text, parse_float=parse_float)
    except tomllib.TOMLDecodeError as error:
        if place := re.search(r"line (\d+), column (\d+)\)\Z", str(error)):
            line = text.replace("\r\n", "\n").split("\n")[int(place[1]) - 1]
            _note_slip(error, line[int(place[2]) - 1 :], _SLIPS)
        raise


def _note_slip(error: ValueError, rest: str, slips: dict[str, str]) -> None:
    for pattern, advice in slips.items():
        if re.match(pattern, rest):
            error.add_note(advice)


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    result: dict[str, object] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f'the key "{key}" appears twice in one object')
        result[key] = value
    return result


def convert(document: dict[str, Any], shape: type[T], source: str) -> T:
    """Check a document against a Struct. A null counts as absent."""
    try:
        return msgspec.convert(_tidy(document, shape, source, ""), shape)
    except msgspec.ValidationError as error:
        raise EccError(f"{source} is not valid: {error}".replace("`$.", "`"), "correct that value") from error


def _tidy(value: Any, shape: Any, source: str, place: str) -> Any:
    if isinstance(value, str):
        return _checked_text(value, source, place)
    if isinstance(value, Spelt):
        return value.text if {str, float} <= set(get_args(shape)) else float(value)
    inner = get_args(shape)[-1] if get_origin(shape) in (list, dict) else None
    if isinstance(value, list) and inner:
        return [_tidy(item, inner, source, f"{place}[{index}]") for index, item in enumerate(value)]
    if isinstance(value, dict) and inner:
        return {key: _tidy(item, inner, source, f"{place}.{key}") for key, item in value.items()}
    if not (isinstance(value, dict) and isinstance(shape, type) and issubclass(shape, msgspec.Struct)):
        return value
    fields = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
    for key in value:
        if key not in fields and key not in _NOTE_KEYS:
            where = f" in {place.lstrip('.')}" if place else ""
            raise EccError(f'{source} has an unknown key "{key}"{where}', suggest(key, fields))
    return {
        key: _tidy(item, fields[key], source, f"{place}.{key}")
        for key, item in value.items()
        if key in fields and item is not None
    }


def _checked_text(text: str, source: str, place: str) -> str:
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise EccError(f"{source} is not valid: {place.lstrip('.')} holds a NUL or bytes that are not UTF-8")
    return text


def nearest(word: str, known: Collection[str], cutoff: float = 0.6) -> str | None:
    import difflib

    by_lower_case = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.lower()[:200], by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[found[0]] if found else None


def suggest(word: str, known: Collection[str]) -> str:
    close = nearest(word, known)
    return f'did you mean "{close}"?' if close else f"use one of: {', '.join(known)}"
