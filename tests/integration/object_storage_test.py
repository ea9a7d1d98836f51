"""URLs, against a real S3 server and against fsspec's other file systems."""

import functools
import gzip
import http.server
import io
import itertools
import os
import random
import subprocess
import sys
import tarfile
import threading
import time
import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import s3_server
from s3_server import Fault

import headrace as tf
from headrace import tfds
from headrace._io import remote

Dataset = tf.data.Dataset
gfile = tf.io.gfile
# Together they fill several ranges, and several parts of an upload.
RECORDS = [random.Random(i).randbytes(200_000) for i in range(100)]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with s3_server.running(tmp_path_factory.mktemp("s3")) as proxy:
        write_records("s3://data/large", RECORDS)
        yield proxy


@pytest.fixture
def proxy(server, monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_PAUSE_SECONDS", 0.001)
    server.reset()
    yield server
    server.reset()


@pytest.fixture
def folder(proxy, request):
    return f"s3://data/{request.node.originalname}-{random.SystemRandom().getrandbits(32)}"


@pytest.fixture(params=["s3", "memory"])
def anywhere(folder, request):
    return folder.replace("s3://", f"{request.param}://")


def values(dataset):
    return list(dataset.as_numpy_iterator())


def put(url, contents):
    with gfile.GFile(url, "wb") as file:
        file.write(contents)
    return url


def write_records(url, records, compression=None):
    with tf.io.TFRecordWriter(url, compression) as writer:
        for record in records:
            writer.write(record)
    return url


def await_request(proxy, fits):
    deadline = time.monotonic() + 60
    while not any(map(fits, proxy.requests)):
        assert time.monotonic() < deadline, proxy.requests
        time.sleep(0.01)


def error_in_new_process(code, **variables):
    environment = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", f"import sys, headrace as tf\n{code}"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1, result.stderr
    return result.stderr.splitlines()[-1]


def test_every_reader_takes_a_url(anywhere):
    text = put(f"{anywhere}/é 1.csv", "1,2\n3,4\n")
    assert values(tf.data.TextLineDataset(text)) == [b"1,2", b"3,4"]
    assert values(tf.data.TextLineDataset(put(f"{anywhere}/a.gz", gzip.compress(b"a\nb")), "GZIP")) == [b"a", b"b"]
    assert values(tf.data.TextLineDataset(put(f"{anywhere}/empty", ""))) == []
    assert values(tf.data.FixedLengthRecordDataset(text, 4)) == [b"1,2\n", b"3,4\n"]
    assert values(tf.data.experimental.CsvDataset(text, [0, 0])) == [(1, 2), (3, 4)]
    assert values(Dataset.from_tensors(text).map(tf.io.read_file)) == [b"1,2\n3,4\n"]
    for compression in ("", "GZIP"):
        records = write_records(f"{anywhere}/records{compression}", [b"x", b"y"], compression)
        assert values(tf.data.TFRecordDataset(records, compression)) == [b"x", b"y"]
    index = tf.lookup.TextFileIndex
    lines = tf.lookup.TextFileInitializer(text, tf.string, index.WHOLE_LINE, tf.int64, index.LINE_NUMBER)
    assert tf.lookup.StaticHashTable(lines, -1).lookup(tf.constant("3,4")).numpy() == 1


def test_archives_and_tables_take_a_url(anywhere):
    archive, table = io.BytesIO(), io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        member = tarfile.TarInfo("sample.txt")
        member.size = 2
        tar.addfile(member, io.BytesIO(b"hi"))
    pyarrow.parquet.write_table(pyarrow.table({"x": [1, 2]}), table)
    samples = tf.data.WebDataset(put(f"{anywhere}/a.tar", archive.getvalue()), ["txt"])
    assert [sample["txt"] for sample in values(samples)] == [b"hi"]
    assert values(tf.data.ParquetDataset(put(f"{anywhere}/a.parquet", table.getvalue()))) == [{"x": 1}, {"x": 2}]


def test_patterns_and_file_operations(anywhere, tmp_path):
    names = [put(f"{anywhere}/{name}", name) for name in ("a/1.txt", "a/2.txt", "a/3.bin", "b/[4].txt")]
    assert gfile.glob(f"{anywhere}/*/*.txt") == [names[0], names[1], names[3]]
    assert values(Dataset.list_files(f"{anywhere}/a/[12].*", shuffle=False)) == [name.encode() for name in names[:2]]
    assert gfile.glob(f"{anywhere}/c/*") == []
    assert gfile.listdir(anywhere) == ["a", "b"] and gfile.isdir(f"{anywhere}/a")
    assert gfile.stat(names[0]).length == 7 and not gfile.exists(f"{anywhere}/a/1")
    tf.io.write_file(f"{anywhere}/written", "text")
    gfile.copy(f"{anywhere}/written", tmp_path / "copy")
    assert (tmp_path / "copy").read_text() == "text"
    gfile.rename(f"{anywhere}/b", f"{anywhere}/c")
    assert gfile.GFile(f"{anywhere}/c/[4].txt").read() == "b/[4].txt" and not gfile.exists(names[3])
    gfile.rmtree(f"{anywhere}/a")
    assert gfile.glob(f"{anywhere}/*/*") == [f"{anywhere}/c/[4].txt"]


def test_saves_and_caches_take_a_url(anywhere):
    Dataset.range(3).save(f"{anywhere}/saved")
    Dataset.load(f"{anywhere}/saved").map(lambda x: x * 2).save(f"{anywhere}/saved")
    assert values(Dataset.load(f"{anywhere}/saved")) == [0, 2, 4]
    for line in (b"a", b"b"):
        lines = tf.data.TextLineDataset(put(f"{anywhere}/source", line))
        assert values(lines.cache(f"{anywhere}/cache").repeat(2)) == [line] * 2
        assert values(lines.snapshot(f"{anywhere}/snapshots")) == [line]
    assert gfile.listdir(anywhere) == ["cache.headrace", "saved", "snapshots", "source"]


def test_a_local_cache_downloads_once(proxy, tmp_path):
    assert values(tf.data.TFRecordDataset("s3://data/large").cache(tmp_path / "cache")) == RECORDS
    proxy.reset()
    assert values(tf.data.TFRecordDataset("s3://data/large").cache(tmp_path / "cache")) == RECORDS
    assert [request.method for request in proxy.requests] == ["HEAD"]


def test_resuming_and_shuffling_globally(proxy):
    records = tf.data.TFRecordDataset("s3://data/large")
    for dataset in (records, records.global_shuffle(1, reshuffle_each_iteration=False)):
        first, second = dataset.as_numpy_iterator(), dataset.as_numpy_iterator()
        head = list(itertools.islice(first, 60))
        second.restore(first.save())
        assert sorted(head + list(second)) == sorted(RECORDS)


def test_ranges_are_fetched_at_once_and_only_once(proxy):
    proxy.delay = 0.3
    assert values(tf.data.TFRecordDataset("s3://data/large").repeat(2)) == RECORDS * 2
    assert proxy.most_delayed_at_once > 1
    starts = [request.start for request in proxy.requests if request.method == "GET"]
    assert len(starts) == 2 * len(set(starts))


@pytest.mark.parametrize("whole", [False, True])
def test_a_dropped_download_goes_on_at_its_offset(proxy, whole):
    contents = tf.io.read_file("s3://data/large").numpy()
    proxy.reset()
    # No answer is ever whole, so starting again would never end.
    proxy.fault = lambda request: Fault(cut_after=1_500_000) if request.method == "GET" else None
    if whole:
        assert tf.io.read_file("s3://data/large").numpy() == contents
    else:
        assert values(tf.data.TFRecordDataset("s3://data/large")) == RECORDS
    assert len(proxy.requests) > len(contents) // 1_500_000


def test_random_faults_change_nothing(proxy, folder):
    chance = random.Random(1)
    faults = [None] * 12 + [Fault(status=503), Fault(status=500), Fault(cut_after=0), Fault(cut_after=100)]
    proxy.fault = lambda _: chance.choice(faults)
    for _ in range(3):
        write_records(f"{folder}/records", RECORDS)
        assert values(tf.data.TFRecordDataset(Dataset.list_files(f"{folder}/*"))) == RECORDS


def test_an_upload_whose_last_answer_is_lost_succeeds(proxy, folder):
    lost = iter([Fault(cut_after=0)])
    proxy.fault = lambda request: (
        next(lost, None) if request.method == "POST" and "uploadId" in request.target else None
    )
    assert values(tf.data.TFRecordDataset(write_records(f"{folder}/records", RECORDS))) == RECORDS


def test_retries_are_bounded(proxy):
    proxy.fault = lambda _: Fault(status=503)
    with pytest.raises(tf.errors.UnavailableError, match="s3://data/large: gave up after 10 attempts.*503"):
        tf.io.read_file("s3://data/large")
    assert len(proxy.requests) == 10


def test_a_failed_save_keeps_the_earlier_one(proxy, folder):
    Dataset.range(3).save(folder)
    proxy.fault = lambda request: Fault(status=403) if "partNumber=2" in request.target else None
    with pytest.raises(tf.errors.OpError, match="dataset.headrace"):
        Dataset.from_tensor_slices(np.array(RECORDS, object)).save(folder)
    assert values(Dataset.load(folder)) == [0, 1, 2]
    await_request(proxy, lambda request: request.method == "DELETE")  # The parts are given back.


def test_an_object_that_is_replaced_is_never_mixed(anywhere):
    file = gfile.GFile(put(f"{anywhere}/file", b"a" * 1_000_000), "rb")
    assert file.read(1) == b"a"
    put(f"{anywhere}/file", b"b" * 1_000_000)
    with pytest.raises(tf.errors.AbortedError, match="replaced"):
        file.read()


def test_an_iterator_is_dropped_while_the_server_stalls(proxy):
    proxy.fault = lambda request: Fault(stall=True) if request.start else None
    iterator = tf.data.TFRecordDataset("s3://data/large").prefetch(50).as_numpy_iterator()
    assert next(iterator) == RECORDS[0]
    await_request(proxy, lambda request: request.start)
    del iterator
    proxy.reset()
    assert values(tf.data.TFRecordDataset("s3://data/large")) == RECORDS


def test_ctrl_c_while_the_server_stalls(proxy):
    proxy.fault = lambda _: os.kill(child.pid, 2) or Fault(stall=True)
    heed = "import signal; signal.signal(2, signal.default_int_handler)"  # A background job starts out deaf to it.
    for code in ("next(iter(tf.data.TFRecordDataset(url)))", "tf.io.read_file(url)", "tf.io.gfile.exists(url)"):
        command = [sys.executable, "-c", f"{heed}; import headrace as tf; url = 's3://data/large'; {code}"]
        child = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert child.communicate(timeout=120)[1].splitlines()[-1].startswith("KeyboardInterrupt")


def test_a_forked_child_reads_too(proxy):
    code = """
import os, headrace as tf
count = lambda: len(list(tf.data.TFRecordDataset('s3://data/large')))
assert count() == 100
if os.fork() == 0:
    os._exit(count())
assert os.waitstatus_to_exitcode(os.wait()[1]) == count() == 100
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_what_is_missing_is_named(proxy):
    with pytest.raises(tf.errors.NotFoundError, match="s3://data/absent: there is no such file"):
        values(tf.data.TFRecordDataset("s3://data/absent"))
    for action in (
        lambda: values(tf.data.TFRecordDataset("s3://absent/file")),
        lambda: values(Dataset.list_files("s3://absent/*")),
        lambda: tf.io.read_file("s3://absent/file"),
        lambda: Dataset.range(1).save("s3://absent/saved"),
        lambda: Dataset.load("s3://absent/saved"),
        lambda: tf.data.ImageFolderDataset("s3://absent/photos"),
        lambda: tfds.load("mnist", data_dir="s3://absent/tfds"),
        lambda: tfds.builder_from_directory("s3://absent/tfds/mnist/3.0.1"),
    ):
        with pytest.raises(tf.errors.NotFoundError, match="there is no bucket 'absent'"):
            action()
    with pytest.raises(tf.errors.UnimplementedError, match="no file system for nonsense://"):
        tf.io.read_file("nonsense://file")


@pytest.mark.parametrize(
    "variables, cause",
    [
        ({"AWS_SECRET_ACCESS_KEY": "wrong"}, "access was refused (SignatureDoesNotMatch"),
        ({"AWS_ACCESS_KEY_ID": "unknown"}, "access was refused (InvalidAccessKeyId"),
        ({"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}, "there are no credentials"),
    ],
)
def test_refused_credentials_are_named(proxy, variables, cause):
    assert cause in error_in_new_process("list(tf.data.TFRecordDataset('s3://data/large'))", **variables)
    assert len(proxy.requests) < 5


def test_a_refused_write_is_named(proxy):
    error = error_in_new_process("tf.data.Dataset.range(1).save('s3://data/x')", AWS_ACCESS_KEY_ID=s3_server.READER_KEY)
    assert "PermissionDeniedError" in error and "AccessDenied" in error


@pytest.mark.parametrize(
    "module, url, extra",
    [("s3fs", "s3://data/a", "s3"), ("fsspec", "s3://data/a", "s3"), ("fsspec", "zip://a", "fsspec")],
)
def test_a_missing_extra_names_its_command(proxy, module, url, extra):
    error = error_in_new_process(f"sys.modules[{module!r}] = None; tf.io.read_file({url!r})")
    assert f"pip install 'headrace[{extra}]'" in error


def test_chained_urls(folder):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("lines.txt", "a\nb\n")
    url = put(f"{folder}/a.zip", archive.getvalue())
    assert values(tf.data.TextLineDataset(f"zip://lines.txt::{url}")) == [b"a", b"b"]
    assert values(tf.data.TFRecordDataset("simplecache::s3://data/large")) == RECORDS


def test_http_without_ranges(tmp_path):
    write_records(tmp_path / "records", RECORDS)
    write_records(tmp_path / "small", RECORDS[:2])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer((s3_server.HOST, 0), handler) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        top = f"http://{s3_server.HOST}:{web.server_port}"
        assert values(tf.data.TFRecordDataset(f"{top}/small")) == RECORDS[:2]
        with pytest.raises(tf.errors.FailedPreconditionError, match="simplecache::"):
            values(tf.data.TFRecordDataset(f"{top}/records"))
        assert values(tf.data.TFRecordDataset(f"simplecache::{top}/records")) == RECORDS
        web.shutdown()
