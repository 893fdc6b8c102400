"""Keeps a walk to itself, and gives it a disk that can really be full or read-only, also for root."""

import contextlib
import ctypes
import errno
import fcntl
import os
import socket
import struct
import subprocess

UNSHARE = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
MS_RDONLY, MS_REMOUNT, MS_BIND, MNT_DETACH = 1, 32, 4096, 2
PR_SET_CHILD_SUBREAPER = 36
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

libc = ctypes.CDLL(None, use_errno=True)


def checked(result):
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def has_namespaces():
    try:
        return subprocess.run([*UNSHARE, "mount", "-t", "tmpfs", "none", "/tmp"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def enter(in_namespaces):
    """From now on, orphans such as a guardian stay this process's descendants."""
    checked(libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
    if in_namespaces:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def mount(source, target, flags=0, kind=b"", options=b""):
    checked(libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options))


def unmount(target):
    checked(libc.umount2(os.fsencode(target), MNT_DETACH))


@contextlib.contextmanager
def in_memory(folder, size):
    mount("none", folder, kind=b"tmpfs", options=f"size={size}".encode())
    try:
        yield
    finally:
        unmount(folder)


def private_environment(home):
    """With it, `lightbench stop` can find no bench but the walk's own."""
    names = [
        "HOME",
        "TMPDIR",
        *(f"XDG_{name}_HOME" for name in ("STATE", "CACHE", "CONFIG", "DATA")),
        "XDG_RUNTIME_DIR",
    ]
    for name in names:
        (home / name).mkdir(0o700, parents=True)
    return {"PATH": os.environ["PATH"], "OMP_NUM_THREADS": "1", **{name: str(home / name) for name in names}}


class Disk:
    """The programs use it at `path`. The explorer uses `behind`, which stays writable."""

    def __init__(self, path, behind, in_namespaces):
        self.path = self.behind = path
        self.full = self.read_only = False
        self._mounts = contextlib.ExitStack()
        path.mkdir()
        if in_namespaces:
            self.behind = behind
            behind.mkdir()
            self._mounts.enter_context(in_memory(behind, "16m"))
            mount(behind, path, MS_BIND)
            self._mounts.callback(unmount, path)

    def set_full(self, full):
        assert self.behind != self.path or not full, "a full disk needs namespaces"
        self.full = full
        if not full:
            return (self.behind / "filler").unlink(missing_ok=True)
        with (self.behind / "filler").open("ab", buffering=0) as filler:
            try:
                while True:
                    filler.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def set_read_only(self, read_only):
        """As after `chmod`, files that are open can still be written."""
        if read_only and not self.read_only:
            assert self.behind != self.path, "a read-only disk needs namespaces"
            mount(self.behind, self.path, MS_BIND)
            mount("", self.path, MS_BIND | MS_REMOUNT | MS_RDONLY)
        if self.read_only and not read_only:
            unmount(self.path)
        self.read_only = read_only

    def close(self):
        self.set_read_only(False)
        self._mounts.close()
