"""The first process of a worker's pane: runs `setup`, then the command, and notes how they end.

It is started by path as `python -I -S runner.py ATTEMPT_FOLDER`, so it uses the standard library alone and is untouched
by whatever Python settings the project has. `ecc_orch.worker_files` reads what it writes.
"""

import fcntl
import marshal
import os
import sys
import time

# One of these lives in every pane, and `json`, `signal` and `contextlib` would double its start-up time.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:
    import _signal as signal

_FROM_TMUX = ("TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE")
_PR_SET_CHILD_SUBREAPER = 36


class Runner:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        with open(f"{folder}/launch", "rb") as file:
            self.launch = marshal.load(file)
        self.status = -1
        self.child = 0
        self.signalled = False

    def claim(self) -> bool:
        """At most one runner ever wins an attempt. It holds the status file's lock for as long as it lives."""
        draft = f"{self.folder}/status.{os.getpid()}"
        self.status = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        fcntl.flock(self.status, fcntl.LOCK_EX)
        try:
            os.write(self.status, b"runner %d\n" % os.getpid())
            os.link(draft, f"{self.folder}/status")
        except FileExistsError:
            return False
        finally:
            os.unlink(draft)
        return True

    def note(self, fact: str, number: int) -> None:
        try:
            os.write(self.status, f"{fact} {number}\n".encode())
            wake = os.open(self.launch["wake"], os.O_WRONLY | os.O_NONBLOCK)
            os.write(wake, f"{self.launch['uid']}\n".encode())
            os.close(wake)
        except OSError:
            pass  # no supervisor is listening, or the disk is full; neither should end the worker

    def on_signal(self, number: int, _frame: object) -> None:
        if not self.signalled:
            self.signalled = True
            self.note("signal", number)
        if self.child and number == signal.SIGHUP:
            try:
                os.killpg(self.child, number)
            except OSError:
                return  # it has just ended

    def environment(self) -> dict[str, str]:
        with open(self.launch["environment"], "rb") as file:
            saved = marshal.load(file)
        terminal = {name: os.environ[name] for name in _FROM_TMUX if name in os.environ}
        env: dict[str, str] = saved["caller"] | terminal | saved["plan"] | self.launch["env"]
        env["PATH"] = os.pathsep.join([self.launch["bin"], env.get("PATH", os.defpath)])
        return env

    def spawn(self, argv: list[str], env: dict[str, str], *, stdin: int = 0, stdout: int = 1) -> int:
        pid = os.fork()
        if pid:
            return pid
        try:
            os.setpgid(0, 0)  # so that a script's `kill 0` spares the runner
            if stdin == 0:
                os.tcsetpgrp(0, os.getpid())
                signal.signal(signal.SIGTTOU, signal.SIG_DFL)
            for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(number, signal.SIG_DFL)
            os.dup2(stdin, 0)
            os.dup2(stdout, 1)
            os.execvpe(argv[0], argv, env)
        except OSError as error:
            print(f"ecc: cannot run {argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        finally:
            os._exit(127)

    def wait(self, pid: int) -> int:
        self.child = pid
        while True:
            ended, status = os.waitpid(-1, os.WUNTRACED)
            if ended == pid and not os.WIFSTOPPED(status):
                self.child = 0
                code = os.waitstatus_to_exitcode(status)
                return code if code >= 0 else 128 - code
            if ended == pid and os.WSTOPSIG(status) == signal.SIGTSTP:
                os.killpg(pid, signal.SIGCONT)  # there is no shell here in which to type `fg`

    def run_command(self, env: dict[str, str]) -> int:
        narrator, output = 0, 1
        if self.launch["narrator"]:
            lines, output = os.pipe()
            narrator = self.spawn(self.launch["narrator"], env, stdin=lines)
            os.close(lines)
        pid = self.spawn(self.launch["argv"], env, stdout=output)
        self.note("started", pid)
        code = self.wait(pid)
        if narrator:
            os.close(output)
            _wait_briefly(narrator)
        return code

    def run(self) -> int:
        try:
            os.chdir(self.launch["worktree"])
            env = self.environment()
        except OSError as error:
            print(f"ecc: cannot start: {error.filename}: {error.strerror}", file=sys.stderr)
            return 126
        if self.launch["setup"]:
            if code := self.wait(self.spawn(self.launch["setup"], env)):
                return code
            open(self.launch["setup_done"], "w").close()
        return 1 if self.signalled else self.run_command(env)


def _wait_briefly(pid: int) -> None:
    """Let the narrator finish. A stray child of the agent may keep its input open for ever."""
    deadline = time.monotonic() + 5
    try:
        while os.waitpid(pid, os.WNOHANG)[0] == 0 and time.monotonic() < deadline:
            time.sleep(0.005)
    except ChildProcessError:
        return


def _ring() -> None:
    """tmux then marks the window. Once the pane is dead nobody else can."""
    try:
        os.write(1, b"\a")
    except OSError:
        return


def _adopt_orphans() -> None:
    """Keep detached children in our tree, where `ecc stop` finds them even if they cleared their environment."""
    if sys.platform == "linux":
        import _ctypes  # `ctypes` would add a fifth to the start-up time

        prctl = _ctypes.dlsym(_ctypes.dlopen(None), "prctl")  # type: ignore[arg-type]
        _ctypes.call_function(prctl, (_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def main() -> int:
    runner = Runner(sys.argv[1])
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    try:
        if not runner.claim():
            return 0
    except OSError as error:
        print(f"ecc: cannot start: {error.strerror}", file=sys.stderr, flush=True)
        return 126
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, runner.on_signal)
    _adopt_orphans()
    code = runner.run()
    runner.signalled = True  # whatever befalls the pane from here on has no bearing on how the command ended
    runner.note("exit", code)
    _ring()
    try:
        while True:
            os.wait()
    except ChildProcessError:
        return code


if __name__ == "__main__":
    os._exit(main())
