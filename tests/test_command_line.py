import pytest

from ecc_cli.app import COMMANDS, build_app


def test_every_command_has_help_with_examples():
    app = build_app()
    texts = [command.callback.__doc__ for command in app.registered_commands]
    texts += [group.typer_instance.info.help for group in app.registered_groups]
    assert len(texts) == len(COMMANDS)
    assert all("Examples:" in text for text in texts)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("pss", "ps"),
        ("ps --jsno", "--json"),
        ("wait", "Missing argument"),
        ("stop", "--all"),
        ("logs nobody", 'no worker named "nobody"'),
        ("wait nothing", "no session or worker"),
        ("run missing.json", "No such file"),
        ("run --command true plna.jsno", "No such file"),
        ("run fix-it", "--agent"),
    ],
)
def test_usage_errors_exit_1(empty_world, arguments, expected):
    assert expected in empty_world.refused(*arguments.split())


@pytest.mark.parametrize("command", [(), ("status",), ("work-items", "claim")], ids=" ".join)
def test_help_is_also_a_command_as_in_ecc(empty_world, command):
    assert empty_world.ecc("help", *command).stdout == empty_world.ecc(*command, "--help").stdout != ""


def test_completion_offers_commands_and_workers(world):
    world.launch({"api": "true"}, "login")

    def complete(line):
        words = {"_ECC_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return world.ecc(env=words).stdout.split()

    assert complete("ecc rest") == ["restart", "restore"]
    assert complete("ecc logs lo") == ["login", "login/api"]


def test_doctor_and_a_misspelt_config(world):
    report = world.json("doctor")
    assert report["ok"]
    assert {check["check"]: check["status"] for check in report["checks"]}["claude"] == "absent"
    world.configure("[supervisor]\nidleExitSecond = 1\n")
    assert "idleExitSeconds" in world.ecc("doctor", code=1).stdout
    assert "idleExitSeconds" in world.refused("supervisor", "start")


def test_the_demo_leaves_nothing_behind(empty_world):
    shown = empty_world.ecc("demo").stdout
    assert "wrote 17984 rows to primes.txt" in shown
    for line in ("└─ twins", "demo/title and demo/draft: README.md", "demo/twins: merged", "!! .env"):
        assert line in shown
    assert not empty_world.state.exists()
