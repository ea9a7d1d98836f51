"""A real S3 server, seaweedfs, behind a proxy that can delay requests and spoil their answers. Both are on loopback."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
BUCKET = "data"
KEY, READER_KEY, SECRET = "writer", "reader", "only-for-tests"
_PIECE_BYTES = 1 << 16


@dataclass
class Request:
    method: str
    target: str
    start: int | None  # Of its range.


@dataclass
class Fault:
    """Instead of passing the request on, the proxy gives `status` or stalls. Or it cuts the answer off."""

    status: int | None = None
    stall: bool = False
    cut_after: int | None = None


class Proxy:
    def __init__(self, server_port: int) -> None:
        self._server_port = server_port
        self._listener = socket.create_server((HOST, 0), backlog=512)
        self._lock = threading.Lock()
        self.url = f"http://{HOST}:{self._listener.getsockname()[1]}"
        self.reset()
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self) -> None:
        self.delay = 0.0
        self.fault: Callable[[Request], Fault | None] = lambda _: None  # Called for one request at a time.
        self.requests: list[Request] = []
        self._delayed: list[Request] = []
        self.most_delayed_at_once = 0

    def _accept(self) -> None:
        while True:
            threading.Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with contextlib.suppress(OSError), client, socket.create_connection((HOST, self._server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            fault = Fault()
            answers = threading.Thread(target=_relay, args=[server, client, lambda: fault.cut_after], daemon=True)
            answers.start()
            try:
                # A client sends a request only when it has the last answer, so its head starts a piece.
                while piece := client.recv(_PIECE_BYTES):
                    if head := re.match(rb"([A-Z]+) (\S+) HTTP/1\.1\r\n", piece):
                        start = re.search(rb"\r\nRange: bytes=(\d+)", piece)
                        fault = self._admit(Request(head[1].decode(), head[2].decode(), start and int(start[1])))
                    if fault.status is not None:
                        client.sendall(
                            b"HTTP/1.1 %d No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n" % fault.status
                        )
                        return
                    if not fault.stall:
                        server.sendall(piece)
            finally:
                _hang_up(server)
                answers.join()

    def _admit(self, request: Request) -> Fault:
        with self._lock:
            delayed = self._delayed
            delayed.append(request)
            self.requests.append(request)
            self.most_delayed_at_once = max(self.most_delayed_at_once, len(delayed))
            fault = self.fault(request)
        time.sleep(self.delay)
        delayed.remove(request)
        return fault or Fault()


def _hang_up(end: socket.socket) -> None:
    with contextlib.suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def _relay(server: socket.socket, client: socket.socket, cut_after: Callable[[], int | None]) -> None:
    """Splices rather than copies, so that it takes little CPU time from what is measured."""
    outlet, inlet = os.pipe()
    passed = 0
    with contextlib.suppress(OSError):
        fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, 1 << 20)
    with contextlib.suppress(OSError):
        while count := os.splice(server.fileno(), inlet, 1 << 20):
            if (limit := cut_after()) is None:
                passed = 0
            else:
                count = min(count, limit - passed)
                passed += count
            while count > 0:
                count -= os.splice(outlet, client.fileno(), count)
            if passed == limit:
                break
    _hang_up(client)
    os.close(outlet)
    os.close(inlet)


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def running(folder: Path) -> Iterator[Proxy]:
    """Starts the server with an empty BUCKET, and sets the variables that lead S3 clients to the proxy."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise SystemExit("The S3 server must see no network but loopback. Run this with tools/test_integrations.")
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": SECRET}], "actions": actions}
        for key, actions in {KEY: ["Admin", "Read", "List", "Write"], READER_KEY: ["Read", "List"]}.items()
    ]
    (folder / "s3.json").write_text(json.dumps({"identities": identities}))
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names))))
    command = (
        f"weed -logdir=. server -ip={HOST} -ip.bind={HOST} -dir=. -master.telemetry=false -master.raftHashicorp "
        "-master.electionTimeout=1s -master.volumeSizeLimitMB=1024 -volume.max=64 -volume.minFreeSpace=0 "
        "-s3 -s3.config=s3.json -s3.port.iceberg=0 -s3.localSocket=s3.sock -filer.localSocket=filer.sock"
    ).split() + [f"-{name}={port}" for name, port in ports.items()]
    with open(folder / "log", "wb") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        proxy = Proxy(ports["s3.port"])
        os.environ.update(AWS_ENDPOINT_URL=proxy.url, AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET)
        _await_bucket(server, ports["s3.port"], folder / "log")
        yield proxy
    finally:
        server.kill()
        server.wait()
        for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            os.environ.pop(name, None)


def _await_bucket(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    import botocore.session

    deadline = time.monotonic() + 180
    while True:
        if server.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"seaweedfs did not start:\n{log.read_text()[-4000:]}")
        with contextlib.suppress(ConnectionError), socket.create_connection((HOST, port)):
            break
        time.sleep(0.1)
    botocore.session.get_session().create_client("s3", "us-east-1").create_bucket(Bucket=BUCKET)
