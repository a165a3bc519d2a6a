"""What a request costs at list price, from the table that genai-prices ships. Nothing is fetched."""

import time
from bisect import bisect_left
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from ecc_orch.usage.ledger import Request

PERIOD_SECONDS = 1800  # prices change by date, and some by the half hour
HOUR_WRITE_FACTOR = 2  # times the input rate, where the table has no rate for one-hour cache writes
_LATEST_TIME = 253402214400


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


def cost_usd(request: Request) -> float | None:
    """None if the model has no known price."""
    at = request.at if request.at and 0 < request.at < _LATEST_TIME else time.time()
    tariff = _tariff(request.model, request.provider, int(at // PERIOD_SECONDS))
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
def _tariff(model: str, provider: str | None, period: int) -> _Tariff | None:
    """Rates rather than the library's own sum, which takes a hundred times as long for each request."""
    from genai_prices import Usage, calc_price  # 30 MB, so not before there is something to price
    from genai_prices.types import TieredPrices

    at = datetime.fromtimestamp(period * PERIOD_SECONDS, UTC)
    listed = None
    for seller in dict.fromkeys((provider, None)):
        with suppress(LookupError):
            listed = calc_price(Usage(), model, provider_id=seller, genai_request_timestamp=at).model_price
            break
    if listed is None or listed.input_mtok is None:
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
