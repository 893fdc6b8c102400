"""Runs a module with what only Unix has taken out of Python. It shows that none of that is called, and no more."""

import importlib
import os
import runpy
import signal
import socket
import sys

# These know that they are on Linux, and have other code for Windows.
for name in ("grpc", "numpy", "pint", "subprocess", "tqdm"):
    importlib.import_module(name)
for name in ("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"):
    sys.modules[name] = None
UNIX_ONLY = {
    os: "fchmod fork geteuid getuid killpg mkfifo O_CLOEXEC O_DIRECTORY O_NONBLOCK O_PATH set_blocking setsid uname",
    signal: "alarm pause pthread_sigmask SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGUSR1",
    socket: "AF_UNIX",
}
for module, names in UNIX_ONLY.items():
    for name in names.split():
        delattr(module, name)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
