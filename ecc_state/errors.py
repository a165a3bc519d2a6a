"""The one kind of error that users are meant to see."""

import errno


class EccError(Exception):
    """Names the action, the object and the obstacle. The hint gives the safe fix."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        # It may name a path that is not UTF-8, and must still be storable and printable.
        self.message = message.encode(errors="backslashreplace").decode()
        self.hint = hint and hint.encode(errors="backslashreplace").decode()

    @property
    def with_hint(self) -> str:
        """For a place that has room for only one line."""
        return f"{self.message}; {self.hint}" if self.hint else self.message

    def about(self, action: str) -> "EccError":
        """The same error, saying what it prevented."""
        return EccError(f"{action}: {self.message}", self.hint)


class CouldNotLook(EccError):
    """The world did not answer. That is neither "there" nor "gone", so nothing is concluded from it."""


def explain(error: EccError | OSError) -> EccError:
    """Put an operating system error into the same form as our own."""
    if isinstance(error, EccError):
        return error
    where = f": {error.filename}" if error.filename else ""
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    return EccError(f"{error.strerror or error}{where}", "free some disk space and try again" if full else None)
