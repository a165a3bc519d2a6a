"""What `session tokens` shows: a tally in the shape of Entire's report, and that report as text."""

from typing import TYPE_CHECKING, Any

from ecc_orch.usage.advice import recommendations
from ecc_state.text import counted, listed, one_line

if TYPE_CHECKING:
    from ecc_orch.usage.tally import Tally
    from ecc_state.records import Tokens

Report = dict[str, Any]

_KINDS = {"input": "input", "cache_read": "cache read", "cache_write": "cache write", "output": "output"}
_MOST_URGENT_FIRST = ("high", "medium", "low")


def token_report(spent: "Tally | None", checkpoints: int) -> Report:
    """As in Entire, only `total` and `subagent_total` in `tokens` include subagents. `models` and the cost do too."""
    models = {model: _counts(tokens) for model, tokens in spent.tokens.items()} if spent else {}
    tokens = _tokens(spent, models) if spent and models else {}
    context = _context(spent.context, spent.window) if spent else {}
    cost = spent.cost_usd if spent else None
    optional = {
        "tokens": tokens,
        "context": context,
        "contributors": _contributors(tokens, context, [use.skill for use in spent.skills] if spent else []),
        "recommendations": recommendations(tokens, context, spent.turns if spent else 0, checkpoints),
        "limitations": _limitations(tokens, context, cost),
    }
    return {key: value for key, value in optional.items() if value} | {
        "cost_usd": cost,
        "cost": "unpriced" if cost is None else f"${cost:.2f}",
        "models": models,
    }


def _counts(tokens: "Tokens") -> dict[str, int]:
    return {
        "total": tokens.total,
        "input": tokens.input,
        "cache_read": tokens.cache_read,
        "cache_write": tokens.cache_write + tokens.cache_write_hour,
        "output": tokens.output,
    }


def _tokens(spent: "Tally", models: dict[str, dict[str, int]]) -> dict[str, int]:
    delegated = _counts(spent.subagents)
    return {
        "total": sum(counts["total"] for counts in models.values()),
        **{kind: sum(counts[kind] for counts in models.values()) - delegated[kind] for kind in _KINDS},
        "api_calls": spent.calls - spent.subagent_calls,
        **({"subagent_total": delegated["total"]} if delegated["total"] else {}),
    }


def _context(size: int | None, window: int | None) -> dict[str, int]:
    if not (size and window):
        return {}
    return {"tokens": size, "window_size": window, "percent": min(100, (size * 100 + window // 2) // window)}


def _contributors(tokens: dict[str, int], context: dict[str, int], skills: list[str]) -> list[Report]:
    def contributor(kind: str, label: str, signal: str, **size: int) -> Report:
        return {"kind": kind, "label": label, **size, "confidence": "reported", "signals": [signal]}

    found = []
    if "subagent_total" in tokens:
        found.append(contributor("subagents", "Subagents", "subagent_tokens", tokens=tokens["subagent_total"]))
    if context:
        found.append(contributor("context_pressure", "Context pressure", "context_tokens", percent=context["percent"]))
    if skills:
        found.append(contributor("skills", f"Skills: {listed(list(dict.fromkeys(skills)))}", "skill_events"))
    return found


def _limitations(tokens: dict[str, int], context: dict[str, int], cost: float | None) -> list[str]:
    if not tokens:
        return ["No token counts were found for this session."]
    found = []
    if cost is None:
        found.append("A model that was used has no known price, so there is no cost.")
    if not context:
        found.append("How full the context window is could not be told.")
    return found


def report_lines(report: Report) -> list[str]:
    tokens = report.get("tokens")
    lines = [_usage_line(report)]
    if tokens:
        rows = {label: tokens[kind] for kind, label in _KINDS.items()}
        rows |= {"subagents": tokens["subagent_total"]} if "subagent_total" in tokens else {}
        lines += _figures(rows)
    if context := report.get("context"):
        lines.append(f"Context: {context['tokens']:,} of {context['window_size']:,} tokens ({context['percent']}%)")
    lines += [each["label"] for each in report.get("contributors", ()) if each["kind"] == "skills"]
    advice = [f"  {each['severity']}: {each['message']}" for each in report.get("recommendations", ())]
    sections = {
        "Models": _figures({model: counts["total"] for model, counts in report["models"].items()}),
        "Recommendations": advice,
        "Limitations": [f"  {each}" for each in report.get("limitations", ())],
    }
    for title, body in sections.items():
        lines += ["", title, *body] if body else []
    return list(map(one_line, lines))


def brief_lines(report: Report) -> list[str]:
    advice = report.get("recommendations")
    if not advice:
        return [_usage_line(report), "Next: Carry on; nothing stands out."]
    first = min(advice, key=lambda each: _MOST_URGENT_FIRST.index(each["severity"]))
    return [_usage_line(report), f"Next: {first['message']}", f"Signals: {', '.join(each['id'] for each in advice)}"]


def _usage_line(report: Report) -> str:
    if not (tokens := report.get("tokens")):
        return "Tokens: none found"
    calls = counted(tokens["api_calls"], "request") + (" and subagents" if "subagent_total" in tokens else "")
    return f"Tokens: {tokens['total']:,} in {calls}, {report['cost']}"


def _figures(rows: dict[str, int]) -> list[str]:
    label_width = max(map(len, rows), default=0)
    width = len(f"{max(rows.values(), default=0):,}")
    return [f"  {label:<{label_width}}  {figure:>{width},}" for label, figure in rows.items()]
