"""The commands as one typer application, and how their errors are told."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from ecc_cli.output import print_error
from ecc_state import __version__
from ecc_state.errors import EccError, explain

# Each lives in the module of that name under `commands`, as `command`: a function, or a Typer with subcommands.
COMMANDS = (
    "run",
    "ps",
    "top",
    "wait",
    "attach",
    "logs",
    "diff",
    "send",
    "report",
    "stop",
    "restart",
    "conflicts",
    "compare",
    "pick",
    "merge",
    "down",
    "restore",
    "gc",
    "orch",
    "gate",
    "multi",
    "epic",
    "consult",
    "install",
    "uninstall",
    "events",
    "enable",
    "disable",
    "session",
    "checkpoint",
    "import",
    "agent",
    "sessions",
    "status",
    "work-items",
    "session-inspect",
    "loop-status",
    "orchestrate:tmux",
    "orchestrate:status",
    "control-pane",
    "mcp",
    "host",
    "supervisor",
    "pm2",
    "approve",
    "doctor",
    "demo",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ecc {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run many coding agents at once, each in its own git worktree and tmux pane.

    \b
    Examples:
      ecc demo
      ecc run --agent claude "add a login route" "fix the flaky test"
      ecc ps

    Exit codes: 0 fine, 1 error, 2 needs the operator.
    """


def build_app(names: Iterable[str] = COMMANDS, *, completion: bool = True) -> typer.Typer:
    app = typer.Typer(
        name="ecc",
        callback=_root,
        add_completion=completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in names:
        command = import_module(f"ecc_cli.commands.{name.replace('-', '_').replace(':', '_')}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def run(app: typer.Typer, arguments: list[str]) -> int:
    try:
        if any(word.encode(errors="ignore").decode() != word for word in arguments):
            raise EccError("an argument holds bytes that are not UTF-8")
        code = typer.main.get_command(app).main(arguments, prog_name="ecc", standalone_mode=False)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (EccError, OSError) as error:
        print_error(explain(error))
    except typer.TyperException as error:
        context = getattr(error, "ctx", None)
        print_error(EccError(error.format_message(), f"see `{context.command_path if context else 'ecc'} --help`"))
    except UnicodeEncodeError as error:
        print_error(EccError(f"a name cannot be written in {error.encoding}", "use a UTF-8 locale, or PYTHONUTF8=1"))
    except typer.Abort:
        print_error(EccError("cancelled"))
    else:
        return code if isinstance(code, int) else 0
    return 1
