"""S3, through s3fs's client but with requests of our own.

That lets a download go on at the byte where it broke off, ties it to one version of the object, and streams uploads.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import hashlib
import os
from typing import Any

from headrace._io import any_store, stores, waiting, web

# Enough for every request that a pipeline has open.
_CONNECTIONS = 256
_PIECE_BYTES = 1 << 20

# S3 takes 10,000 parts, and R2 wants them all of one size. So they grow only when few are left.
_PART_BYTES = 8 << 20
_EQUAL_PARTS = 9000
_PARTS_OF_EACH_LARGER_SIZE = 100
_LARGEST_PART_BYTES = 5 << 30
# A failed upload often ends the program, so its abort is given this long to get out.
_ABORT_SECONDS = 0.5

# The status that each code amounts to. Most of them are sent with 400.
_STATUSES = {
    **dict.fromkeys(("ExpiredToken", "InvalidToken", "TokenRefreshRequired"), 401),
    **dict.fromkeys(("RequestTimeout", "RequestTimeoutException", "IncompleteBody", "BadDigest"), 408),
    **dict.fromkeys(("XAmzContentSHA256Mismatch", "OperationAborted", "PriorRequestNotComplete"), 408),
    **dict.fromkeys(("SlowDown", "TooManyRequests", "TooManyRequestsException", "RequestLimitExceeded"), 429),
    **dict.fromkeys(("Throttling", "ThrottlingException", "ThrottledException", "RequestThrottled"), 429),
    **dict.fromkeys(("RequestThrottledException", "BandwidthLimitExceeded", "LimitExceededException"), 429),
    "400": 429,  # The answer had no body. A throttle is the one such cause that another attempt can get past.
    "NoSuchUpload": 409,  # It is sent with 404, but says nothing about a file.
}


def _response(error: BaseException) -> dict[str, Any]:
    """What the server answered. s3fs raises built-in errors, with botocore's as their cause."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return next((response for response in responses if isinstance(response, dict)), {})


def _status(error: BaseException) -> int | None:
    status: int | None = _response(error).get("ResponseMetadata", {}).get("HTTPStatusCode")
    return status


class S3Location(any_store.SharedClientLocation):
    protocols = ("s3", "s3a")
    variables = ("AWS_",)

    def __init__(self, url: str) -> None:
        super().__init__(url)
        path, _, self._version = self.url.partition("://")[2].partition("?versionId=")
        self._bucket, self._key, _ = self.system.split_path(path.rstrip("/"))
        self.address = {"Bucket": self._bucket, "Key": self._key}
        if self._version:
            self.address["VersionId"] = self._version
        self.path = path.rstrip("/")

    def _make_client(self) -> Any:
        import fsspec

        own = {"max_pool_connections": _CONNECTIONS, "retries": {"total_max_attempts": 1}}
        config = own | stores.settings(*self.protocols).get("config_kwargs", {})
        system = fsspec.filesystem("s3", config_kwargs=config, use_listings_cache=False, skip_instance_cache=True)
        system.retries = 1  # The retries of three layers would multiply.
        return system

    def request(self, operation: str, **parameters: Any) -> Any:
        return self.call("call_s3", operation, **self.address, **parameters)

    def _first_key(self, prefix: str) -> str | None:
        """The first key or folder that starts with a prefix. A page may be empty without being the last."""
        query = {"Bucket": self._bucket, "Prefix": prefix, "Delimiter": "/", "MaxKeys": 1}
        while True:
            page = self.call("call_s3", "list_objects_v2", **query)
            keys = [each["Key"] for each in page.get("Contents", [])]
            keys += [each["Prefix"] for each in page.get("CommonPrefixes", [])]
            if keys or not page.get("IsTruncated"):
                return min(keys, default=None)
            query["ContinuationToken"] = page["NextContinuationToken"]

    def info(self) -> stores.Info:
        if any(wildcard in self._bucket for wildcard in "*?["):
            raise FileNotFoundError
        if not self._key:
            if self._bucket:
                self._first_key("")
            return stores.DIRECTORY
        if (found := self._head()) is not None:
            return found
        if self._version or self._first_key(self._key + "/") is None:
            raise FileNotFoundError
        return stores.DIRECTORY

    def _head(self) -> stores.Info | None:
        """None if there is no such object. A HEAD's answer has no body, so another request says why it failed."""
        try:
            head = self.request("head_object")
        except OSError as error:
            if _status(error) == 404:
                return None
            # One who may list only some prefixes is refused a key that is missing.
            if _status(error) == 403 and not self._version and self._first_key(self._key) != self._key:
                return None
            if _status(error) == 400:
                self._raise_reason()
            raise
        return any_store.info_from(head | {"type": "file", "size": head["ContentLength"]})

    def _raise_reason(self) -> None:
        try:
            self.fetch(stores.Transfer(end=1))
        except OSError as error:
            if _status(error) not in (404, 416):  # These would hide a folder or an empty object.
                raise

    def names(self) -> list[str]:
        if not self._bucket:
            return super().names()
        entries = self.call("lsdir", self.path)
        if not entries and self._key:
            raise NotADirectoryError
        return self.names_of(entries)

    def fetch(self, transfer: stores.Transfer) -> None:
        waiting.run(self._fetch(transfer), self.system.loop)

    async def _fetch(self, transfer: stores.Transfer) -> None:
        conditions = {"Range": transfer.range(), "IfMatch": transfer.pinned and transfer.pinned.version}
        given = {name: value for name, value in conditions.items() if value}
        response = await self.system._call_s3("get_object", **self.address, **given)
        with contextlib.closing(response["Body"]) as body:
            headers = {"Content-Length": str(response.get("ContentLength")), "ETag": response.get("ETag", "")}
            headers["Content-Range"] = response.get("ContentRange", "")
            self.admit(transfer, *web.describe(206 if headers["Content-Range"] else 200, headers))
            # Reading on to the end is what verifies the checksum, and frees the connection for the next request.
            while (piece := await body.read(_PIECE_BYTES)) and not transfer.is_done:
                transfer.add(piece)

    def uploader(self, retry: stores.Retry) -> stores.Uploader:
        if self._version:
            raise ValueError("a version of an object cannot be written")
        return _MultipartUploader(self, retry)

    def remove(self) -> None:
        self.request("delete_object")

    def check_reachable(self) -> None:
        if self._bucket and not any(wildcard in self._bucket for wildcard in "*?["):
            try:
                self._first_key("")
            except OSError as error:
                # One may be allowed to write in a bucket, but not to ask about it.
                if self.explain(error).status != 403:
                    raise

    def explain(self, error: Exception) -> stores.Failure:
        from botocore import exceptions

        if isinstance(error, (exceptions.NoCredentialsError, exceptions.PartialCredentialsError)):
            advice = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            return stores.Failure(401, f"there are no credentials. {advice}")
        if isinstance(error, (exceptions.SSOError, exceptions.TokenRetrievalError)):
            return stores.Failure(401, str(error))
        if isinstance(error, (exceptions.ParamValidationError, exceptions.ProfileNotFound)):
            return stores.Failure(400, str(error))
        if isinstance(error, FileNotFoundError) and error.filename:  # The system's own, not s3fs's.
            return stores.Failure(401, f"a file that the credentials name is missing: {error.filename}")
        if not (details := _response(error).get("Error")):
            return super().explain(error)
        code = details.get("Code")
        status = _STATUSES.get(code) or _status(error)
        if code == "NoSuchBucket":
            return stores.Failure(404, f"there is no bucket {self._bucket!r}")
        if status == 404:
            return super().explain(FileNotFoundError())
        return stores.Failure(status, f"{code}: {details.get('Message')}")


class _MultipartUploader:
    def __init__(self, location: S3Location, retry: stores.Retry) -> None:
        self._location = location
        self._retry = retry
        self._process = os.getpid()
        self._pending = bytearray()
        self._upload: str | None = None  # Its id, while it is open.
        self._parts: list[dict[str, Any]] = []
        settings = stores.settings(*location.protocols)
        self._first_part_bytes: int = settings.get("default_block_size") or _PART_BYTES
        self._may_grow = not settings.get("fixed_upload_size")

    def _request(self, operation: str, **parameters: Any) -> Any:
        return self._retry(lambda: self._location.request(operation, **parameters))

    def append(self, data: bytes) -> None:
        self._pending += data
        while len(self._pending) >= (size := self._part_bytes()):
            self._send(size)

    def _part_bytes(self) -> int:
        if len(self._parts) < _EQUAL_PARTS or not self._may_grow:
            return self._first_part_bytes
        doublings = 1 + (len(self._parts) - _EQUAL_PARTS) // _PARTS_OF_EACH_LARGER_SIZE
        return min(self._first_part_bytes << doublings, _LARGEST_PART_BYTES)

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
        self._retry(self._complete)
        self._upload = None

    def _complete(self) -> None:
        location = self._location
        try:
            location.request("complete_multipart_upload", UploadId=self._upload, MultipartUpload={"Parts": self._parts})
        except OSError as error:
            # Some stores forget an upload at once, so that an attempt whose answer was lost cannot be repeated.
            if _response(error).get("Error", {}).get("Code") != "NoSuchUpload" or not self._is_stored():
                raise

    def _is_stored(self) -> bool:
        """Whether the object has the ETag that these parts give."""
        with contextlib.suppress(FileNotFoundError, ValueError):
            digests = b"".join(bytes.fromhex(part["ETag"].strip('"')) for part in self._parts)
            etag = f"{hashlib.md5(digests, usedforsecurity=False).hexdigest()}-{len(self._parts)}"
            return self._location.info().version.strip('"') == etag
        return False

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
