"""Stores as they really behave: each one's own client, against a server that fails, throttles and replaces files."""

import concurrent.futures
import functools
import gc
import gzip
import io
import itertools
import json
import os
import random
import subprocess
import sys
import tarfile
import threading
import zipfile

import fsspec
import fsspec.asyn
import huggingface_hub.constants
import pytest
from store_servers import S3, Answer, Cut, Gcs, Hub, Web

import headrace as tf
from headrace._io import gcs, remote, s3, waiting

gfile = tf.io.gfile
errors = tf.errors
# A GFile reads it in two ranges.
OLD, NEW = (random.Random(seed).randbytes(300_000) for seed in range(2))
# A dataset reads them in three.
LINES = [random.Random(seed).randbytes(50_000).hex().encode() for seed in range(100)]
TEXT = b"\n".join(LINES)

_server = functools.cache(lambda kind: kind())


def on(*kinds):
    return pytest.mark.parametrize("store", kinds or (S3, Gcs, Web, Hub), indirect=True)


@pytest.fixture
def pauses(monkeypatch):
    """The seconds of each pause between attempts, which are not waited."""
    seconds = []
    monkeypatch.setattr(waiting, "sleep", seconds.append)
    return seconds


@pytest.fixture
def store(request, monkeypatch, pauses):
    store = _server(request.param)
    store.reset()
    for protocol, settings in store.settings.items():
        monkeypatch.setitem(fsspec.config.conf, protocol, settings)
    if request.param is Hub:  # Its client goes to the endpoint in the settings, and nowhere else.
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        remote.check_reachable(store.top.encode())
        store.reset()
    return store


def values(dataset):
    return list(dataset.as_numpy_iterator())


def read_whole(url):
    return tf.io.read_file(url).numpy()


def read_in_ranges(url):
    with gfile.GFile(url, "rb") as file:
        return b"".join(iter(lambda: file.read(100_000), b""))


def write(url, data):
    with gfile.GFile(url, "wb") as file:
        file.write(data)


def names(url):
    return sorted(map(os.fsdecode, remote.list_directory(url.encode())))


def at_request(number, fault):
    """A fault for one request, counted from now. `fault` may have effects, and gives what the server does."""
    count = itertools.count()
    return lambda request: fault() if next(count) == number else None


def outcomes(store, prepare, work, fault):
    """What `work` returns or raises, with the fault at each of its requests in turn."""
    for number in itertools.count():
        store.reset()
        prepare()
        store.fault = at_request(number, fault)
        try:
            outcome = work()
        except errors.OpError as error:
            outcome = error
        if len(store.requests) <= number:
            assert number > 0
            return
        yield outcome


def passing_fault(store, kind):
    return {"error": store.failure(500), "throttle": store.throttle(), "no answer": Cut(), "half": Cut(0.5)}[kind]


PASSING = pytest.mark.parametrize("kind", ["error", "throttle", "no answer", "half"])

# Faults at each request in turn.

TREE = {"a/1.bin": OLD, "a/2.txt": b"", "a/3.bin": b"three", "b/4.bin": b"four"}
MATCHES = {name: data for name, data in TREE.items() if name.endswith(".bin")}


def plant(store):
    for name, data in TREE.items():
        store.put(name, data)


def list_and_read(store):
    urls = gfile.glob(f"{store.top}/*/*.bin")
    readers = itertools.cycle([read_in_ranges, read_whole])
    return {url.removeprefix(store.top + "/"): read(url) for url, read in zip(urls, readers)}


@on()
@PASSING
def test_a_passing_fault_at_any_request_changes_nothing(store, kind):
    fault = passing_fault(store, kind)
    for outcome in outcomes(store, lambda: plant(store), lambda: list_and_read(store), lambda: fault):
        assert outcome == MATCHES


@on()
@pytest.mark.parametrize("kind", ["expired", "refused", "outage"])
def test_a_lasting_fault_from_any_request_on_is_an_error(store, kind, monkeypatch):
    monkeypatch.setattr(remote, "_ATTEMPTS", 2)
    answer, error = {
        "expired": (store.expired(), errors.UnauthenticatedError),
        "refused": (store.failure(403), errors.PermissionDeniedError),
        "outage": (store.failure(503), errors.UnavailableError),
    }[kind]

    def begin():
        store.fault = lambda request: answer
        return answer

    for outcome in outcomes(store, lambda: plant(store), lambda: list_and_read(store), begin):
        assert isinstance(outcome, error) and store.top in outcome.message


@on()
@pytest.mark.parametrize("new", [NEW, NEW[:1000], NEW * 2, None], ids=["same size", "shorter", "longer", "removed"])
@pytest.mark.parametrize("prefix", ["", "simplecache::"])
def test_a_replacement_at_any_request_gives_one_version_or_an_error(store, new, prefix, tmp_path, monkeypatch):
    folders = (tmp_path / str(number) for number in itertools.count())

    def prepare():
        monkeypatch.setitem(fsspec.config.conf, "simplecache", {"cache_storage": next(folders)})
        store.put("file", OLD)

    def replace():
        store.put("file", new) if new else store.files.clear()

    for outcome in outcomes(store, prepare, lambda: read_in_ranges(f"{prefix}{store.top}/file"), replace):
        assert outcome in (OLD, new) or isinstance(outcome, (errors.AbortedError, errors.NotFoundError))


@on()
def test_a_whole_file_that_is_replaced_while_it_breaks_off_is_not_mixed(store):
    def replace_later():
        store.fault = at_request(0, lambda: store.put("file", NEW) and None)
        return Cut(0.5)

    for outcome in outcomes(
        store, lambda: store.put("file", OLD), lambda: read_whole(f"{store.top}/file"), replace_later
    ):
        assert outcome in (OLD, NEW) or isinstance(outcome, errors.AbortedError)


@on()
def test_a_pipeline_gets_every_line_through_recurring_faults(store):
    url = store.put("folder/lines.txt", TEXT)
    faults = itertools.cycle([Cut(0.5), store.failure(503), store.throttle(), Cut(), *[None] * 5])
    store.fault = lambda request: next(faults)
    assert values(tf.data.Dataset.list_files(url.replace("lines", "*")).flat_map(tf.data.TextLineDataset)) == LINES


@on(S3, Gcs)
@PASSING
@pytest.mark.parametrize("size", [1000, len(OLD)])
def test_a_passing_fault_at_any_request_of_an_upload_changes_nothing(store, kind, size, monkeypatch):
    monkeypatch.setattr(s3, "_PART_BYTES", 100_000)
    monkeypatch.setattr(gcs, "_CHUNK_BYTES", 100_000)
    fault = passing_fault(store, kind)
    for outcome in outcomes(store, int, lambda: write(f"{store.top}/file", OLD[:size]), lambda: fault):
        assert outcome is None and store.files["file"].data == OLD[:size]


# What is absent, and what is not.


@on()
def test_what_is_not_found(store):
    plant(store)
    assert names(store.top) == ["a/", "b/"] and names(f"{store.top}/a/") == ["1.bin", "2.txt", "3.bin"]
    assert gfile.isdir(f"{store.top}/a") and gfile.isdir(f"{store.top}/a/") and gfile.isdir(store.top)
    assert read_whole(f"{store.top}/a/2.txt") == read_in_ranges(f"{store.top}/a/2.txt") == b""
    for name in ("c", "a/1", "a/*.bin", "a/[1].bin", "a/1.bin/below"):
        for action in (gfile.stat, names, read_whole, read_in_ranges):
            with pytest.raises(errors.NotFoundError, match="there is no such file"):
                action(f"{store.top}/{name}")
    with pytest.raises(errors.NotFoundError):
        names(f"{store.top}/a/1.bin")


@on(S3, Gcs)
def test_the_marker_of_a_folder_is_not_a_file(store):
    for name in ("empty/", "full/", "full/file"):
        store.put(name, b"")
    assert gfile.isdir(f"{store.top}/empty") and names(f"{store.top}/empty") == []
    assert names(f"{store.top}/full") == ["file"]


@pytest.mark.parametrize(
    "store, url, cause",
    [
        (Gcs, "gs://absent/file", "there is no bucket 'absent'"),
        (Hub, "hf://datasets/team/absent/file", "there is no such repository"),
        (Hub, "hf://datasets/team/data@absent/file", "there is no such revision"),
    ],
    indirect=["store"],
)
def test_a_missing_container_is_named(store, url, cause):
    with pytest.raises(errors.NotFoundError, match=cause):
        read_in_ranges(url)


@on(Hub)
def test_a_refused_repository_is_neither_absent_nor_remembered(store):
    store.put("file", b"data")
    store.fault = lambda request: store.expired()
    with pytest.raises(errors.UnauthenticatedError, match="expired"):
        gfile.exists(f"{store.top}@main/file")
    store.fault = lambda request: None
    assert read_whole(f"{store.top}@main/file") == b"data"


@on(S3)
def test_one_who_may_list_only_a_prefix_can_use_patterns(store):
    url = store.put("mine/file", b"data")
    is_missing = lambda request: request.method == "HEAD" and request.path != "/data/mine/file"  # noqa: E731
    store.fault = lambda request: Answer(403) if is_missing(request) else None
    assert gfile.glob("s3://data/mine/*") == [url] and gfile.isdir("s3://data/mine")


@on(Web)
def test_an_outage_behind_another_file_system_is_not_absence(store):
    store.fault = lambda request: Answer(503)
    with pytest.raises(errors.UnavailableError, match="503"):
        gfile.exists(f"blockcache::{store.top}/file")


# Retries.


@on()
@pytest.mark.parametrize("action", [gfile.stat, names, read_whole])
def test_retries_do_not_multiply_and_a_refusal_has_none(store, action, pauses):
    url = store.put("a/file", b"data")
    store.fault = lambda request: store.failure(403)
    with pytest.raises(errors.PermissionDeniedError):
        action(url)
    assert not pauses and len(store.requests) <= 2
    store.requests.clear()
    store.fault = lambda request: store.failure(503)
    with pytest.raises(errors.UnavailableError, match="gave up after 10 attempts"):
        action(url)
    assert len(store.requests) == 10 and 12 < sum(pauses) < 26


@on(Gcs, Web, Hub)
@pytest.mark.parametrize("headers", [{"Retry-After": "200"}, {"RateLimit": '"api";r=0;t=200'}])
def test_a_pause_that_the_server_asks_for_is_kept_within_bounds(store, headers, pauses):
    url = store.put("file", b"data")
    store.fault = at_request(0, lambda: Answer(429, headers=headers))
    assert read_whole(url) == b"data" and list(map(int, pauses)) == [200]
    store.fault = lambda request: Answer(429, headers=headers)
    with pytest.raises(errors.UnavailableError, match="asks for a pause of 200 s"):
        read_whole(url)


@on(S3, Gcs)
def test_a_removal_whose_answer_is_lost_succeeds(store):
    url = store.put("file", b"data")
    store.fault = at_request(1, Cut)
    gfile.remove(url)
    assert not store.files


# Versions.


@on(S3)
def test_a_url_may_name_a_version_on_s3(store):
    url = store.put("file", b"new") + "?versionId=v1"
    store.put("file@v1", b"older")
    assert read_whole(url) == read_in_ranges(url) == read_whole(f"simplecache::{url}") == b"older"
    assert values(tf.data.TextLineDataset(url)) == [b"older"]
    with pytest.raises(errors.InvalidArgumentError, match="cannot be written"):
        write(url, b"")
    gfile.remove(url)
    assert list(store.files) == ["file"] and not gfile.exists(url)


@on(Gcs)
def test_a_url_may_name_a_generation_on_gcs(store):
    url = f"{store.put('file', b'old')}#{store.files['file'].number}"
    assert read_whole(url) == read_in_ranges(url) == b"old"
    store.put("file", b"new")
    with pytest.raises(errors.NotFoundError):
        read_whole(url)


@on(Gcs)
def test_new_metadata_is_not_a_new_version(store):
    file = gfile.GFile(store.put("file", OLD), "rb")
    first = file.read(1)
    store.files["file"].metadata_changes += 1
    assert first + file.read() == OLD


@on()
def test_a_cache_notices_new_contents_of_the_same_size(store, tmp_path):
    for line in (b"old", b"new"):
        assert values(tf.data.TextLineDataset(store.put("file", line)).cache(tmp_path / "cache")) == [line]


@on(S3, Gcs, Web)
def test_what_checkpoints_and_caches_keep_of_a_file(store):
    url = store.put("file", b"data")
    number, md5 = store.files["file"].number, '"8d777f385d3dfec8815d20f7496026dc"'
    seconds, version = {S3: (number, md5), Gcs: (1767225600, f"{number}-0"), Web: (0, md5)}[type(store)]
    assert remote.stat(url.encode())[:4] == (4, seconds * 10**9, False, version)


@on(Hub)
def test_the_hub_is_asked_about_a_file_once(store):
    assert read_in_ranges(store.put("file", OLD * 4)) == OLD * 4
    assert sum(request.path.startswith("/api/") for request in store.requests) == 1


# Web servers of other kinds.


def serve_changed(store, change):
    def fault(request):
        answer = store.answer(request)
        return change(request, answer) or answer

    store.fault = fault


@on(Web)
def test_a_signed_url_allows_only_get(store):
    store.put("empty", b"")
    url = store.put("file", TEXT) + "?signature=a"
    store.fault = lambda request: (
        None if (request.method, request.query) == ("GET", {"signature": "a"}) else Answer(403)
    )
    assert values(tf.data.TextLineDataset(url)) == LINES
    assert gfile.stat(url.replace("file", "empty")).length == 0


@on(Web)
@pytest.mark.parametrize("method, header", [("HEAD", "ETag"), ("GET", "ETag"), ("HEAD", "Content-Length")])
def test_headers_that_differ_between_head_and_get(store, method, header):
    serve_changed(
        store, lambda request, answer: answer.headers.update({header: None} if request.method == method else {})
    )
    file = gfile.GFile(url := store.put("file", OLD), "rb")
    assert read_in_ranges(url) == OLD and file.read(1) == OLD[:1]
    store.put("file", NEW)
    with pytest.raises(errors.AbortedError):
        file.read()


@on(Web)
def test_a_file_is_not_empty_because_the_answer_to_head_is(store):
    store.fault = lambda request: Answer(200) if request.method == "HEAD" else None
    assert read_in_ranges(store.put("file", OLD)) == OLD


@on(Web)
def test_a_server_that_sends_other_ranges_than_were_asked_for(store):
    url = store.put("file", OLD)

    def send(choose, request):
        if wanted := request.headers.get("Range"):
            request.headers.replace_header("Range", choose(int(wanted.removeprefix("bytes=").partition("-")[0])))

    store.fault = functools.partial(send, lambda first: f"bytes={first}-{first + 9999}")
    assert read_in_ranges(url) == OLD
    store.fault = functools.partial(send, lambda first: "bytes=0-9999")
    with pytest.raises(errors.FailedPreconditionError, match="cannot be read in parts"):
        read_in_ranges(url)


@on(Web)
def test_a_download_without_a_version_starts_again(store):
    def fault(request):
        if len(store.requests) == 1:
            return Answer(200, OLD[:1000], {"Content-Length": str(len(OLD)), "Connection": "close"})
        return Answer(200, NEW)

    store.fault = fault
    assert read_whole(f"{store.top}/file") == NEW


@on(Gcs, Web)
def test_a_file_that_is_stored_with_an_encoding(store):
    url = store.put("file.encoded", gzip.compress(OLD))
    if isinstance(store, Web):
        store.fault = lambda request: Answer(200, store.files["file.encoded"].data, {"Content-Encoding": "gzip"})
    with pytest.raises(errors.FailedPreconditionError, match="Put simplecache::"):
        read_in_ranges(url)
    assert read_whole(url) == read_in_ranges(f"simplecache::{url}") == OLD


# Local copies.


@on()
def test_a_copy_is_downloaded_once_for_all_threads(store):
    url = "simplecache::" + store.put("once", TEXT)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read_whole, [url] * 4)) == [TEXT] * 4
    assert values(tf.data.TextLineDataset(url)) == LINES
    assert store.sent_bytes == len(TEXT)
    store.put("once", b"new")
    assert read_whole(url) == b"new"


@on()
@pytest.mark.parametrize("protocol", ["simplecache", "filecache"])
def test_a_broken_download_leaves_no_copy(store, protocol, tmp_path, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, protocol, {"cache_storage": str(tmp_path)})
    url = f"{protocol}::{store.put('file', OLD)}"

    def break_for_good(request):
        if store.sent_bytes:
            return store.failure(503)
        return Cut(0.5) if request.method == "GET" and request.path[:13] != "/storage/v1/b" else None

    store.fault = break_for_good
    with pytest.raises(errors.UnavailableError):
        read_whole(url)
    assert not os.listdir(tmp_path)
    store.fault = lambda request: None
    assert read_whole(url) == OLD and [path.read_bytes() for path in tmp_path.iterdir()] == [OLD]


@on(Web)
def test_a_folder_that_cannot_hold_copies_is_not_a_missing_file(store, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "simplecache", {"cache_storage": f"{__file__}/below"})
    with pytest.raises(errors.FailedPreconditionError, match="cannot keep a local copy"):
        read_whole("simplecache::" + store.put("file", b"data"))


@on(Web)
def test_a_setting_that_would_have_no_effect_is_refused(store, monkeypatch):
    monkeypatch.setitem(fsspec.config.conf, "simplecache", {"compression": "gzip"})
    with pytest.raises(errors.InvalidArgumentError, match="does not take the settings.*compression"):
        read_whole("simplecache::" + store.put("file", b""))


# Archives.

ARCHIVES = pytest.mark.parametrize("name", ["stored.zip", "deflated.zip", "plain.tar", "packed.tar.gz"])


def archive(name, members):
    packed = io.BytesIO()
    if name.endswith(".zip"):
        method = zipfile.ZIP_STORED if name == "stored.zip" else zipfile.ZIP_DEFLATED
        with zipfile.ZipFile(packed, "w", method, compresslevel=0) as writer:
            for path, data in members.items():
                writer.writestr(zipfile.ZipInfo(path), data, method, 0)
        return packed.getvalue()
    with tarfile.open(fileobj=packed, mode="w") as writer:
        for path, data in members.items():
            member = tarfile.TarInfo(f"./{path}")
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            writer.addfile(member, io.BytesIO(data))
    return gzip.compress(packed.getvalue(), 0, mtime=0) if name.endswith(".gz") else packed.getvalue()


def inside(url, path):
    return f"{'zip' if url.endswith('.zip') else 'tar'}://{path}::{url}"


@on(S3)
@ARCHIVES
def test_a_large_member_is_downloaded_once(store, name):
    url = store.put(name, packed := archive(name, {"lines.txt": TEXT}))
    assert values(tf.data.TextLineDataset(inside(url, "lines.txt"))) == LINES
    assert store.sent_bytes < 1.25 * len(packed)


@on(Web)
@ARCHIVES
def test_the_index_is_read_once_for_many_members(store, name):
    members = {f"{number}.bin": OLD[number : number + 3000] for number in range(50)}
    url = store.put(name, packed := archive(name, members))
    assert {path: read_whole(inside(url, path)) for path in members} == members
    assert store.sent_bytes < 3 * len(packed)


@ARCHIVES
def test_folders_in_a_local_archive(name, tmp_path):
    (tmp_path / name).write_bytes(archive(name, TREE))
    url = str(tmp_path / name)
    assert names(inside(url, "")) == ["a/", "b/"] and names(inside(url, "b")) == ["4.bin"]
    assert gfile.glob(inside(url, "*/*.bin")) == [inside(url, path) for path in MATCHES]
    assert read_in_ranges(inside(url, "a/1.bin")) == OLD and read_whole(inside(url, "a/2.txt")) == b""
    for action, path in [(names, "a/1.bin"), (names, "c"), (gfile.stat, "a/1.bin/below"), (read_whole, "c")]:
        with pytest.raises(errors.NotFoundError):
            action(inside(url, path))
    with pytest.raises(errors.UnimplementedError, match="can only be read"):
        write(inside(url, "new"), b"")


def test_links_in_a_tar_file(tmp_path):
    (tmp_path / "a.tar").write_bytes(archive("a.tar", {"a/file": b"data", "b/link": "../a/file", "loop": "loop"}))
    assert read_whole(f"tar://b/link::{tmp_path}/a.tar") == b"data"
    assert not gfile.exists(f"tar://loop::{tmp_path}/a.tar")


@on(Web)
@ARCHIVES
def test_faults_and_replacements_under_an_archive(store, name):
    url = inside(f"{store.top}/{name}", "file")
    # Each is another version, so that its index is read again.
    versions = (archive(name, {"file": OLD, str(number): b""}) for number in itertools.count())
    work = (store, lambda: store.put(name, next(versions)), lambda: read_in_ranges(url))
    for fault in (Answer(503), Cut(0.5)):
        assert all(outcome == OLD for outcome in outcomes(*work, lambda fault=fault: fault))
    for outcome in outcomes(*work, lambda: store.put(name, archive(name, {"file": NEW})) and None):
        assert outcome in (OLD, NEW) or isinstance(outcome, errors.AbortedError)


@ARCHIVES
def test_a_damaged_archive_is_an_error(name, tmp_path):
    packed = archive(name, {"first": OLD[:1024], "second": NEW})
    cut, spoiled = tmp_path / f"cut-{name}", tmp_path / name
    cut.write_bytes(packed[:1700])
    with pytest.raises(errors.DataLossError, match="the archive is damaged"):
        names(inside(str(cut), ""))
    if name != "plain.tar":  # It has no checksums of its contents.
        spoiled.write_bytes(packed.replace(NEW[:10], bytes(10)))
        with pytest.raises(errors.DataLossError, match="CRC"):
            read_whole(inside(str(spoiled), "second"))


# Writers.


@on(S3)
def test_parts_have_one_size_while_many_are_left(store, monkeypatch):
    def sizes():
        store.requests.clear()
        upload = remote.Upload(b"s3://data/file")
        upload.append(OLD[:1500])
        return [len(request.body) for request in store.requests if request.method == "PUT"]

    monkeypatch.setattr(s3, "_PART_BYTES", 100)
    monkeypatch.setattr(s3, "_EQUAL_PARTS", 3)
    monkeypatch.setattr(s3, "_PARTS_OF_EACH_LARGER_SIZE", 2)
    assert sizes() == [100, 100, 100, 200, 200, 400, 400]
    settings = store.settings["s3"] | {"fixed_upload_size": True, "default_block_size": 300}
    monkeypatch.setitem(fsspec.config.conf, "s3", settings)
    assert sizes() == [300] * 5


@on(Gcs)
def test_an_upload_goes_on_where_the_store_says(store, monkeypatch):
    monkeypatch.setattr(gcs, "_CHUNK_BYTES", 100_000)
    store.most_kept = 70_000
    write("gs://data/file", OLD)
    assert store.files["file"].data == OLD


@on(Hub)
def test_a_file_is_written_to_the_hub_in_one_commit(store):
    write(f"{store.top}/folder/file", b"data")
    assert store.files["folder/file"].data == b"data"
    assert sum("/commit/" in request.path for request in store.requests) == 1
    gfile.remove(f"{store.top}/folder/file")
    assert not store.files


@on(S3, Gcs, Hub)
def test_writers_that_are_open_at_exit_are_finished(store):
    code = f"""
import atexit, headrace as tf
atexit.register(lambda: text.write(" and last"))
text = tf.io.gfile.GFile("{store.top}/text", "w")
text.write("first")
records = tf.io.TFRecordWriter("{store.top}/records", "GZIP")
records.write(b"record")
"""
    variables = {f"FSSPEC_{name.upper()}": json.dumps(settings) for name, settings in store.settings.items()}
    variables |= {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": store.endpoint} if isinstance(store, Hub) else {}
    subprocess.run([sys.executable, "-c", code], env=os.environ | variables, check=True, timeout=120)
    assert store.files["text"].data == b"first and last"
    assert values(tf.data.TFRecordDataset(f"{store.top}/records", "GZIP")) == [b"record"]


@on(S3, Gcs)
def test_writers_that_the_collector_finds_on_fsspecs_thread_are_finished(store):
    async def collect():
        gc.collect()

    gc.disable()
    try:
        cycle = [gfile.GFile(f"{store.top}/text", "w"), tf.io.TFRecordWriter(f"{store.top}/records", "GZIP")]
        for writer in cycle:
            writer.write("data")
        cycle.append(cycle)
        del cycle, writer
        fsspec.asyn.sync(fsspec.asyn.get_loop(), collect, timeout=60)
    finally:
        gc.enable()
    for thread in threading.enumerate():
        if thread.name == "headrace-close":
            thread.join()
    assert store.files["text"].data == b"data"
    assert values(tf.data.TFRecordDataset(f"{store.top}/records", "GZIP")) == [b"data"]
