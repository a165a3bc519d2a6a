from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price, data_snapshot
from genai_prices.types import ClauseEquals, ModelInfo, ModelPrice, Provider
from hypothesis import example, given
from hypothesis import strategies as st

from ecc_orch.usage.prices import cost_usd
from ecc_orch.usage.request import Request
from ecc_orch.usage.tally import tally
from ecc_state.records import Tokens
from tests.usage.stores import AT, append, reply

WHEN = datetime.fromisoformat(AT)


@pytest.fixture
def made_up_model():
    match = ClauseEquals("made-up")
    model = ModelInfo("made-up", match, prices=ModelPrice(input_mtok=Decimal(4), cache_write_mtok=Decimal(5)))
    provider = Provider(id="maker", name="Maker", api_pattern="", model_match=match, models=[model])
    data_snapshot.set_custom_snapshot(data_snapshot.DataSnapshot([provider], from_auto_update=False))
    yield "made-up"
    data_snapshot.set_custom_snapshot(None)


def test_a_subagents_one_hour_cache_writes_go_to_the_parent_at_their_own_rate(tmp_path, made_up_model):
    writes = {"cache_creation_input_tokens": 10**6, "cache_creation": {"ephemeral_1h_input_tokens": 10**6}}
    append(tmp_path / "s/subagents/agent-a.jsonl", reply("m1", model=made_up_model, **writes))
    result = tally("claude", append(tmp_path / "s.jsonl"), "s")
    assert (result.tokens, result.cost_usd) == ({"made-up": Tokens(cache_write_hour=10**6)}, 8)


def test_an_unknown_model_makes_the_whole_unpriced_once_it_uses_tokens(tmp_path):
    path = append(tmp_path / "s.jsonl", reply("m1", 1000), reply("m2", model="nobodys-model"))
    assert tally("claude", path, "s").cost_usd == pytest.approx(0.003)
    result = tally("claude", append(path, reply("m3", 1, model="nobodys-model")), "s")
    assert (result.cost_usd, result.tokens["nobodys-model"]) == (None, Tokens(input=1))


def test_tiers_apply_to_each_request(tmp_path):
    short = append(tmp_path / "short.jsonl", reply("m1", 150_000), reply("m2", 150_000))
    long = append(tmp_path / "long.jsonl", reply("m3", 300_000))
    assert [tally("claude", path, "s").cost_usd for path in (short, long)] == pytest.approx([0.9, 1.8])


@given(
    st.sampled_from(["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro"]),
    st.tuples(*[st.integers(0, 150_000)] * 5),
)
@example("claude-sonnet-4-5", (200_000, 1, 0, 0, 0))
@example("claude-sonnet-4-5", (200_000, 1, 1, 0, 0))
def test_a_request_costs_what_the_library_says(model, counts):
    request = Request(model, WHEN.timestamp(), *(counts if model.startswith("claude") else counts[:3]))
    usage = Usage(
        input_tokens=request.prompt,
        output_tokens=request.output,
        cache_read_tokens=request.cache_read,
        cache_write_tokens=request.cache_write + request.cache_write_hour,
        cache_write_1h_tokens=request.cache_write_hour,
    )
    assert cost_usd(request) == pytest.approx(float(calc_price(usage, model, genai_request_timestamp=WHEN).total_price))


def test_prices_that_change_by_date_or_by_the_hour_are_the_librarys():
    usage, checked = Usage(input_tokens=1000, output_tokens=100), 0
    for provider in data_snapshot.get_snapshot().providers:
        for model in provider.models:
            if not (isinstance(model.prices, list) and model.is_match(model.id)):
                continue
            days = {getattr(each.constraint, "start_date", WHEN) for each in model.prices}
            midnights = [datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp() for day in days]
            for at in (midnight + hours * 3600 for midnight in midnights for hours in (-0.01, 0, 0.5, 3, 7, 16.5)):
                when = datetime.fromtimestamp(at, UTC)
                listed = calc_price(usage, model.id, provider_id=provider.id, genai_request_timestamp=when)
                if listed.model_price.input_mtok is not None:
                    cost = cost_usd(Request(model.id, at, 1000, 100, provider=provider.id))
                    assert cost == pytest.approx(float(listed.input_price + listed.output_price)), (model.id, when)
                    checked += 1
    assert checked > 100
