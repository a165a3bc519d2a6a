"""A real Temporal server, and hosts that each have their own HOME, tmux server and clone."""

import contextlib
import os
import random
import shutil
import socket
import subprocess
import threading

from tests.support.chats import warm
from tests.support.world import ECC, World, until


def laid_down(path):
    """Its text, or None: git deletes a file for a moment as it lays a snapshot down."""
    with contextlib.suppress(FileNotFoundError):
        return path.read_text()
    return None


def _free_port():
    """Below those that the system hands out, so that nothing takes it while the server is down."""
    for port in iter(lambda: random.SystemRandom().randrange(10_000, 20_000), None):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError


class Temporal:
    def __init__(self, folder):
        self.folder, self.port = folder, _free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.program = shutil.which("temporal")
        self.env = {"HOME": str(folder), "TEMPORAL_ADDRESS": self.address, "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        self.start()

    def start(self):
        options = ["--headless", "--ip", "127.0.0.1", "--port", str(self.port), "--db-filename", "temporal.db"]
        with (self.folder / "temporal.log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.program, "server", "start-dev", *options], cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        until(lambda: not self.run("workflow", "count").returncode, (self.folder / "temporal.log").read_text)

    def run(self, *arguments):
        return subprocess.run([self.program, *arguments], env=self.env, capture_output=True, text=True, check=False)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Cable:
    """A host's way to the server, which can be pulled."""

    def __init__(self, port):
        self._far_end, self._open, self.plugged = ("127.0.0.1", port), [], True
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            near, _ = self._listener.accept()
            far = socket.socket()
            if not self.plugged or far.connect_ex(self._far_end):
                near.close(), far.close()
                continue
            self._open += [near, far]
            for ends in ((near, far), (far, near)):
                ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def pull(self):
        self.plugged = False
        for end in self._open:
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Host(World):
    def __init__(self, temporal, name, slots, snapshot_seconds):
        super().__init__()
        self.name, self.cable = name, Cable(temporal.port)
        self._options = ["--name", name, "--slots", str(slots), "--snapshot-seconds", str(snapshot_seconds)]
        self.env |= {"TEMPORAL_ADDRESS": self.cable.address, "HOST": name}
        self.log = self.root / "join.log"

    def join(self, *options):
        argv = [ECC, "host", "join", *self._options]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen([*argv, *options], cwd=self.root, env=self.env, stdout=log, stderr=log)
        return self

    def await_joined(self):
        until(lambda: "Joined as" in self.log.read_text(), self.log.read_text)
        return self

    def lose_power(self):
        until(lambda: not self._kill_own_processes())


class Fleet(contextlib.ExitStack):
    """`world` is home. Its remote `carrier` is a bare repository."""

    def __init__(self, world, snapshot_seconds=1, rules=None):
        super().__init__()
        self._warm = lambda machine: rules and warm(machine, rules)
        self._warm(world)
        self.world, self.hosts, self.remote = world, {}, world.root / "carrier.git"
        self.temporal, self._snapshot_seconds = Temporal(world.root / "tmp"), snapshot_seconds
        self.callback(self.temporal.kill)
        world.env["TEMPORAL_ADDRESS"] = self.temporal.address
        world.git("init", "-q", "--bare", self.remote)
        world.git("remote", "add", "carrier", os.path.relpath(self.remote, world.repo))

    def add(self, name, slots=2):
        host = self.hosts[name] = self.enter_context(Host(self.temporal, name, slots, self._snapshot_seconds))
        self._warm(host)
        return host

    def join(self, *names, slots=2):
        return [host.await_joined() for host in [self.add(name, slots).join() for name in names]]

    def launch(self, workers, session="s", **top):
        return self.world.launch(workers, session, **{"host": "any", "hostRemote": "carrier"} | top)

    def refs(self):
        return self.world.git("for-each-ref", "--format=%(refname)", cwd=self.remote).split()
