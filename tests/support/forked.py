"""`ecc` as a process of its own, forked with its libraries loaded and with no pauses, for tests that run it often."""

import multiprocessing
import os
import sys
import types

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["ecc_cli.app", "ecc_cli.commands.epic", "ecc_orch.epics.completion", __name__])


def _run(arguments, folder, env, log):
    from ecc_cli.main import main
    from ecc_orch.github import client

    client.time = types.SimpleNamespace(time=client.time.time, sleep=lambda _: None)
    os.environ.clear()
    os.environ.update(env)
    os.chdir(folder)
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    sys.argv = ["ecc", *map(str, arguments)]
    main()


def forked_ecc(world, *arguments, env=None):
    """Not started yet."""
    return _context.Process(target=_run, args=(arguments, world.repo, world.env | (env or {}), world.root / "ecc.log"))
