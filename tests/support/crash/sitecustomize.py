"""Put on PYTHONPATH, this kills the supervisor and the command with -9 just before the supervisor's Nth effect.

An effect is starting a program, committing to the store, or making, renaming or removing a file. `~/crash/at` holds
N and is taken by the first supervisor to see it, so the next one runs undisturbed.
"""

import contextlib
import itertools
import os
import signal
import sqlite3
import sys

EFFECTS = {"subprocess.Popen", "os.rename", "os.remove", "os.rmdir"}


def arm(folder, at):
    counter = itertools.count(1)

    def effect(what):
        if os.path.exists(f"{folder}/command-pid") and next(counter) == at:
            with open(f"{folder}/crashed", "w") as file:
                file.write(f"{what}\n")
            with contextlib.suppress(OSError, ValueError), open(f"{folder}/command-pid") as file:
                os.kill(int(file.read()), signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, arguments):
        draft = event == "os.remove" and str(arguments[0]).endswith(".tmp")  # it has been renamed, so is gone already
        if event in EFFECTS and not draft:
            effect(f"{event} {arguments[:2]}")

    def connect(*arguments, **options):
        database = real_connect(*arguments, **options)
        database.set_trace_callback(lambda sql: sql == "COMMIT" and effect("commit"))
        return database

    real_connect, sqlite3.connect = sqlite3.connect, connect
    sys.addaudithook(audit)


FOLDER = os.path.expanduser("~/crash")
if "ecc_orch.supervisor" in sys.orig_argv and os.path.exists(f"{FOLDER}/at"):
    with open(f"{FOLDER}/at") as plan:
        arm(FOLDER, int(plan.read()))
    os.remove(f"{FOLDER}/at")
