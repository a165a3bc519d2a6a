"""The real ccusage on the same transcripts. Where it differs, the truth is known from how they were made."""

import json

import pytest

from ecc_orch.usage.tally import tally
from tests.support.world import npm_program
from tests.transcripts.generate import jsonl
from tests.usage.families import copied, write_project
from tests.usage.stores import SAMPLES, export, opencode_database, reply, summed

_THEIR_KINDS = {
    "input": "inputTokens",
    "output": "outputTokens",
    "cache_read": "cacheReadTokens",
    "cache_write": "cacheCreationTokens",
}
_PLACES = {
    "claude": ".claude/projects/-shop/s.jsonl",
    "codex": ".codex/sessions/2027/01/01/rollout-s.jsonl",
    "gemini": ".gemini/tmp/shop/chats/session-s.jsonl",
}


def ccusage(world, agent):
    return json.loads(world.run(npm_program("ccusage"), agent, "session", "--json", "--offline").stdout)


def kinds(result):
    tokens = summed(result)
    written = tokens.cache_write + tokens.cache_write_hour
    return {"input": tokens.input, "output": tokens.output, "cache_read": tokens.cache_read, "cache_write": written}


def generated(world, seed, **options):
    folder = world.home / ".claude/projects/-shop"
    truth = write_project(folder, seed, **options)
    ours = {session: tally("claude", folder / f"{session}.jsonl", session) for session in truth}
    assert {session: kinds(result) for session, result in ours.items()} == truth
    return ours


@pytest.mark.parametrize("seed", range(8))
def test_repeats_forks_and_subagents_give_the_same_tokens_and_cost(empty_world, seed):
    ours = generated(empty_world, seed)
    theirs = {each["sessionId"]: each for each in ccusage(empty_world, "claude")["sessions"]}
    assert theirs.keys() == ours.keys()
    for session, result in ours.items():
        assert kinds(result) == {kind: theirs[session][key] for kind, key in _THEIR_KINDS.items()}
        assert result.cost_usd == pytest.approx(theirs[session]["totalCost"])


def test_without_request_ids_ccusage_counts_a_forks_history_again(empty_world):
    ours = generated(empty_world, 0, request_ids=False)
    assert sum(summed(result).total for result in ours.values()) == 1_010_481
    assert ccusage(empty_world, "claude")["totals"]["totalTokens"] == 1_300_453


@pytest.mark.parametrize(
    ("name", "served", "theirs"),
    [
        ("claude/finished.jsonl", 3519, 3369),  # cache writes that are not split by lifetime
        ("codex/finished.jsonl", 3645, 3645),
        ("codex/resumed.jsonl", 2290, 1146),  # killed before it wrote its running total
        ("gemini/finished.jsonl", 3483, 3483),
        ("gemini/resumed.jsonl", 2332, 2332),
        ("opencode/finished", 3645, 3645),
    ],
)
def test_transcripts_of_the_real_agents(empty_world, name, served, theirs):
    agent, _, sample = name.partition("/")
    if agent == "opencode":
        folder = empty_world.home / ".local/share/opencode"
        folder.mkdir(parents=True)
        ours = tally(agent, opencode_database(folder, export(sample)), export(sample)["info"]["id"])
    else:
        ours = tally(agent, empty_world.write(empty_world.home / _PLACES[agent], (SAMPLES / name).read_bytes()), "s")
    assert (summed(ours).total, ccusage(empty_world, agent)["totals"]["totalTokens"]) == (served, theirs)


def test_ccusage_gives_shared_history_to_a_fork_whose_name_sorts_first(empty_world):
    def said(session, tokens):
        return reply(session, tokens) | {"sessionId": session, "requestId": session}

    files = {"s": [said("s", 700)]}
    files |= {fork: [*copied(files["s"], fork, "marked"), said(fork, 60)] for fork in "ab"}
    folder = empty_world.home / ".claude/projects/-shop"
    paths = [empty_world.write(folder / f"{name}.jsonl", jsonl(*lines)) for name, lines in files.items()]
    assert [summed(tally("claude", path, path.stem)).total for path in paths] == [700, 60, 60]
    theirs = {each["sessionId"]: each["totalTokens"] for each in ccusage(empty_world, "claude")["sessions"]}
    assert theirs == {"a": 760, "b": 60}


def test_ccusage_drops_a_codex_subagent_that_finished_within_a_second(empty_world):
    paths = []
    for name in ("subagent", "subagent_child"):
        content = (SAMPLES / f"codex/{name}.jsonl").read_text()
        thread = json.loads(content.partition("\n")[0])["payload"]["id"]
        paths.append(empty_world.write(empty_world.home / _PLACES["codex"].replace("-s.", f"-{thread}."), content))
    ours = summed(tally("codex", paths[0], "any")).total
    assert (ours, ccusage(empty_world, "codex")["totals"]["totalTokens"]) == (5619, 3372)
