"""A machine made from nothing: its own HOME, state folder, tmux server and repository. Benchmarks use it too."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

PROJECT = Path(__file__).resolve().parents[2]
NODE_MODULES = PROJECT / ".cache/node/node_modules"
ECC = Path(sys.executable).parent / "ecc"
PEER = NODE_MODULES / "ecc-universal/scripts"
PATIENCE_SECONDS = 60


def until(condition, what="the condition", seconds=PATIENCE_SECONDS):
    """Wait for `condition()` to be truthy, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return result


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def npm_program(name):
    path = NODE_MODULES / ".bin" / name
    assert path.exists(), f"{name} is not installed: run scripts/test, which sets it up"
    return path


class World:
    def __init__(self):
        # Under /tmp, because the path of tmux's socket must be short.
        self.root = Path(tempfile.mkdtemp(prefix="ecc-", dir="/tmp")).resolve()
        self.home, self.state, self.bin = self.root / "home", self.root / "state", self.root / "bin"
        self.repo = self.root / "code" / "shop"
        self.socket = self.root / "tmux"
        for folder in (self.home, self.bin, self.root / "tmp"):
            folder.mkdir()
        for name in ("git", "tmux", "node"):
            self.install(name, shutil.which(name))
        self.install("ecc", ECC)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n[gc]\nauto = 0\n")
        self.env = {
            "PATH": f"{self.bin}:/usr/bin:/bin",
            "HOME": str(self.home),
            "TMPDIR": str(self.root / "tmp"),
            "LANG": "C.UTF-8",
            "SHELL": "/bin/sh",
            "TERM": "xterm-256color",
            "GIT_CONFIG_NOSYSTEM": "1",
            "ECC_HOME": str(self.state),
            "ECC_TMUX_SOCKET": str(self.socket),
            "TMUX_TMPDIR": str(self.root),
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        until(lambda: not self._kill_own_processes(), "this world's processes to end")
        subprocess.run(["chmod", "-R", "u+rwX", self.root], check=False)
        shutil.rmtree(self.root)

    def own_processes(self):
        """Those that were started with this world's environment."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    def _kill_own_processes(self):
        found = self.own_processes()
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        return found

    def install(self, name, target):
        (self.bin / name).unlink(missing_ok=True)
        (self.bin / name).symlink_to(target)

    def script(self, name, body):
        """Put a shell script on the PATH."""
        (self.bin / name).unlink(missing_ok=True)
        return self.write(self.bin / name, f"#!/bin/sh\n{body}\n", mode=0o755)

    def write(self, path, content, mode=None):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mode:
            path.chmod(mode)
        return path

    def configure(self, toml):
        self.write(self.home / ".config/ecc/config.toml", toml)

    def _place(self, cwd, env):
        return {"cwd": cwd or (self.repo if self.repo.exists() else self.root), "env": self.env | (env or {})}

    def run(self, *argv, cwd=None, env=None, code=0, stdin=""):
        """Run a program and insist on its exit code, unless `code` is None."""
        done = subprocess.run(
            list(map(str, argv)), **self._place(cwd, env), input=stdin, capture_output=True, text=True, timeout=150
        )
        assert code in (None, done.returncode), f"{argv} exited {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def spawn(self, *argv, cwd=None, env=None):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(list(map(str, argv)), **self._place(cwd, env), **pipes, text=True)

    def ecc(self, *arguments, **options):
        done = self.run(ECC, *arguments, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.ecc(*arguments, "--json", **options).stdout)

    def refused(self, *arguments, **options):
        """The error of a command that must fail."""
        errors = self.ecc(*arguments, code=1, **options).stderr
        assert "error: " in errors
        return errors

    def git(self, *arguments, **options):
        return self.run("git", *arguments, **options).stdout.rstrip("\n")

    def tmux(self, *arguments, **options):
        return self.run("tmux", "-u", "-S", self.socket, *arguments, **options).stdout.rstrip("\n")

    def make_repo(self, path=None, *init_options):
        path = path or self.repo
        self.write(path / "app.py", "print('shop')\n")
        self.write(path / "notes.md", "notes\n")
        self.write(path / ".gitignore", ".env\nnode_modules/\n")
        self.git("init", "-q", "-b", "main", *init_options, cwd=path)
        self.git("add", ".", cwd=path)
        self.git("commit", "-q", "-m", "Start", cwd=path)
        return path

    def branches(self, cwd=None):
        return self.git("branch", "--format=%(refname:short)", cwd=cwd).split("\n")

    def plan(self, workers, session="s", **top):
        """Write a plan. `workers` maps each name to a shell command, or to that worker's keys."""
        listed = [
            {"name": name, "task": f"Do {name}", **({"launcherCommand": keys} if isinstance(keys, str) else keys)}
            for name, keys in workers.items()
        ]
        return self.write(
            f"plans/{os.urandom(4).hex()}.json", json.dumps({"sessionName": session, **top, "workers": listed})
        )

    def launch(self, workers, session="s", *, env=None, cwd=None, code=0, **top):
        """Run a plan, and return its workers by name."""
        started = self.json("run", self.plan(workers, session, **top), env=env, cwd=cwd, code=code)
        return {worker["name"]: worker for worker in started["workers"]}

    def workers(self, *arguments):
        return {worker["name"]: worker for worker in self.json("ps", *arguments)["workers"]}

    def await_worker(self, name, **wanted):
        """Wait until `ecc ps` shows these values for the worker, and return it."""
        seen = {}

        def matches():
            seen.update(self.workers().get(name, {}))
            return seen and all(seen[key] == value for key, value in wanted.items())

        until(matches, lambda: f"{wanted}; last seen: {seen}\n{self.ecc('logs', name, code=None).stdout[-3000:]}")
        return seen

    def await_file(self, path):
        """The text of a file once a whole line is in it."""
        path = self.root / path
        until(lambda: path.exists() and path.read_bytes().endswith(b"\n"), f"{path} to be written")
        return path.read_text()

    def events(self, *arguments):
        return self.json("events", "--limit", "0", *arguments)["events"]

    def supervisor_pid(self):
        return self.json("supervisor", "status")["pid"]

    def pane(self, worker_id):
        return next(p["pane"] for p in self.json("orchestrate:tmux")["panes"] if p["worker"] == worker_id)
