"""`ecc install` and `ecc uninstall`, and the installed commands in the real agents."""

import json
import re
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from ecc_orch.install import changes
from ecc_orch.install.slash_commands import SLASH_COMMANDS
from ecc_orch.install.targets import TARGETS
from tests.support import claude, codex, opencode
from tests.support.stores import ECC_STORE
from tests.support.world import PEER

WORDS = 'add a user\'s "login" $(touch ran) `touch ran`; touch ran'


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def actions(plan):
    return {Path(step["destinationPath"]).name: step["action"] for step in plan["operations"]}


def health(world):
    return world.json("status")["installHealth"]


@pytest.mark.parametrize(
    ("target", "support", "ask"),
    [
        ("claude", claude, lambda words: ["claude", "-p", f"/orch-add-feature {words}"]),
        ("claude-project", claude, lambda words: ["claude", "-p", f"/orch-add-feature {words}"]),
        ("codex", codex, lambda words: ["codex", "exec", f"$orch-add-feature {words}"]),
        ("opencode", opencode, lambda words: ["opencode", "run", "--command", "orch-add-feature", *words.split()]),
    ],
)
def test_the_real_agent_gives_the_command_and_the_words_to_the_model(world, model, target, support, ask):
    support.set_up(world, model)
    world.ecc("install", "--profile", "developer", "--target", target)
    marker = model.script({"text": "Understood."})
    world.run(*ask(f"{WORDS} {marker}"))
    told = "\n".join(model.asked(marker)[0]["prompts"])
    assert f"ecc orch add-feature --agent {target.removesuffix('-project')} -- 'WORDS'" in told
    assert "ecc gate approve ID" in told
    assert WORDS in told
    assert "ecc orch fix-defect" not in told
    assert not (world.repo / "ran").exists()


@pytest.mark.parametrize("command", SLASH_COMMANDS, ids=lambda command: command.name)
def test_ecc_has_each_call(empty_world, command):
    """With no words and no repository nothing starts, but the command line itself is understood."""
    errors = empty_world.refused(*shlex.split(command.call("claude"))[1:], "--", "")
    assert not re.search("No such (command|option)|no pipeline named|extra argument|Missing", errors)


@pytest.mark.parametrize("target", TARGETS)
def test_dry_run_install_again_and_uninstall(world, target):
    before = files(world.root)
    planned = world.json("install", "--modules", "orchestration", "--target", target, "--dry-run")["plan"]
    assert files(world.root) == before
    assert world.json("install", "--target", target)["result"] == planned
    assert set(actions(world.json("install", "--target", target)["result"]).values()) == {"unchanged"}
    written = {Path(step["destinationPath"]) for step in planned["operations"]}
    world.ecc("uninstall", "--dry-run")
    assert set(files(Path(planned["targetRoot"]))) == written
    assert health(world)["status"] == "healthy"
    world.ecc("uninstall")
    assert not list(Path(planned["targetRoot"]).glob("*/*"))
    assert health(world)["status"] == "missing"
    assert "nothing" in world.ecc("uninstall").stdout


def test_status_follows_the_files_and_a_users_edit_is_kept(world):
    world.ecc("install")
    edited, deleted, resaved = (
        world.home / f".claude/commands/{name}.md" for name in ("multi-plan", "pm2", "orch-review")
    )
    resaved.write_bytes(b"\xef\xbb\xbf" + resaved.read_bytes().replace(b"\n", b"\r\n"))
    world.ecc("status", "--exit-code")
    edited.write_text("mine")
    deleted.unlink()
    world.ecc("status", "--exit-code", code=2)
    assert health(world)["installations"][0]["problems"] == [
        {"path": str(edited), "problem": "changed"},
        {"path": str(deleted), "problem": "missing"},
    ]
    assert f"{edited} alone: it has changed" in world.ecc("install").stderr
    assert deleted.exists()
    assert str(edited) in world.ecc("uninstall").stderr
    assert files(world.home / ".claude") == {edited: b"mine"}


def test_links_and_other_peoples_skills_are_left_alone(world):
    skills = world.home / ".codex/skills"
    theirs = world.write(skills / "pm2/SKILL.md", "theirs")
    link = skills / "multi-plan/SKILL.md"
    link.parent.mkdir()
    link.symlink_to(world.root / "nowhere")
    assert len(world.json("install", "--target", "codex")["result"]["warnings"]) == 2
    assert list(theirs.parent.iterdir()) == [theirs]
    world.ecc("uninstall")
    assert link.is_symlink()
    assert files(skills) == {theirs: b"theirs"}


def test_the_node_eccs_files_and_records_are_left_alone(world):
    world.run("node", PEER / "ecc.js", "install", "--profile", "developer")
    root = world.home / ".claude"
    shutil.copy(ECC_STORE, root / "ecc/state.db")
    with closing(sqlite3.connect(root / "ecc/state.db")) as database, database:
        row = ("claude-home", str(root), "developer", "[]", "[]", "2026-01-01T00:00:00.000Z", "2.0.0")
        database.execute("INSERT OR REPLACE INTO install_state VALUES (?, ?, ?, ?, ?, ?, ?)", row)
    before, imported = files(root), health(world)
    result = world.json("install", "--profile", "developer")["result"]
    not_eccs = [command.name for command in SLASH_COMMANDS if command.name.startswith(("epic-", "orch-review"))]
    assert actions(result) == {f"{name}.md": "create" for name in not_eccs}
    assert sum("ecc did not write it" in warning for warning in result["warnings"]) == 11
    assert health(world)["healthyCount"] == imported["healthyCount"] + 1
    world.ecc("uninstall")
    assert (files(root), health(world)) == (before, imported)


def test_an_upgrade_updates_and_retires_its_own_files(monkeypatch):
    target = TARGETS["claude"]
    first, second = SLASH_COMMANDS[:2]
    monkeypatch.setattr(changes, "SLASH_COMMANDS", [first._replace(description="Old"), second._replace(name="old")])
    changes.install(target, None, dry_run=False)
    monkeypatch.setattr(changes, "SLASH_COMMANDS", [first])
    assert actions(changes.install(target, None, dry_run=False)) == {f"{first.name}.md": "update", "old.md": "remove"}
    (content,) = files(target.root).values()
    assert first.description in content.decode()


def test_what_was_written_before_a_failure_can_be_uninstalled(world):
    obstacle = world.write(world.home / ".codex/skills/multi-plan", "a file")
    assert str(obstacle) in world.refused("install", "--target", "codex")
    assert len(files(obstacle.parent)) > 1
    world.ecc("uninstall")
    assert list(obstacle.parent.iterdir()) == [obstacle]


def test_uninstall_spares_other_projects_and_forgets_deleted_ones(world):
    kept, deleted = (world.make_repo(world.root / name) for name in ("kept", "deleted"))
    for project in (kept, deleted, world.repo):
        world.ecc("install", "--target", "claude-project", cwd=project)
    shutil.rmtree(deleted)
    world.ecc("uninstall")
    assert [(row["targetRoot"], row["status"]) for row in health(world)["installations"]] == [
        (str(kept / ".claude"), "healthy")
    ]


@pytest.mark.parametrize(
    ("target", "variable"),
    [("claude", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("opencode", "XDG_CONFIG_HOME")],
)
def test_a_moved_config_folder_is_followed(world, target, variable):
    done = world.ecc("install", "--target", target, "--json", env={variable: str(world.root / "moved")})
    assert len(files(world.root / "moved")) == len(json.loads(done.stdout)["result"]["operations"]) > 0


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("install --target codx", '"codex"'),
        ("uninstall --target zed", "opencode"),
        ("install --profile minimal", '"minimal"'),
        ("install --modules orchestration,database", '"database"'),
    ],
)
def test_bad_input_writes_nothing(empty_world, arguments, expected):
    assert expected in empty_world.refused(*arguments.split())
    assert not (empty_world.home / ".claude").exists()
