"""The hardware and software that the figures belong to."""

import os
import platform
import re
import subprocess
from pathlib import Path

import psutil


def describe_machine() -> str:
    memory = psutil.virtual_memory().total / 2**30
    git, tmux, node = _output("git", "--version"), _output("tmux", "-V"), _output("node", "--version")
    return (
        f"{_processor()}, {os.cpu_count()} cores, {memory:.0f} GB, {platform.system()} {platform.machine()}; "
        f"load {os.getloadavg()[0]:.1f} at the start.\n"
        f"Python {platform.python_version()}, {git.replace(' version', '')}, {tmux}, Node {node}."
    )


def _processor() -> str:
    if platform.system() == "Darwin":
        return _output("sysctl", "-n", "machdep.cpu.brand_string")
    named = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return named[1] if named else "Unnamed processor"


def _output(*argv: str) -> str:
    return subprocess.check_output(argv, text=True).strip()
