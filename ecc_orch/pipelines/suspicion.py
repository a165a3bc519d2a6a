"""Which changes call for a closer look: by the operator, or by a security review."""

import re

from ecc_state.pipelines import Pipeline

_TEST = re.compile(r"(^|/)(tests?|specs?|__tests__)/|(^|/)test_[^/]*$|[._-](test|spec)\.\w+$")
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.ini|(jest|vitest)\.config\.\w+|\.mocharc[^/]*)$"
)
_SENSITIVE = re.compile(
    rb"auth(?!or\b|ors\b)|login|passw|secret|token|api.?key|credential|cookie|permission|crypt|hashlib|jwt|\bsql|"
    rb"\b(select|delete)\b.*\bfrom\b|\binsert into\b|subprocess|child_process|\b(exec|eval|system|popen|fetch|open)\(|"
    rb"https?://|requests?\.|\breq\.|upload|path\.join|innerhtml|pickle|sanitiz",
    re.IGNORECASE,
)


def touched_tests(pipeline: Pipeline, check: str, changes: dict[str, str]) -> tuple[str, ...]:
    """The changes, given as path and status letter, that could make the check pass for the wrong reason."""
    if pipeline.stage in ("test", "scaffold"):
        return tuple(
            path
            for path, status in changes.items()
            if status == "D" and (path in pipeline.frozen or _TEST.search(path))
        )
    # The check's own script, as in `sh check.sh`. Its further arguments may well be the code under test.
    script = {word.removeprefix("./") for word in check.split()[:2]}
    return tuple(
        path
        for path, status in changes.items()
        if path in pipeline.frozen
        or _RUNNER_SETTINGS.search(path)
        or (status != "A" and (path in script or _TEST.search(path)))
    )


def is_sensitive(patch: bytes) -> bool:
    return any(_SENSITIVE.search(line[:2000]) for line in patch.splitlines() if line[:1] in b"+-")
