import os
import subprocess

import pytest

from tests.support.world import ECC


@pytest.fixture(autouse=True)
def scratch_env(tmp_path):
    """The whole environment of a command. Code called in this process gets the same state folder."""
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
