import os
import subprocess
import sys
from pathlib import Path

import pytest

ECC = Path(sys.executable).parent / "ecc"


@pytest.fixture(autouse=True)
def scratch_env(tmp_path, monkeypatch):
    """The whole environment of a command. Code called in this process gets the same state folder."""
    monkeypatch.setenv("ECC_HOME", str(tmp_path / "state"))
    (tmp_path / "user").mkdir()
    return {"HOME": str(tmp_path / "user"), "ECC_HOME": str(tmp_path / "state"), "PATH": os.environ["PATH"]}


@pytest.fixture
def transcript(tmp_path):
    path = tmp_path / "user/.claude/projects/-shop/s1.jsonl"
    path.parent.mkdir(parents=True)
    return path


@pytest.fixture
def loop_status(scratch_env, tmp_path):
    def run(*arguments, program=(ECC,), **options):
        command = [*program, "loop-status", *map(str, arguments)]
        return subprocess.run(command, env=scratch_env, cwd=tmp_path, capture_output=True, text=True, **options)

    return run
