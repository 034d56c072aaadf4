"""Run a Python script where there is no network but loopback: loopback.py SCRIPT [ARGS].

It fails if any process tried another address, and it leaves no process behind. It needs Linux,
`unshare`, and the right to make user namespaces.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc")
_INSIDE = "--inside"
_SET_FLAGS, _UP = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP.


def is_isolated() -> bool:
    """Whether this process has no route to anywhere else."""
    return len(Path("/proc/net/route").read_text().splitlines()) <= 1


def unroutable() -> int:
    """The kernel's count of connections and packets in this namespace that found no route."""
    names, values = (line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2])
    count = int(values[names.index("OutNoRoutes")])
    if (version_6 := Path("/proc/net/snmp6")).exists():
        words = version_6.read_text().split()
        count += int(words[words.index("Ip6OutNoRoutes") + 1])
    return count


def main(args: list[str]) -> None:
    if args[0] != _INSIDE:
        os.execvp(UNSHARE[0], [*UNSHARE, sys.executable, __file__, _INSIDE, *args])
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect_ex(("127.0.0.1", 9))  # Loopback is still down, so this must be counted.
        if not (before := unroutable()):
            raise SystemExit("this kernel does not count attempts without a route")
        fcntl.ioctl(probe, _SET_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    status = subprocess.call([sys.executable, *args[1:]])
    if attempts := unroutable() - before:
        raise SystemExit(f"{attempts} attempts to reach an address beyond loopback")
    raise SystemExit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
