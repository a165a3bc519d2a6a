"""Checking the fields of a work item, as a command or an MCP tool was given them."""

import json

from ecc_state.errors import EccError

_MAX_METADATA_DEPTH = 100


def refuse_blanks(values: dict[str, str | None]) -> None:
    for name, value in values.items():
        if value is not None and not value.strip():
            raise EccError(f"the {name.replace('_', ' ')} is empty")


def checked_json(text: str) -> str:
    import msgspec

    try:
        level = [msgspec.json.decode(text)]
    except (msgspec.DecodeError, RecursionError) as error:
        raise EccError(f"--metadata-json is not valid JSON: {error}") from error
    compact = level[0]
    for _ in range(_MAX_METADATA_DEPTH):
        nested = (
            value.values() if isinstance(value, dict) else value for value in level if isinstance(value, dict | list)
        )
        level = [child for children in nested for child in children]
    if level:
        raise EccError(f"--metadata-json is nested more than {_MAX_METADATA_DEPTH} levels deep")
    return json.dumps(compact, ensure_ascii=False, separators=(",", ":"))
