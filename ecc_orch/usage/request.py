"""One call of a model."""

from msgspec import Struct


class Request(Struct, frozen=True, array_like=True, gc=False):
    """The counts are those of `Tokens`, kept flat because there are many."""

    model: str
    at: float | None
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_hour: int = 0
    provider: str | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_hour

    @property
    def total(self) -> int:
        return self.prompt + self.output
