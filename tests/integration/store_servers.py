"""Small servers on loopback for the protocols of S3, GCS, the web and the Hub, whose answers a test can spoil."""

import base64
import email.utils
import gzip
import hashlib
import http.server
import json
import re
import socket
import sys
import threading
import urllib.parse
from dataclasses import dataclass, field
from email.message import Message

# So short that most listings take several requests.
PAGE = 2


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


@dataclass
class Answer:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str | None] = field(default_factory=dict)


@dataclass
class Cut:
    """The request is carried out. The connection breaks after this share of the body, or with None before the head."""

    share: float | None = None


@dataclass
class Version:
    data: bytes
    number: int
    metadata_changes: int = 0

    @property
    def md5(self):
        return hashlib.md5(self.data).hexdigest()


def as_json(value, status=200, **headers):
    return Answer(status, json.dumps(value).encode(), {"Content-Type": "application/json", **headers})


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer, cut = self.server.store.serve(
            Request(self.command, urllib.parse.unquote(url.path), query, self.headers, body)
        )
        headers = {"Content-Length": str(len(answer.body))} | answer.headers
        if cut is None or cut.share is not None:
            self.send_response(answer.status)
            for name, value in headers.items():
                if value is not None:
                    self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(answer.body[: cut and int(len(answer.body) * cut.share)])
        self.close_connection |= cut is not None or headers["Content-Length"] is None

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, address)


class Store:
    """`top` is the URL of its files, and `settings` lead fsspec there. `fault(request)` may give an Answer or a Cut."""

    def __init__(self):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run this with tools/test_integrations"
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.store = self
        self._lock = threading.Lock()
        # By name, so that clients have to look it up, as they do a real one.
        self.endpoint = f"http://localhost:{self._server.server_port}"
        self._count = 0
        self.reset()
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def reset(self):
        self.files: dict[str, Version] = {}
        self.requests: list[Request] = []
        self.fault = lambda request: None
        self.sent_bytes = 0

    def put(self, name, data):
        self._count += 1
        self.files[name] = Version(data, self._count)
        return f"{self.top}/{name}"

    def serve(self, request):
        with self._lock:
            self.requests.append(request)
            fault = self.fault(request)
            return (fault, None) if isinstance(fault, Answer) else (self.answer(request), fault)

    def failure(self, status):
        return Answer(status)

    def throttle(self):
        return self.failure(429)

    def expired(self):
        return self.failure(401)

    def _contents(self, request, data, headers):
        answer = Answer(200, data, headers)
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            first, last = int(wanted[1]), min(int(wanted[2]), len(data) - 1)
            if first > last:
                return self.failure(416)
            answer = Answer(
                206, data[first : last + 1], headers | {"Content-Range": f"bytes {first}-{last}/{len(data)}"}
            )
        self.sent_bytes += len(answer.body) * (request.method == "GET")
        return answer

    def _under(self, prefix):
        """The files that start with a prefix, but only the folder of those that are deeper."""
        rests = (name.removeprefix(prefix) for name in self.files if name.startswith(prefix))
        return sorted({prefix + "".join(rest.partition("/")[:2]) for rest in rests})

    def _page(self, prefix, after, size=PAGE):
        """Some of those, and what the next page comes after, if there is one."""
        rest = [name for name in self._under(prefix) if name > after]
        size = min(int(size), PAGE)
        return rest[:size], rest[size - 1] if len(rest) > size else None


class Web(Store):
    settings = {}

    @property
    def top(self):
        return self.endpoint

    def answer(self, request):
        name = request.path[1:]
        if file := self.files.get(name):
            headers = {"ETag": f'"{file.md5}"', "Last-Modified": email.utils.formatdate(file.number, usegmt=True)}
            return self._contents(request, file.data, headers)
        if self._under(name + "/"):
            return Answer(301, headers={"Location": f"/{name}/"})
        if request.path.endswith("/") and (names := self._under(name)):
            links = ["../", "?C=N;O=D", "/", *(urllib.parse.quote(each.removeprefix(name)) for each in names)]
            page = "".join(f'<a href="{link}">link</a>' for link in links)
            return Answer(200, page.encode(), {"Content-Type": "text/html"})
        return Answer(404)


class S3(Store):
    """Like R2, it wants parts of one size, and forgets an upload once that is complete."""

    top = "s3://data"

    @property
    def settings(self):
        return {"s3": {"endpoint_url": self.endpoint, "key": "key", "secret": "secret"}}

    def reset(self):
        super().reset()
        self._parts = None
        self._etags = {}

    def failure(self, status, code="InternalError"):
        return Answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def throttle(self):
        return self.failure(400, "Throttling")

    def expired(self):
        return self.failure(400, "ExpiredToken")

    def answer(self, request):
        bucket, _, name = request.path[1:].partition("/")
        if bucket != "data":
            return self.failure(404, "NoSuchBucket")
        if not name:
            return self._list(request.query)
        if "uploads" in request.query or "uploadId" in request.query:
            return self._upload(request, name)
        if "versionId" in request.query:
            name += "@" + request.query["versionId"]
        if request.method == "PUT":
            self.put(name, request.body)
            return Answer()
        if request.method == "DELETE":
            self.files.pop(name, None)
            return Answer(204)
        if not (file := self.files.get(name)):
            return self.failure(404, "NoSuchKey")
        etag = f'"{self._etags.get(file.number, file.md5)}"'
        if request.headers.get("If-Match", etag) != etag:
            return self.failure(412, "PreconditionFailed")
        modified = email.utils.formatdate(file.number, usegmt=True)
        return self._contents(request, file.data, {"ETag": etag, "Last-Modified": modified})

    def _list(self, query):
        prefix = query.get("prefix", "")
        names, token = self._page(prefix, query.get("continuation-token", ""), query.get("max-keys", PAGE))
        entries = [
            f"<Contents><Key>{name}</Key><Size>{len(self.files[name].data)}</Size></Contents>"
            if name == prefix or not name.endswith("/")
            else f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
            for name in names
        ]
        if token:
            entries.append(f"<IsTruncated>true</IsTruncated><NextContinuationToken>{token}</NextContinuationToken>")
        return Answer(200, f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode())

    def _upload(self, request, name):
        if "uploads" in request.query:
            self._parts = {}
            return Answer(200, b"<Result><UploadId>1</UploadId></Result>")
        if self._parts is None:
            return self.failure(404, "NoSuchUpload")
        if request.method == "PUT":
            self._parts[int(request.query["partNumber"])] = request.body
            return Answer(headers={"ETag": f'"{hashlib.md5(request.body).hexdigest()}"'})
        parts, self._parts = [part for _, part in sorted(self._parts.items())], None
        if request.method == "DELETE":
            return Answer(204)
        if len({len(part) for part in parts[:-1]}) > 1:
            return self.failure(400, "InvalidPart")
        self.put(name, b"".join(parts))
        digest = hashlib.md5(b"".join(hashlib.md5(part).digest() for part in parts))
        self._etags[self._count] = f"{digest.hexdigest()}-{len(parts)}"
        return Answer(200, b"<CompleteMultipartUploadResult></CompleteMultipartUploadResult>")


class Gcs(Store):
    """The JSON API. It keeps at most `most_kept` bytes of each chunk of an upload."""

    top = "gs://data"

    @property
    def settings(self):
        return {"gs": {"endpoint_url": self.endpoint, "token": "anon"}}

    def reset(self):
        super().reset()
        self.most_kept = None

    def failure(self, status, message="The request is invalid for now"):
        return as_json({"error": {"code": status, "message": message}}, status)

    def _describe(self, name):
        file = self.files[name]
        return {
            "name": name,
            "bucket": "data",
            "size": str(len(file.data)),
            "generation": str(file.number),
            "etag": f"{file.number}-{file.metadata_changes}",
            "updated": f"2026-01-01T00:00:{file.metadata_changes:02}.000Z",
        } | ({"contentEncoding": "gzip"} if name.endswith(".encoded") else {})

    def answer(self, request):
        if request.path == "/session":
            return self._chunk(request)
        service, bucket, name = re.fullmatch(r"(/\w+)?/storage/v1/b/([^/]+)/o/?(.*)", request.path).groups()
        if bucket != "data":
            return self.failure(404, "The specified bucket does not exist.")
        if service == "/upload":
            return self._upload(request)
        if not name:
            return self._list(request.query)
        file = self.files.get(name)
        if not file or request.query.get("generation", str(file.number)) != str(file.number):
            return self.failure(404, "No such object")
        if request.method == "DELETE":
            del self.files[name]
            return Answer(204)
        if service != "/download":
            return as_json(self._describe(name))
        headers = {"X-Goog-Generation": str(file.number), "ETag": file.md5}
        if name.endswith(".encoded"):
            return Answer(200, gzip.decompress(file.data), headers | {"Content-Length": None})
        return self._contents(request, file.data, headers)

    def _list(self, query):
        prefix = query.get("prefix", "")
        names, token = self._page(prefix, query.get("pageToken", ""), query.get("maxResults", PAGE))
        folders = [name for name in names if name != prefix and name.endswith("/")]
        items = [self._describe(name) for name in names if name not in folders]
        return as_json({"kind": "storage#objects", "items": items, "prefixes": folders, "nextPageToken": token})

    def _upload(self, request):
        if request.query["uploadType"] == "resumable":
            self._name, self._received = json.loads(request.body)["name"], b""
            return Answer(headers={"Location": f"{self.endpoint}/session"})
        _, metadata, data, _ = (b"\n" + request.body).split(b"\n" + request.body.partition(b"\n")[0])
        name = json.loads(metadata.partition(b"\n\n")[2])["name"]
        self.put(name, data.partition(b"\n\n")[2])
        return as_json(self._describe(name))

    def _chunk(self, request):
        first, total = re.fullmatch(r"bytes (\d+)-\d+/(.+)", request.headers["Content-Range"]).groups()
        if int(first) > len(self._received):
            return self.failure(400)
        self._received += request.body[: self.most_kept][len(self._received) - int(first) :]
        if total != str(len(self._received)):
            return Answer(308, headers={"Range": f"bytes=0-{len(self._received) - 1}"})
        self.put(self._name, self._received)
        return as_json(self._describe(self._name))


class Hub(Store):
    """One repository. As on the Hub, a large file is sent by another service, which has tags of its own."""

    top = "hf://datasets/team/data"
    _LARGE_BYTES = 1000

    @property
    def settings(self):
        return {"hf": {"endpoint": self.endpoint, "token": False}}

    def reset(self):
        super().reset()
        self._blobs = {}

    def expired(self):
        return Answer(401, headers={"X-Error-Message": "User Access Token is expired"})

    def _describe(self, name):
        if not (file := self.files.get(name)):
            return {"type": "directory", "path": name.rstrip("/"), "oid": "0" * 40, "size": 0}
        entry = {"type": "file", "path": name, "oid": hashlib.sha1(file.data).hexdigest(), "size": len(file.data)}
        if len(file.data) >= self._LARGE_BYTES:
            entry["lfs"] = {"oid": hashlib.sha256(file.data).hexdigest(), "size": len(file.data), "pointerSize": 130}
        return entry

    def answer(self, request):
        if request.path.startswith("/blobs/"):
            return self._contents(request, self._blobs[request.path], {"ETag": '"of the blob service"'})
        pattern = r"(?:/api)?/datasets/team/([^/]+)(?:/([\w-]+)/([^/]+)/?(.*))?"
        repository, action, revision, name = re.fullmatch(pattern, request.path).groups()
        if repository != "data" or revision not in (None, "main"):
            return Answer(404, headers={"X-Error-Code": "RepoNotFound" if repository != "data" else "RevisionNotFound"})
        if action in (None, "revision"):
            return as_json({"id": "team/data"})
        if action == "preupload":
            files = json.loads(request.body)["files"]
            return as_json({"files": [file | {"uploadMode": "regular", "shouldIgnore": False} for file in files]})
        if action == "commit":
            return self._commit(request)
        if action == "paths-info":
            names = urllib.parse.parse_qs(request.body.decode())["paths"]
            return as_json([self._describe(name) for name in names if name in self.files or self._under(name + "/")])
        if action == "resolve" and name in self.files:
            return self._resolve(request, name)
        names, token = self._page(name and name + "/", request.query.get("cursor", ""))
        if action != "tree" or not names:
            return Answer(404, headers={"X-Error-Code": "EntryNotFound"})
        link = token and f'<{self.endpoint}{request.path}?{urllib.parse.urlencode({"cursor": token})}>; rel="next"'
        return as_json(list(map(self._describe, names)), Link=link)

    def _commit(self, request):
        for change in map(json.loads, request.body.splitlines()):
            if change["key"] == "file":
                self.put(change["value"]["path"], base64.b64decode(change["value"]["content"]))
            elif change["key"] == "deletedFile":
                del self.files[change["value"]["path"]]
        return as_json({"commitUrl": f"{self.endpoint}/datasets/team/data/commit/0", "commitOid": "0"})

    def _resolve(self, request, name):
        entry, data = self._describe(name), self.files[name].data
        if "lfs" not in entry:
            return self._contents(request, data, {"ETag": f'"{entry["oid"]}"'})
        blob = entry["lfs"]["oid"]
        self._blobs[f"/blobs/{blob}"] = data
        return Answer(302, headers={"Location": f"{self.endpoint}/blobs/{blob}", "X-Linked-ETag": f'"{blob}"'})


class ModelHub(Store):
    """The Hub as `hf_hub_download` sees it. A file's name is OWNER/MODEL/REVISION/FILE."""

    top = "hf:/"

    def answer(self, request):
        found = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", request.path)
        if not found:
            return Answer(404)
        commit = {"X-Repo-Commit": hashlib.sha1(found[2].encode()).hexdigest()}
        if file := self.files.get("/".join(found.groups())):
            return self._contents(request, file.data, commit | {"ETag": f'"{hashlib.sha1(file.data).hexdigest()}"'})
        return Answer(404, headers=commit | {"X-Error-Code": "EntryNotFound"})
