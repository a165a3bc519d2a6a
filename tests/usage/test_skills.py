"""Each real CLI takes up a skill that exists and one that does not."""

import pytest

from ecc_orch.usage.tally import SkillUse, tally
from ecc_state.clock import epoch
from ecc_state.foreign import read_rows
from tests.support import claude, codex, gemini, opencode
from tests.support.world import NODE_MODULES
from tests.usage.stores import AT, append, reply, summed

SKILL = "---\nname: tidy\ndescription: Tidy the code.\n---\nRemove what is unused.\n"
AGENTS = {  # its set-up, its headless command, its folder of skills, its transcript
    "claude": (claude, "claude --allowedTools Skill -p --", ".claude/skills", ".claude/projects/*/*.jsonl"),
    "codex": (codex, "codex exec -s danger-full-access", ".codex/skills", ".codex/sessions/**/*.jsonl"),
    "gemini": (gemini, "gemini -m gemini-2.5-pro --yolo -p", ".gemini/skills", ".gemini/tmp/*/chats/*.jsonl"),
    "opencode": (opencode, "opencode run", ".config/opencode/skills", ".local/share/opencode/opencode.db"),
}


def invoke(agent, name, skills):
    return {
        "claude": {"tool": ("Skill", {"skill": name})},
        "codex": {"shell": f"cat {skills}/{name}/SKILL.md"},
        "gemini": {"tool": ("activate_skill", {"name": name})},
        "opencode": {"tool": ("skill", {"name": name})},
    }[agent]


def run(world, model, agent, prompt):
    support, command, skills, pattern = AGENTS[agent]
    support.set_up(world, model)
    world.install("rg", next(NODE_MODULES.glob("@openai/**/rg")))  # OpenCode's skill tool would download it
    world.write(world.home / skills / "tidy/SKILL.md", SKILL)
    world.run(*command.split(), prompt, cwd=world.repo)
    [transcript] = world.home.glob(pattern)
    session = read_rows(transcript, "SELECT id FROM session")[0]["id"] if agent == "opencode" else "any"
    return tally(agent, transcript, session)


@pytest.mark.parametrize("agent", AGENTS)
def test_skills_and_tokens_of_a_real_run(world, model, agent):
    skills = world.home / AGENTS[agent][2]
    marker = model.script(invoke(agent, "absent", skills), invoke(agent, "tidy", skills))
    result = run(world, model, agent, marker)
    failed, used = result.skills
    assert (used.skill, used.succeeded, used.error) == ("tidy", True, None)
    assert (failed.skill, failed.succeeded) == ("absent", False)
    assert marker in used.task
    assert failed.error
    assert failed.id != used.id
    assert used.duration_ms is not None
    assert summed(result).total == sum(sum(request["usage"].values()) for request in model.asked(marker))


def test_a_skill_named_in_a_codex_prompt(world, model):
    [use] = run(world, model, "codex", "Use $tidy here").skills
    assert (use.skill, use.task, use.succeeded) == ("tidy", "Use $tidy here", True)


def test_a_skill_has_no_outcome_until_its_result_arrives(tmp_path):
    call = {"type": "tool_use", "id": "t1", "name": "Skill", "input": {"skill": "tidy", "args": "src"}}
    path = append(tmp_path / "s.jsonl", reply("m1", 1, content=[call]))
    started = ("claude:t1", "tidy", "src", epoch(AT))
    assert tally("claude", path, "s").skills == [SkillUse(*started)]
    result = {"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "Launching"}]}
    append(path, {"type": "user", "timestamp": AT.replace("00.000", "01.500"), "message": result})
    assert tally("claude", path, "s").skills == [SkillUse(*started, True, None, 1500)]


def test_real_claude_forks_leave_their_history_to_those_that_paid_for_it(world, model):
    parent = run(world, model, "claude", model.script(invoke("claude", "tidy", None)))
    paths = list(world.home.glob(AGENTS["claude"][3]))
    for _ in range(2):  # a fork, and a fork of that
        world.run("claude", "-p", "--resume", paths[-1].stem, "--fork-session", "--", model.script({"text": "Forked."}))
        paths += set(world.home.glob(AGENTS["claude"][3])) - set(paths)
    tallies = [tally("claude", path, path.stem) for path in paths]
    assert tallies[0] == parent
    assert [(each.calls, each.turns, len(each.skills)) for each in tallies] == [(2, 1, 1), (1, 1, 0), (1, 1, 0)]
    served = sum(sum(each["usage"].values()) for each in model.requests if not each["side"])
    assert sum(summed(each).total for each in tallies) == served
