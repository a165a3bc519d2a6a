"""`ecc doctor`."""

import msgspec
import typer

from ecc_cli.output import JsonFlag, print_json, print_lines, table


def command(as_json: JsonFlag = False) -> None:
    """Check git, tmux, the config, the store and the agents. Exits 1 if workers could not run.

    \b
    Examples:
      ecc doctor
    """
    from ecc_orch.doctor import examine

    findings = examine()
    healthy = all(finding.status != "problem" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": msgspec.to_builtins(findings)})
    else:
        print_lines(table([(f.status, f.check, f.detail + (f" (fix: {f.hint})" if f.hint else "")) for f in findings]))
    raise typer.Exit(0 if healthy else 1)
