"""Settings that git has gained since the oldest version that ecc takes."""

from tests.support.chats import Chat, commit, trailers
from tests.support.repository_formats import use_git_from


def test_a_commit_with_only_comments_is_called_off_whatever_string_marks_them(enabled):
    use_git_from(enabled, (2, 45))
    enabled.git("config", "core.commentString", "//")
    Chat(enabled).turn("a.py")
    enabled.git("add", "-A")
    enabled.git("commit", env={"GIT_EDITOR": "true"}, code=1)
    enabled.git("commit", env={"GIT_EDITOR": "sed -i.old 1s/^/Typed/"})
    assert enabled.git("log", "-1", "--format=%B") == f"Typed\n\nEntire-Checkpoint: {trailers(enabled)[0]}"


def test_attach_runs_no_hook_that_the_config_defines(world):
    use_git_from(world, (2, 54))
    world.git("config", "hook.my.lint.event", "pre-commit")
    world.git("config", "hook.my.lint.command", "echo ran >> ~/hooks")
    chat = Chat(world).turn("a.py")
    commit(world)
    checkpoint = world.json("session", "attach", chat.id, "--force")["checkpoint_id"]
    assert (trailers(world), (world.home / "hooks").read_text()) == ([checkpoint], "ran\n")
