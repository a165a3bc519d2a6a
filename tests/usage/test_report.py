import pytest

from ecc_orch.usage.report import brief_lines, report_lines, token_report
from ecc_orch.usage.tally import SkillUse, Tally
from ecc_state.records import Tokens

BUSY = Tally(
    {"big": Tokens(100, 400, 90_000, 1000, 500), "small": Tokens(8000, 100, 4000)},
    1.234,
    [SkillUse("a", "tidy", "", 1), SkillUse("b", "tidy", "", 2)],
    calls=25,
    subagents=Tokens(8000, 100, 4000),
    subagent_calls=5,
    model="big",
    context=49_000,
    window=200_000,
    turns=2,
)


def fired(tokens, checkpoints=0, **rest):
    report = token_report(Tally({"m": tokens}, 0.0, [], **rest), checkpoints)
    return [each["id"] for each in report.get("recommendations", ())]


def test_only_the_total_and_the_models_include_subagents():
    report = token_report(BUSY, 0)
    own = {"input": 100, "cache_read": 90_000, "cache_write": 1500, "output": 400}
    assert report["tokens"] == {"total": 104_100, **own, "api_calls": 20, "subagent_total": 12_100}
    assert report["models"]["big"] == {"total": 92_000, **own}
    assert report["context"] == {"tokens": 49_000, "window_size": 200_000, "percent": 25}
    assert [each["kind"] for each in report["contributors"]] == ["subagents", "context_pressure", "skills"]
    assert (report["cost_usd"], report["cost"], "limitations" in report) == (1.234, "$1.23", False)


@pytest.mark.parametrize(
    ("name", "enough", "too_little"),
    [
        ("context-replay-hotspot", {"tokens": Tokens(200, cache_read=800)}, {"tokens": Tokens(201, cache_read=800)}),
        ("api-call-amplification", {"calls": 20}, {"calls": 20, "subagent_calls": 1}),
        ("subagent-heavy", {"subagents": Tokens(100)}, {"subagents": Tokens(99)}),
        ("cache-write-pressure", {"tokens": Tokens(10**6, 0, 0, 50_000)}, {"tokens": Tokens(10**6, 0, 0, 49_999)}),
        ("cache-write-pressure", {"tokens": Tokens(45_000, 0, 0, 5000)}, {"tokens": Tokens(45_001, 0, 0, 5000)}),
        ("cache-write-pressure", {"tokens": Tokens(cache_write_hour=5000)}, {"tokens": Tokens(cache_write=4999)}),
        ("output-pressure", {"tokens": Tokens(10**6, 10_000)}, {"tokens": Tokens(10**6, 9999)}),
        ("output-pressure", {"tokens": Tokens(147_000, 3000)}, {"tokens": Tokens(147_001, 3000)}),
        ("output-pressure", {"tokens": Tokens(0, 3000)}, {"tokens": Tokens(0, 2999)}),
        ("high-context-pressure", {"context": 80, "window": 100}, {"context": 79, "window": 100}),
        ("long-session", {"turns": 10}, {"turns": 9}),
        ("long-session", {"checkpoints": 5}, {"checkpoints": 4}),
    ],
)
def test_each_threshold(name, enough, too_little):
    plain = {"tokens": Tokens(1000)}
    assert (fired(**plain | enough), fired(**plain | too_little)) == ([name], [])


@pytest.mark.parametrize(("spent", "cost"), [(None, "unpriced"), (Tally({}, 0.0, []), "$0.00")])
def test_no_usage(spent, cost):
    report = token_report(spent, 0)
    assert (list(report), report["cost"]) == (["recommendations", "limitations", "cost_usd", "cost", "models"], cost)
    assert report_lines(report)[0] == "Tokens: none found"
    assert brief_lines(report)[::2] == ["Tokens: none found", "Signals: no-token-data"]


def test_the_text():
    report = token_report(BUSY, 0)
    assert report_lines(report)[:14] == [
        "Tokens: 104,100 in 20 requests and subagents, $1.23",
        "  input           100",
        "  cache read   90,000",
        "  cache write   1,500",
        "  output          400",
        "  subagents    12,100",
        "Context: 49,000 of 200,000 tokens (25%)",
        "Skills: tidy",
        "",
        "Models",
        "  big    92,000",
        "  small  12,100",
        "",
        "Recommendations",
    ]
    assert brief_lines(report)[1:] == [
        "Next: 97% of the tokens are context read again. Do more in each request.",
        "Signals: context-replay-hotspot, api-call-amplification, subagent-heavy, summarize-before-boundary",
    ]


def test_an_unpriced_model_whose_name_would_drive_the_terminal():
    report = token_report(Tally({"a\x1b[2J\n": Tokens(5)}, None, [], calls=1), 0)
    assert "  a\\x1b[2J\\n  5" in report_lines(report)
    assert brief_lines(report) == ["Tokens: 5 in 1 request, unpriced", "Next: Carry on; nothing stands out."]
