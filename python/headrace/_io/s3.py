"""S3, through s3fs's client but with requests of our own.

That lets a download go on at the byte where it broke off, ties it to one version of the object, and streams uploads.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import functools
import json
import os
from typing import Any

from headrace._io import stores

# Enough for every request that a pipeline has open.
_CONNECTIONS = 256
_PIECE_BYTES = 1 << 20

# S3 takes 10,000 parts. Doubling their size after each thousand reaches its largest object.
_FIRST_PART_BYTES = 8 << 20
_PARTS_OF_EACH_SIZE = 1000
# A failed upload often ends the program, so its abort is given this long to get out.
_ABORT_SECONDS = 0.5


@functools.cache
def _system(process: int, settings: str) -> Any:
    """One for each process and for each value of the user's settings, which fsspec applies itself."""
    import fsspec

    own = {"max_pool_connections": _CONNECTIONS, "retries": {"total_max_attempts": 1}}
    config = own | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    system = fsspec.filesystem("s3", config_kwargs=config, use_listings_cache=False, skip_instance_cache=True)
    system.retries = 1  # The retries of three layers would multiply.
    return system


def _response(error: BaseException) -> dict[str, Any]:
    """What the server answered. s3fs raises built-in errors, with botocore's as their cause."""
    return getattr(error, "response", None) or getattr(error.__cause__, "response", None) or {}


def _status(error: BaseException) -> int | None:
    status: int | None = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status


class S3Location(stores.Location):
    def __init__(self, url: str) -> None:
        import fsspec

        system = _system(os.getpid(), json.dumps(fsspec.config.conf.get("s3"), default=repr))
        super().__init__(url, system, url.partition("://")[2])
        self._bucket, key, version = system.split_path(self.path)
        self.address = {"Bucket": self._bucket, "Key": key} | ({"VersionId": version} if version else {})

    def request(self, operation: str, **parameters: Any) -> Any:
        return self.call("call_s3", operation, **self.address, **parameters)

    def info(self) -> stores.Info:
        try:
            return super().info()
        except PermissionError:
            # The answer to a HEAD has no body, and so no reason.
            if self.address["Key"]:
                self.fetch(stores.Transfer(end=1))
            raise

    def fetch(self, transfer: stores.Transfer) -> None:
        try:
            stores.wait_for(self._fetch(transfer), self.system.loop)
        except OSError as error:
            if _status(error) == 412:
                raise self.replaced() from None
            raise

    async def _fetch(self, transfer: stores.Transfer) -> None:
        conditions = {}
        if transfer.end is not None:
            conditions["Range"] = f"bytes={transfer.offset}-{transfer.end - 1}"
        if transfer.pinned is not None and transfer.pinned.version:
            conditions["IfMatch"] = transfer.pinned.version
        response = await self.system._call_s3("get_object", **self.address, **conditions)
        with contextlib.closing(response["Body"]) as body:
            if transfer.end is None:
                transfer.end = response["ContentLength"]
                transfer.pinned = stores.info_from(response | {"type": "file", "size": transfer.end})
            elif response["ContentLength"] > transfer.end - transfer.offset:
                raise self.has_no_ranges()
            while piece := await body.read(_PIECE_BYTES):
                transfer.add(piece)

    def check_reachable(self) -> None:
        # One may be allowed to write in a bucket, but not to ask about it.
        with contextlib.suppress(PermissionError):
            if self._bucket and not any(wildcard in self._bucket for wildcard in "*?["):
                self.call("call_s3", "list_objects_v2", Bucket=self._bucket, MaxKeys=1)

    def uploader(self, retry: stores.Retry) -> stores.Uploader:
        return _MultipartUploader(self, retry)

    def explain(self, error: Exception) -> tuple[int | None, str]:
        from botocore import exceptions

        if isinstance(error, (exceptions.NoCredentialsError, exceptions.PartialCredentialsError)):
            return 401, "there are no credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        if isinstance(error, (exceptions.ParamValidationError, exceptions.ProfileNotFound)):
            return 400, str(error)
        details = _response(error).get("Error", {})
        if details.get("Code") == "NoSuchBucket":
            return 404, f"there is no bucket {self._bucket!r}"
        if details.get("Code") == "RequestTimeout":  # S3 sends it with 400.
            return 408, details.get("Message", "")
        if not details or isinstance(error, FileNotFoundError):
            return super().explain(error)
        return _status(error), f"{details.get('Code')}: {details.get('Message')}"


class _MultipartUploader:
    def __init__(self, location: S3Location, retry: stores.Retry) -> None:
        self._location = location
        self._retry = retry
        self._process = os.getpid()
        self._pending = bytearray()
        self._upload: str | None = None  # Its id, while it is open.
        self._parts: list[dict[str, Any]] = []

    def _request(self, operation: str, **parameters: Any) -> Any:
        return self._retry(lambda: self._location.request(operation, **parameters))

    def append(self, data: bytes) -> None:
        self._pending += data
        while len(self._pending) >= (size := _FIRST_PART_BYTES << len(self._parts) // _PARTS_OF_EACH_SIZE):
            self._send(size)

    def _send(self, size: int) -> None:
        if self._upload is None:
            self._upload = self._request("create_multipart_upload")["UploadId"]
        number = len(self._parts) + 1
        sent = self._request("upload_part", UploadId=self._upload, PartNumber=number, Body=bytes(self._pending[:size]))
        self._parts.append({"PartNumber": number, "ETag": sent["ETag"]})
        del self._pending[:size]

    def finish(self) -> None:
        if self._upload is None:
            self._request("put_object", Body=bytes(self._pending))
            return
        if self._pending:
            self._send(len(self._pending))
        self._request("complete_multipart_upload", UploadId=self._upload, MultipartUpload={"Parts": self._parts})
        self._upload = None

    def _abort(self) -> list[concurrent.futures.Future[Any]]:
        """Parts are billed until their upload is aborted. Returns the request, if one is needed."""
        upload, self._upload = self._upload, None
        if upload is None or self._process != os.getpid():
            return []
        system = self._location.system
        abort = system._call_s3("abort_multipart_upload", **self._location.address, UploadId=upload)
        return [asyncio.run_coroutine_threadsafe(abort, system.loop)]

    def abandon(self) -> None:
        concurrent.futures.wait(self._abort(), _ABORT_SECONDS)

    def __del__(self) -> None:
        self._abort()  # This may run on any thread, so it does not wait.
