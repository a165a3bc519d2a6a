"""Whether the other end of a loopback connection belongs to the user who runs this process."""

import os
import sys
from contextlib import suppress
from ipaddress import ip_address

Address = tuple[str, int]

_ESTABLISHED = "01"


def is_own_user(theirs: Address, ours: Address) -> bool:
    """False if that cannot be told."""
    if sys.platform != "linux":
        from ecc_orch.system.processes import own_process_connects

        return own_process_connects(theirs, ours)
    plain = ip_address(theirs[0]).version == 4  # which a program can also reach through an IPv6 socket
    for table, prefix in (("tcp", ""), ("tcp6", "::ffff:")) if plain else (("tcp6", ""),):
        wanted = [_spelt(prefix + theirs[0], theirs[1]), _spelt(prefix + ours[0], ours[1]), _ESTABLISHED]
        with suppress(OSError), open(f"/proc/net/{table}") as sockets:
            for fields in (line.split() for line in sockets if wanted[0] in line):
                # One that its program has closed shows as root's, with no inode.
                if fields[1:4] == wanted and fields[9] != "0":
                    return int(fields[7]) == os.geteuid()
    return False


def _spelt(host: str, port: int) -> str:
    """As the kernel lists it: in words of four bytes, each in this machine's byte order."""
    packed = ip_address(host).packed
    words = (int.from_bytes(packed[at : at + 4], sys.byteorder) for at in range(0, len(packed), 4))
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"
