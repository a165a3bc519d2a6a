"""The `ecc` command."""

import gc
import sys

from ecc_state.statuses import SESSION_SUBCOMMANDS

_LAUNCHING = ("run", "orch")
_ONLY_LOOKING = {"-h", "--help", "--dry-run"}


def main() -> None:
    gc.disable()  # what imports make lives as long as the process, so searching it for garbage is wasted time
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    arguments = _respelt(sys.argv[1:])
    if arguments[0] in _LAUNCHING and arguments[1:] and _ONLY_LOOKING.isdisjoint(arguments):
        from ecc_orch.supervisor.reaching import start_early

        start_early()
    from ecc_cli.app import COMMANDS, build_app, run

    # Loading only the command that was asked for keeps start-up short.
    app = build_app(arguments[:1], completion=False) if arguments[0] in COMMANDS else build_app()
    gc.freeze()
    gc.enable()
    code = run(app, arguments)
    gc.freeze()  # spares the interpreter its last collections
    sys.exit(code)


def _respelt(arguments: list[str]) -> list[str]:
    """ECC's other ways of saying things."""
    match arguments:
        case []:
            return ["--help"]
        case ["help", *command]:
            return _respelt([*command, "--help"])
        case ["sessions", subcommand, *rest] if subcommand in SESSION_SUBCOMMANDS:
            return ["session", subcommand, *rest]
    return arguments
