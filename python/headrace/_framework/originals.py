"""Lets a copy of a pipeline ask the process that it came from whether a value has changed there.

That process cannot announce a change, since it does not always notice one: PyTorch writes to weights in place. So from
its first copy on, it has a thread that answers on a socket, which only this machine can reach.
"""

from __future__ import annotations

import contextlib
import os
import socket
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

TOKEN_BYTES = 16
_PATIENCE_SECONDS = 10  # With an asker that falls silent.


class Process(NamedTuple):
    machine: str
    address: str


class UnreachableError(Exception):
    """The process may be running, but cannot be asked."""


def _machine() -> str:
    """Equal for processes that can reach each other's sockets."""
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii") + os.readlink("/proc/self/ns/net")
    except OSError:
        return socket.gethostname()


def _receive_all(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


class _Server:
    def __init__(self) -> None:
        self.process = Process(_machine(), f"\0headrace-{os.urandom(TOKEN_BYTES).hex()}")
        self.tests: dict[bytes, Callable[[], bool]] = {}
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(None)  # Whatever default the program has set.
        self.listener.bind(self.process.address)
        self.listener.listen(socket.SOMAXCONN)
        threading.Thread(target=self._serve, name="headrace-originals", daemon=True).start()

    def _serve(self) -> None:
        while self.listener.fileno() >= 0:
            # An asker that gets no answer raises an error, and the others must still get theirs.
            with contextlib.suppress(Exception), self.listener.accept()[0] as connection:
                connection.settimeout(_PATIENCE_SECONDS)
                asked = _receive_all(connection)
                tokens = [asked[at : at + TOKEN_BYTES] for at in range(0, len(asked), TOKEN_BYTES)]
                connection.sendall(bytes(token in self.tests and self.tests[token]() for token in tokens))


_server: _Server | None = None
_starting = threading.Lock()


def offer(token: bytes, is_current: Callable[[], bool]) -> Process:
    """Answers for a random token until it is withdrawn. `is_current` is called on another thread."""
    global _server
    with _starting:
        _server = _server or _Server()
    _server.tests[token] = is_current
    return _server.process


def withdraw(token: bytes) -> None:
    """From now on, the answer is that the value has changed."""
    if _server is not None:
        _server.tests.pop(token, None)


def are_current(process: Process, tokens: Sequence[bytes]) -> list[bool]:
    """The answer for each token. Nothing changes any more in a process that has ended."""
    if process.machine != _machine():
        raise UnreachableError("is on another machine or in another container, or ran before a reboot")
    for _ in range(2):  # It may end while it answers.
        with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(ConnectionError):
            connection.settimeout(None)
            try:
                connection.connect(process.address)
            except ConnectionRefusedError:
                return [True] * len(tokens)
            connection.sendall(b"".join(tokens))
            connection.shutdown(socket.SHUT_WR)
            if len(answers := _receive_all(connection)) == len(tokens):
                return list(map(bool, answers))
    raise UnreachableError("gave no answer")


def _enter_child() -> None:
    """The socket must close when the parent ends, or askers would wait for ever."""
    global _server, _starting
    if _server is not None:
        _server.listener.close()
    _server, _starting = None, threading.Lock()


os.register_at_fork(after_in_child=_enter_child)
