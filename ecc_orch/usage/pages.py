"""Requests packed into pages that carry their own sums, so that adding up a long conversation unpacks nothing."""

import operator
import zlib
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from hashlib import blake2b

from msgspec import Struct, msgpack

from ecc_orch.usage.prices import cost_usd
from ecc_orch.usage.request import Request
from ecc_state.records import Tokens

PAGE_REQUESTS = 512

Requests = dict[int, Request]  # by mark


def mark(key: str) -> int:
    """Stands for an id in eight bytes."""
    return int.from_bytes(blake2b(key.encode(errors="replace"), digest_size=8).digest())


class Page(Struct, frozen=True, array_like=True, gc=False):
    packed_marks: bytes
    packed_requests: bytes
    tokens: dict[str, Tokens]  # by model
    cost_usd: float | None
    latest: Request

    @classmethod
    def of(cls, requests: Requests) -> "Page":
        listed = list(requests.values())
        by_model = defaultdict(list)
        for request in listed:
            by_model[request.model].append(request)
        return cls(
            array("Q", requests).tobytes(),
            zlib.compress(msgpack.encode(listed), 1),
            {model: token_sum(each) for model, each in by_model.items()},
            cost_sum(map(cost_usd, listed)),
            latest_of(listed),
        )

    @property
    def marks(self) -> Sequence[int]:
        return memoryview(self.packed_marks).cast("Q")

    def unpack(self) -> Requests:
        listed = msgpack.decode(zlib.decompress(self.packed_requests), type=list[Request])
        return dict(zip(self.marks, listed, strict=True))


def token_sum(counts: Sequence[Request | Tokens]) -> Tokens:
    return Tokens(*(sum(map(operator.attrgetter(kind), counts)) for kind in Tokens.__struct_fields__))


def cost_sum(costs: Iterable[float | None]) -> float | None:
    """None if any is unknown."""
    total = 0.0
    for cost in costs:
        if cost is None:
            return None
        total += cost
    return total


def latest_of(requests: Sequence[Request]) -> Request:
    return max(reversed(requests), key=lambda request: request.at or 0)


def keep_larger(requests: Requests, key: int, reading: Request) -> None:
    """A reply is logged again as it grows, so the largest reading is the true one."""
    known = requests.get(key)
    if reading.total > (known.total if known else 0):
        requests[key] = reading


def corrected(pages: list[Page], readings: Requests) -> tuple[list[Page], Requests]:
    """The pages with further readings of their requests taken in, and the readings that are of none of them."""
    result, new = list(pages), dict(readings)
    for index, page in enumerate(pages):
        if new and (shared := new.keys() & page.marks):
            before = page.unpack()
            after = dict(before)
            for key in shared:
                keep_larger(after, key, new.pop(key))
            result[index] = page if after == before else Page.of(after)
    return result, new


def extended(pages: list[Page], readings: Requests) -> list[Page]:
    result, new = corrected(pages, readings)
    if new and result and len(result[-1].marks) < PAGE_REQUESTS:
        new = result.pop().unpack() | new
    entries = list(new.items())
    return result + [Page.of(dict(entries[at : at + PAGE_REQUESTS])) for at in range(0, len(entries), PAGE_REQUESTS)]


def without(pages: list[Page], marks: Set[int]) -> list[Page]:
    kept = []
    for page in pages:
        if marks.isdisjoint(page.marks):
            kept.append(page)
        elif not all(map(marks.__contains__, page.marks)):
            kept.append(Page.of({key: request for key, request in page.unpack().items() if key not in marks}))
    return kept


def up_to(pages: list[Page], time: float) -> list[Page]:
    """A request that has no time is kept."""
    kept = []
    for page in pages:
        if (page.latest.at or 0) <= time:
            kept.append(page)
        elif early := {key: request for key, request in page.unpack().items() if (request.at or 0) <= time}:
            kept.append(Page.of(early))
    return kept
