"""What a request costs at list price, from the table that genai-prices ships. Nothing is fetched."""

import os
import time
from bisect import bisect_left, bisect_right
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from typing import TYPE_CHECKING, NamedTuple

from ecc_orch.transcripts import bookmarks
from ecc_orch.usage.request import Request

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

PERIOD_SECONDS = 1800  # prices change by date, and some by the half hour
HOUR_WRITE_FACTOR = 2  # times the input rate, where the table has no rate for one-hour cache writes
DAY_SECONDS = 86_400


class _Rates(NamedTuple):
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_hour: float


class _Tariff(NamedTuple):
    thresholds: list[int]  # a prompt longer than the nth pays the rates after the nth, on all of its tokens
    rates: list[_Rates]


class _Listing(NamedTuple):
    """All that the table says of a model, so that it need not be loaded again."""

    window: int | None
    changes: list[float]  # the times at which new prices began
    eras: list[list[_Tariff | None]]  # around those times: the tariff of each equal part of a day


@cache
def edition() -> str:
    """Changes when the table does. Asking for the package's version would take longer than a whole tally."""
    package = PathFinder.find_spec("genai_prices")
    with suppress(OSError):
        if package and package.origin:
            status = os.stat(package.origin)
            return f"{package.origin} {status.st_ctime_ns}"
    return ""


def context_window(request: Request) -> int | None:
    """None also if the request did not fit: some models have a larger window on demand."""
    window = _listing(request.model, request.provider).window
    return window if window and request.prompt <= window else None


def cost_usd(request: Request) -> float | None:
    """None if the model has no known price."""
    at = request.at if request.at and request.at > 0 else time.time()
    listing = _listing(request.model, request.provider)
    day = listing.eras[bisect_right(listing.changes, at)]
    tariff = day[int(at % DAY_SECONDS * len(day) / DAY_SECONDS)]
    if tariff is None:
        return None
    rates = tariff.rates[bisect_left(tariff.thresholds, request.prompt)]
    return (
        request.input * rates.input
        + request.output * rates.output
        + request.cache_read * rates.cache_read
        + request.cache_write * rates.cache_write
        + request.cache_write_hour * rates.cache_write_hour
    ) / 1e6


@lru_cache(maxsize=4096)
def _listing(model: str, provider: str | None) -> _Listing:
    key = f"prices-1:{provider!r}:{model!r}"
    if (listing := bookmarks.recall(key, _Listing, edition())) is None:
        listing = _look_up(model, provider)
        bookmarks.keep(key, listing, edition())
    return listing


def _look_up(model: str, provider: str | None) -> _Listing:
    from genai_prices import Usage, calc_price  # 30 MB and a fifth of a second
    from genai_prices.types import StartDateConstraint

    for seller in dict.fromkeys((provider, None)):
        with suppress(LookupError):
            found = calc_price(Usage(), model, provider_id=seller).model
            break
    else:
        return _Listing(None, [], [[None]])
    rules = [each.constraint for each in found.prices if each.constraint] if isinstance(found.prices, list) else []
    dates = [rule.start_date for rule in rules if isinstance(rule, StartDateConstraint)]
    changes = sorted({datetime(date.year, date.month, date.day, tzinfo=UTC).timestamp() for date in dates})
    times_of_day = range(0, DAY_SECONDS, PERIOD_SECONDS if len(dates) < len(rules) else DAY_SECONDS)
    eras = [
        [_tariff(found.get_prices(datetime.fromtimestamp(start + offset, UTC))) for offset in times_of_day]
        for start in (0, *changes)
    ]
    return _Listing(found.context_window, changes, eras)


def _tariff(listed: "ModelPrice") -> _Tariff | None:
    """Rates rather than the library's own sum, which takes a hundred times as long for each request."""
    from genai_prices.types import TieredPrices

    if listed.input_mtok is None:
        return None
    keys = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok")
    prices = [getattr(listed, key) for key in keys]
    thresholds = sorted({tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers})

    def rates(past: int) -> _Rates:
        def rate(index: int, otherwise: float) -> float:
            price = prices[index]
            if isinstance(price, TieredPrices):
                price = next((tier.price for tier in reversed(price.tiers) if tier.start <= past), price.base)
            return otherwise if price is None else float(price)

        plain = rate(0, 0)
        return _Rates(plain, rate(1, 0), rate(2, plain), rate(3, plain), rate(4, plain * HOUR_WRITE_FACTOR))

    return _Tariff(thresholds, [rates(past) for past in (-1, *thresholds)])
