"""`timer.py REPORT COMMAND...` runs the command, and writes its seconds and its peak memory in bytes to the report.

It is a program of its own because the kernel starts a process's peak at the size of its parent.
"""

import os
import sys
import time

if __name__ == "__main__":
    report, *argv = sys.argv[1:]
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(argv[0], argv, os.environ), 0)
    with open(report, "w") as file:
        print(time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024), file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
