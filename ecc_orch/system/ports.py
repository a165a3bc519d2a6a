"""A free port for each worker."""

import errno
import socket
import zlib
from collections.abc import Collection, Iterator

from ecc_state.errors import EccError
from ecc_state.home import ecc_home

# Below the range that the system hands out for outgoing connections.
_FIRST, _COUNT = 20000, 12000


def free_ports(held: Collection[int]) -> Iterator[int]:
    # Each home starts elsewhere, because a port that another home has promised may not be bound yet.
    start = zlib.crc32(bytes(ecc_home()))
    for step in range(_COUNT):
        port = _FIRST + (start + step) % _COUNT
        if port not in held and _is_free(port):
            yield port
    raise EccError("there is no free port left for a worker", "tear down workers that you no longer need")


def _is_free(port: int) -> bool:
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        try:
            with socket.socket(family) as probe:
                probe.bind((address, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                return False
    return True
