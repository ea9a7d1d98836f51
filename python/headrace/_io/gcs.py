"""Google Cloud Storage, through gcsfs's credentials and its client for the JSON API.

gcsfs repeats each request for half a minute, and loses the status of most failures. So its requests are made here.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from headrace._io import any_store, stores, waiting, web

# A multiple of 256 KiB, as the store requires.
_CHUNK_BYTES = 8 << 20
_UPLOAD_IS_INCOMPLETE = 308


def _reason(body: bytes) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError):
        return body[:200].decode(errors="replace")


@contextlib.asynccontextmanager
async def _send(
    system: Any, method: str, url: str, headers: Any = None, json: Any = None, data: Any = None, **parameters: Any
) -> AsyncIterator[Any]:
    session = await system._set_session()
    options = {"params": system._get_params(parameters), "headers": system._get_headers(headers)}
    if system.requests_timeout is not None:
        options["timeout"] = system.requests_timeout
    async with session.request(method, url, json=json, data=data, **options) as response:
        if response.status >= 400:
            error = stores.StatusError(response.status, _reason(await response.read()), response.headers)
            if response.status == 404:
                raise FileNotFoundError(url) from error  # gcsfs's own methods expect it.
            raise error
        yield response


class GcsLocation(any_store.SharedClientLocation):
    protocols = ("gs", "gcs")
    variables = ("GOOGLE_", "STORAGE_EMULATOR_HOST")

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.bucket, self.key, self._generation = self.system._split_path(self.url, version_aware=True)
        self.path = f"{self.bucket}/{self.key}".rstrip("/")

    def _make_client(self) -> Any:
        # Not the class that fsspec has registered, which asks a second service, over gRPC, about each bucket.
        from gcsfs.core import GCSFileSystem

        class OneAttempt(GCSFileSystem):  # type: ignore[misc]
            async def _request(self, method: str, path: str, *arguments: str, **keywords: Any) -> tuple[Any, ...]:
                async with _send(self, method, self._format_path(path, arguments), **keywords) as response:
                    return response.status, response.headers, response.request_info, await response.read()

        return OneAttempt(use_listings_cache=False, version_aware=False, skip_instance_cache=True)

    def _call_object(self, method: str, **keywords: Any) -> Any:
        key = self.key.rstrip("/")
        return self.call("call", method, "b/{}/o/{}", self.bucket, key, generation=self._generation, **keywords)

    def info(self) -> stores.Info:
        if any(wildcard in self.bucket for wildcard in "*?["):
            raise FileNotFoundError
        if not self.key.strip("/"):
            self._list_one(self.bucket)
            return stores.DIRECTORY
        try:
            details = self.system._process_object(self.bucket, self._call_object("GET", json_out=True))
        except FileNotFoundError:
            if self._generation is None and self._list_one(self.path):
                return stores.DIRECTORY
            raise
        is_encoded = details.get("contentEncoding") == "gzip"
        return any_store.info_from(details)._replace(generation=str(details["generation"]), is_encoded=is_encoded)

    def _list_one(self, folder: str) -> bool:
        """Whether there is anything in a folder."""
        return not folder or any(self.call("do_list_objects", folder, max_results=1))

    def fetch(self, transfer: stores.Transfer) -> None:
        waiting.run(self._fetch(transfer), self.system.loop)

    async def _fetch(self, transfer: stores.Transfer) -> None:
        generation = (transfer.pinned and transfer.pinned.generation) or self._generation
        headers = web.headers_for(transfer.range())
        async with _send(self.system, "GET", self.system.url(self.path), headers, generation=generation) as response:
            answer, start = web.describe(response.status, response.headers)
            answer = answer._replace(version="", generation=response.headers.get("X-Goog-Generation", ""))
            self.admit(transfer, answer, start)
            await web.receive(response, transfer)

    def uploader(self, retry: stores.Retry) -> stores.Uploader:
        if self._generation is not None:
            raise ValueError("a generation of an object cannot be written")
        return _ResumableUploader(self, retry)

    def remove(self) -> None:
        self._call_object("DELETE")

    def check_reachable(self) -> None:
        try:
            if not any(wildcard in self.bucket for wildcard in "*?["):
                self._list_one(self.bucket)
        except stores.StatusError as error:
            # One may be allowed to write in a bucket, but not to ask about it.
            if error.status != 403:
                raise

    def explain(self, error: Exception) -> stores.Failure:
        from google.auth.exceptions import RefreshError

        if isinstance(cause := error.__cause__, RefreshError):
            return stores.Failure(503 if cause.retryable else 401, f"the credentials cannot be renewed: {cause}")
        if isinstance(error, FileNotFoundError) and "bucket does not exist" in str(cause):
            return stores.Failure(404, f"there is no bucket {self.bucket!r}")
        return super().explain(error)


class _ResumableUploader:
    """The store forgets an upload that is never finished, and does not charge for it."""

    def __init__(self, location: GcsLocation, retry: stores.Retry) -> None:
        self._location = location
        self._retry = retry
        self._session: str | None = None  # The URL that takes the chunks.
        self._stored = 0
        self._pending = bytearray()

    def _run(self, function: Any, *arguments: Any) -> Any:
        location = self._location
        return waiting.run(function(location.system, location.bucket, location.key, *arguments), location.system.loop)

    def append(self, data: bytes) -> None:
        from gcsfs.core import initiate_upload

        self._pending += data
        while len(self._pending) > _CHUNK_BYTES:  # The last chunk must not be empty.
            self._session = self._session or self._retry(lambda: self._run(initiate_upload))
            self._retry(lambda: self._send(is_last=False))

    def _send(self, is_last: bool) -> None:
        """The store passes over bytes that it has, and may keep fewer than it is sent."""
        chunk = bytes(self._pending[:_CHUNK_BYTES])
        end = self._stored + len(chunk)
        headers = {"Content-Range": f"bytes {self._stored}-{end - 1}/{end if is_last else '*'}"}
        status, answer, _, _ = self._location.call("request", "POST", self._session, headers=headers, data=chunk)
        if status == _UPLOAD_IS_INCOMPLETE:
            end = int(answer["Range"].rpartition("-")[2]) + 1 if "Range" in answer else 0
            if end <= self._stored or (is_last and end == self._stored + len(chunk)):
                raise EOFError(f"the upload broke off at byte {end}")
        del self._pending[: end - self._stored]
        self._stored = end

    def finish(self) -> None:
        from gcsfs.core import simple_upload

        if self._session is None:
            self._retry(lambda: self._run(simple_upload, bytes(self._pending)))
            return
        while self._pending:
            self._retry(lambda: self._send(is_last=True))

    def abandon(self) -> None:
        self._pending.clear()
