"""Web servers, through fsspec's session but with requests of our own.

fsspec takes any failure to describe a file for its absence, and does not look at which bytes of which version it gets.
"""

from __future__ import annotations

import contextlib
import re
import urllib.parse
from collections.abc import AsyncIterator, Mapping
from typing import Any

from headrace._io import any_store, stores, waiting

_CONNECT_SECONDS = 30
_SILENCE_SECONDS = 60
# The statuses that GET would get as well. Any other may be about HEAD itself, which a signed URL does not allow.
_BUSY_STATUSES = (429, 502, 503, 504)


def describe(status: int, headers: Mapping[str, str]) -> tuple[stores.Info, int]:
    """The file that a successful answer is of, and the offset of its first byte."""
    start, size = "0", headers.get("Content-Length", "")
    if status == 206:
        if not (part := re.fullmatch(r"bytes[ =](\d+)-\d+/(\d+|\*)", headers.get("Content-Range", ""))):
            raise stores.StatusError(502, "a partial answer does not say which part it is", headers)
        start, size = part.groups()
    is_encoded = headers.get("Content-Encoding", "") not in ("", "identity")
    length = int(size) if size.isdecimal() and not is_encoded else stores.UNKNOWN_SIZE
    version = headers.get("ETag") or headers.get("Last-Modified", "")
    return stores.Info(length, version=version, is_encoded=is_encoded), int(start)


def headers_for(byte_range: str | None) -> dict[str, str]:
    """Offsets count the bytes as they are stored, so these must not be compressed on the way."""
    return {"Accept-Encoding": "identity"} | ({"Range": byte_range} if byte_range else {})


async def receive(response: Any, transfer: stores.Transfer) -> None:
    """Adds the body of one of aiohttp's answers."""
    while not transfer.is_done and (piece := await response.content.readany()):
        transfer.add(piece)


def _name_of(link: str) -> str:
    """As the server's disk spells it, but for what would mean something else in a URL, or is no text."""
    try:
        return urllib.parse.unquote(re.sub("(?i)%(25|23|2f|3f)", r"%25\1", link), errors="strict")
    except UnicodeDecodeError:
        return link


class WebLocation(any_store.SharedClientLocation):
    protocols = ("http", "https")

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.path = url

    def _make_client(self) -> Any:
        import fsspec

        return fsspec.filesystem("http", skip_instance_cache=True)

    @contextlib.asynccontextmanager
    async def _request(self, method: str, byte_range: str | None = None) -> AsyncIterator[Any]:
        import aiohttp

        system = self.system
        options = {"allow_redirects": True} | system.kwargs
        options["headers"] = dict(options.get("headers") or {}) | headers_for(byte_range)
        if "timeout" not in system.client_kwargs:  # aiohttp's own would limit the length of a download.
            timeout = aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS, sock_read=_SILENCE_SECONDS)
            options.setdefault("timeout", timeout)
        session = await system.set_session()
        async with session.request(method, system.encode_url(self.url), **options) as response:
            if response.status not in (200, 203, 204, 206):
                raise stores.StatusError(response.status, response.reason or "", response.headers)
            yield response

    async def _ask(self, method: str, byte_range: str | None = None) -> stores.Info:
        async with self._request(method, byte_range) as response:
            if response.url.path.endswith("/") and response.content_type == "text/html" and not response.url.query:
                return stores.DIRECTORY
            return describe(response.status, response.headers)[0]

    async def _info(self) -> stores.Info:
        import aiohttp

        try:
            # Some servers give the length of their answer to HEAD, which is none, for that of the file.
            if (info := await self._ask("HEAD")).size > 0 or info.is_directory:
                return info
        except aiohttp.ServerDisconnectedError:
            pass
        except stores.StatusError as error:
            if error.status in _BUSY_STATUSES:
                raise
        try:
            return await self._ask("GET", "bytes=0-0")
        except stores.StatusError as error:
            if error.status != 416:
                raise
        return await self._ask("GET")  # An empty file has no first byte.

    def info(self) -> stores.Info:
        return waiting.run(self._info(), self.system.loop)

    def names(self) -> list[str]:
        """The links on the folder's page that lead to something directly in it."""
        folder = self.url.rstrip("/") + "/"
        links = (link.removeprefix(folder).removeprefix("./") for link in self.call("ls", folder, detail=False))
        names = {link for link in links if re.fullmatch(r"(?!\.\.?/?$|mailto:|javascript:)[^/?#]+/?", link)}
        if not names and not self.info().is_directory:
            raise NotADirectoryError
        return list(set(map(_name_of, names)))

    def fetch(self, transfer: stores.Transfer) -> None:
        waiting.run(self._fetch(transfer), self.system.loop)

    async def _fetch(self, transfer: stores.Transfer) -> None:
        async with self._request("GET", transfer.range()) as response:
            answer, start = describe(response.status, response.headers)
            if transfer.pinned is not None and transfer.pinned.version:
                answer = answer._replace(version=await self._version_of(response.headers, transfer.pinned.version))
            self.admit(transfer, answer, start)
            await receive(response, transfer)

    async def _version_of(self, headers: Mapping[str, str], pinned: str) -> str:
        """The version of an answer, in the spelling of `pinned`. Servers send other headers with HEAD than with GET."""
        etag = headers.get("ETag", "")
        if pinned.removeprefix("W/") in (etag.removeprefix("W/"), headers.get("Last-Modified")):
            return pinned
        return etag or (await self._info()).version
