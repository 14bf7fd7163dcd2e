"""A made-up internet: two network namespaces, joined to each other and to nothing else."""

import ctypes
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

CLONE_NEWNET = 0x40000000

# The gateway takes the first four for public. They exist only in these namespaces.
HOST_PUBLIC = "11.0.0.1"
PUBLIC = "11.0.0.2"
OTHER_PUBLIC = "11.0.0.3"
PUBLIC_V6 = "2a00:aaaa::2"
PRIVATE = "10.9.0.2"
PRIVATE_V6 = "fd00:9::2"


class Namespace:
    """A thread in a network namespace of its own. Sockets that it makes stay there."""

    def __init__(self):
        self._thread = ThreadPoolExecutor(1)
        self.thread_id = self._thread.submit(self._enter).result()
        self.prefix = ["nsenter", f"--net=/proc/{os.getpid()}/task/{self.thread_id}/ns/net"]
        self.ip("link set lo up")

    @staticmethod
    def _enter():
        libc = ctypes.CDLL(None, use_errno=True)
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        return threading.get_native_id()

    def ip(self, *lines):
        command = [*self.prefix, "ip", "-batch", "-"]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)

    def socket(self, family=socket.AF_INET, kind=socket.SOCK_STREAM):
        return self._thread.submit(socket.socket, family, kind).result()

    def close(self):
        self._thread.shutdown()


def join(host, world):
    """Neither gets a default route."""
    host.ip(f"link add wire type veth peer name wire netns {world.thread_id}")
    for side, four, six in (
        (host, [HOST_PUBLIC, "10.9.0.1"], ["2a00:aaaa::1", "fd00:9::1"]),
        (world, [PUBLIC, OTHER_PUBLIC, PRIVATE], [PUBLIC_V6, PRIVATE_V6]),
    ):
        side.ip(
            *(f"address add {address}/24 dev wire" for address in four),
            *(f"address add {address}/64 dev wire nodad" for address in six),
            "link set wire up",
        )
