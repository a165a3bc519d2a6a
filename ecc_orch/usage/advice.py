"""Recommendations for spending fewer tokens. The ids, severities, signals and thresholds are Entire's."""

from collections.abc import Iterator
from typing import Any

from ecc_state.text import counted

_RULES = {  # severity, and the signals that it rests on
    "no-token-data": ("low", ["missing_token_usage"]),
    "context-replay-hotspot": ("high", ["cache_read_tokens"]),
    "api-call-amplification": ("medium", ["api_call_count"]),
    "subagent-heavy": ("medium", ["subagent_tokens"]),
    "cache-write-pressure": ("medium", ["cache_write_tokens"]),
    "output-pressure": ("medium", ["output_tokens"]),
    "high-context-pressure": ("medium", ["context_tokens"]),
    "summarize-before-boundary": ("low", ["cache_read_tokens", "api_call_count"]),
    "long-session": ("low", ["turn_count", "checkpoint_count"]),
}


def recommendations(
    tokens: dict[str, int], context: dict[str, int], turns: int, checkpoints: int
) -> list[dict[str, Any]]:
    """`tokens` and `context` are those of the report, or empty."""
    fired = dict(_about_tokens(tokens))
    if context and context["percent"] >= 80:
        fired["high-context-pressure"] = f"The context is {context['percent']}% full. Compact it before the next task."
    if turns >= 10 or checkpoints >= 5:
        length = f"{counted(turns, 'turn')} and {counted(checkpoints, 'checkpoint')}"
        fired["long-session"] = f"The session has {length}. Start a new one for unrelated work."
    return [
        {"id": name, "severity": severity, "message": fired[name], "signals": list(signals)}
        for name, (severity, signals) in _RULES.items()
        if name in fired
    ]


def _about_tokens(tokens: dict[str, int]) -> Iterator[tuple[str, str]]:
    if not tokens:
        yield "no-token-data", "There is nothing to judge by. Ask again once the agent has replied."
        return
    total, delegated, calls = tokens["total"], tokens.get("subagent_total", 0), tokens["api_calls"]
    written, output = tokens["cache_write"], tokens["output"]
    reread = tokens["cache_read"] * 100 // max(1, total - delegated)
    if reread >= 80:
        yield "context-replay-hotspot", f"{reread}% of the tokens are context read again. Do more in each request."
    if calls >= 20:
        yield "api-call-amplification", f"{calls:,} requests each sent the whole context. Group independent tool calls."
    if reread >= 80 and calls >= 20:
        yield "summarize-before-boundary", "Write down what has been learned, then compact or start afresh."
    if (share := delegated * 100 // total) >= 10:
        yield "subagent-heavy", f"Subagents used {share}% of the tokens. Ask each one narrow question."
    if written >= 50_000 or (written >= 5_000 and written * 100 >= total * 10):
        yield "cache-write-pressure", f"{written:,} tokens were added to the cache. Read only the lines that matter."
    if output >= 10_000 or (output >= 3_000 and output * 100 >= total * 2):
        yield "output-pressure", f"The model wrote {output:,} tokens. Answer briefly, and edit rather than rewrite."
