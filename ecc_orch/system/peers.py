"""Whether the other end of a loopback connection belongs to the user who runs this process."""

import os
import socket
import struct
import sys
from contextlib import suppress

Address = tuple[str, int]

# From sock_diag(7). Reading /proc/net/tcp instead takes longer than all the rest of a request.
_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _ESTABLISHED = 4, 20, 1, 1
_HEADER = struct.Struct("=IHH8x")  # length, type, flags
_REQUEST = struct.Struct("=BB2xI36s4x8s")  # family, protocol, states, both ends, cookie
_ANSWER = struct.Struct("=xB62xII")  # state, uid, inode


def is_own_user(theirs: Address, ours: Address) -> bool:
    """False if that cannot be told."""
    with suppress(OSError):
        return _owner(theirs, ours) == os.geteuid()
    from ecc_orch.system.processes import own_process_connects

    return own_process_connects(theirs, ours)


def _owner(theirs: Address, ours: Address) -> int | None:
    if sys.platform != "linux":
        raise OSError("only Linux can be asked")
    family = socket.AF_INET6 if ":" in theirs[0] else socket.AF_INET
    ends = struct.pack("!HH16s16s", theirs[1], ours[1], *(socket.inet_pton(family, end[0]) for end in (theirs, ours)))
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, 1 << _ESTABLISHED, ends, b"\xff" * 8)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
        answer = kernel.recv(8192)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        raise OSError("the kernel does not know of that connection")
    state, uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # One that its program has closed shows as root's, with no inode.
    return int(uid) if state == _ESTABLISHED and inode else None
