"""Ctrl-C, dropped iterators, exits, forks and threads. A case that could hang has a process of its own."""

import contextlib
import gc
import os
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from pathlib import Path

import pytest

import headrace as tf

PATIENCE = 60  # Seconds. It tells a hang from a slow machine, and measures nothing.

PRELUDE = """
import os, signal, sys, threading, time
import headrace as tf
D = tf.data.Dataset
AUTOTUNE = tf.data.AUTOTUNE
INT = tf.TensorSpec([], tf.int64)
signal.signal(signal.SIGINT, signal.default_int_handler)
os.mkfifo("fifo")
endless = D.range(1 << 62)
never = endless.filter(lambda x: x < 0)

def stall(*args):
    threading.Event().wait()

def wait_behind_another_thread(dataset):
    iterator = iter(dataset)
    threading.Thread(target=next, args=[iterator], daemon=True).start()
    time.sleep(0.1)
    next(iterator)

def spin(x):
    return tf.while_loop(lambda i: i >= 0, lambda i: [i], [x])[0]
"""


def run(folder, code):
    """What a program printed. It must exit with status 0 and no complaint."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.01)
    return condition()


WAITS = [
    "next(iter(never))",
    "next(iter(never.prefetch(1)))",
    "next(iter(never.batch(4).ignore_errors().repeat()))",
    "next(iter(endless.skip(1 << 61)))",
    "next(iter(endless.shard(1 << 61, 1 << 60)))",
    "next(iter(endless.filter(lambda x: x < 9).shuffle(10)))",
    "next(iter(endless.flat_map(lambda x: D.range(0))))",
    "next(iter(endless.interleave(lambda x: never, 2, num_parallel_calls=2)))",
    "next(iter(endless.map(lambda x: x * 0).unique().skip(1)))",
    "next(iter(endless.map(lambda x: tf.zeros([0])).unbatch()))",
    "next(iter(endless.map(lambda x: 1 // (x * 0)).take(1 << 61).ignore_errors()))",
    "next(iter(D.range(0).repeat(1 << 62)))",
    "next(iter(D.range(1).map(spin)))",
    "next(iter(D.range(9).map(spin, num_parallel_calls=2).batch(2)))",
    "next(iter(D.range(1).map(lambda x: endless.reduce(x, lambda a, b: b))))",
    "next(iter(D.from_generator(stall, output_signature=INT)))",
    "next(iter(D.from_generator(stall, output_signature=INT).prefetch(1).ignore_errors()))",
    "next(iter(D.range(9).map(lambda x: tf.py_function(stall, [x], tf.int64), num_parallel_calls=2)))",
    "next(iter(tf.data.TextLineDataset('fifo')))",
    "next(iter(tf.data.TFRecordDataset(['fifo'] * 2, 'GZIP', num_parallel_reads=2).ignore_errors()))",
    "next(iter(tf.data.FixedLengthRecordDataset('/dev/zero', 2, 1 << 31).skip(1 << 61)))",
    "next(iter(D.from_tensors('fifo').map(tf.io.read_file).ignore_errors()))",
    "tf.io.read_file('fifo')",
    "tf.io.gfile.GFile('fifo').read()",
    "tf.io.TFRecordWriter('fifo').write(b'')",
    "os.open('fifo', os.O_RDWR), tf.io.write_file('fifo', bytes(1 << 20))",
    "endless.reduce(tf.constant(0, tf.int64), lambda a, b: b)",
    "never.get_single_element()",
    "D.from_generator(stall, output_signature=INT).prefetch(1).reduce(0, lambda a, b: a)",
    "D.from_generator(stall, output_signature=INT).prefetch(1).get_single_element()",
    "tf.data.TextLineDataset('fifo').prefetch(1).reduce(0, lambda a, b: a)",
    "wait_behind_another_thread(tf.data.TextLineDataset('fifo'))",
]


@pytest.mark.parametrize("wait", WAITS)
def test_ctrl_c_ends_a_wait_and_the_program_goes_on(tmp_path, wait):
    code = f"""
        try:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            {wait}
        except KeyboardInterrupt:
            print(sum(D.range(5).prefetch(1).as_numpy_iterator()))
    """
    assert run(tmp_path, code) == "10\n"


INTERRUPTED = [
    "D.range(12).map(slow)",
    "D.range(12).map(slow, 2).shuffle(3).batch(2).unbatch().prefetch(1)",
    "D.range(12).map(slow).ignore_errors().cache().with_options(unoptimized)",
    "D.range(12).map(slow).map(lambda x: {'x': x, 'y': tf.random.uniform([])}).with_options(unoptimized)",
    "D.range(24).for_rank(0, 2).map(slow).map(lambda x: x // 2)",
]


@pytest.mark.parametrize("start", ["iter", "D.as_numpy_iterator"])
@pytest.mark.parametrize("pipeline", INTERRUPTED)
def test_next_goes_on_after_ctrl_c(tmp_path, pipeline, start):
    code = f"""
        def wait(x):
            if x in due:
                due.remove(x)
                os.kill(os.getpid(), signal.SIGINT)
                time.sleep(0.1)
            return x

        slow = lambda x: tf.ensure_shape(tf.numpy_function(wait, [x], tf.int64), [])
        unoptimized = tf.data.Options()
        unoptimized.experimental_optimization.apply_default_optimizations = False
        unoptimized.autotune.enabled = False
        due, seen = {{0, 8}}, []
        iterator = {start}({pipeline})
        while True:
            try:
                seen += iterator
                break
            except KeyboardInterrupt:
                pass
        print(sorted(int(tf.nest.flatten(x)[0]) for x in seen) == list(range(12)), due)
    """
    assert run(tmp_path, code) == "True set()\n"


def test_signals_lose_nothing_of_a_fast_pipeline(tmp_path):
    code = """
        class Alarm(Exception):
            pass

        def ring(*_):
            raise Alarm

        signal.signal(signal.SIGALRM, ring)
        iterator, seen = iter(D.range(50_000).shuffle(9).enumerate()), []
        while True:
            try:
                signal.setitimer(signal.ITIMER_REAL, 0.01)
                seen += iterator
                signal.setitimer(signal.ITIMER_REAL, 0)
                break
            except Alarm:
                pass
        print([int(i) for i, _ in seen] == sorted(int(x) for _, x in seen) == list(range(50_000)))
    """
    assert run(tmp_path, code) == "True\n"


def test_after_ctrl_c_a_generator_says_that_it_cannot_go_on(tmp_path):
    code = """
        iterator = iter(D.from_generator(lambda: (i or stall() for i in [1, 0]), output_signature=INT))
        next(iterator)
        try:
            threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
            next(iterator)
        except KeyboardInterrupt:
            pass
        try:
            next(iterator)
        except tf.errors.FailedPreconditionError as error:
            print("interrupted" in error.message, "generator" in error.message)
    """
    assert run(tmp_path, code) == "True True\n"


def open_files(folder):
    links = []
    for descriptor in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            links.append(descriptor.readlink())
    return [link for link in links if link.parent == folder.resolve()]


@pytest.mark.parametrize(
    "read", [tf.data.TextLineDataset, lambda path: tf.data.Dataset.from_tensors(path).map(tf.io.read_file)]
)
def test_dropping_an_iterator_ends_its_read_of_a_silent_fifo(tmp_path, read):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "file").write_text("a")
    paths = tf.data.Dataset.from_tensor_slices([str(tmp_path / "file"), str(tmp_path / "fifo")])
    iterator = paths.interleave(read, cycle_length=2, num_parallel_calls=2).prefetch(2).as_numpy_iterator()
    assert next(iterator) == b"a"
    assert eventually(lambda: tmp_path.resolve() / "fifo" in open_files(tmp_path))
    del iterator
    assert eventually(lambda: not open_files(tmp_path))


def test_a_fifo_carries_more_than_it_holds(tmp_path):
    os.mkfifo(path := str(tmp_path / "fifo"))
    contents = bytes(range(256)) * 4096
    writer = threading.Thread(target=tf.io.write_file, args=[path, contents], daemon=True)
    writer.start()
    assert tf.io.read_file(path).numpy() == contents
    writer.join()


def test_dropping_an_iterator_closes_its_generator_and_frees_its_callbacks():
    closed = threading.Event()

    def count():
        try:
            yield from range(1 << 30)
        finally:
            closed.set()

    def build():
        def double(x):
            return 2 * x

        numbers = tf.data.Dataset.from_generator(count, output_signature=tf.TensorSpec([], tf.int64))
        doubled = numbers.map(lambda x: tf.numpy_function(double, [x], tf.int64), num_parallel_calls=2)
        return iter(doubled.prefetch(4)), weakref.ref(double)

    iterator, callback = build()
    next(iterator)
    del iterator
    assert closed.wait(PATIENCE)
    assert eventually(lambda: gc.collect() >= 0 and callback() is None)


BUSY = [
    "endless.map(lambda x: tf.fill([1 << 14], x), num_parallel_calls=2).batch(4).prefetch(1 << 10)",
    "D.range(1).concatenate(never).prefetch(2)",
    "endless.map(lambda x: tf.py_function(lambda y: y + 1, [x], tf.int64), num_parallel_calls=4).prefetch(1 << 20)",
    "D.from_generator(lambda: range(1 << 40), output_signature=INT).prefetch(1 << 20)",
    "D.from_tensors('a').concatenate(tf.data.TextLineDataset('fifo')).prefetch(2)",
]


@pytest.mark.parametrize("pipeline", BUSY)
def test_a_program_exits_while_its_pipelines_are_busy(tmp_path, pipeline):
    code = f"""
        def consume():
            for _ in {pipeline}:
                pass

        threading.Thread(target=consume, daemon=True).start()
        iterator = iter({pipeline})
        next(iterator)
        print("done")
    """
    assert run(tmp_path, code) == "done\n"


def test_a_daemon_thread_may_wait_in_next_after_python_has_ended(tmp_path):
    code = """
        import ctypes
        # Each looks for signals at its own times, so that some do so only after the end.
        for iterator in [iter(tf.data.TextLineDataset("fifo")) for _ in range(20)]:
            threading.Thread(target=next, args=[iterator], daemon=True).start()
            time.sleep(0.003)
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(300_000), None)
    """
    assert run(tmp_path, code) == ""


def test_children_forked_from_a_busy_parent_run_its_dataset(tmp_path):
    code = """
        def work(x):
            text = tf.strings.regex_replace(tf.strings.as_string(x * 7919), "[0-4]+[5-9]", "-")
            return x + 0 * tf.cast(tf.strings.length(text), tf.int64) + tf.reduce_sum(tf.fill([1 << 13], 0 * x))

        dataset = D.range(200).cache().map(work, num_parallel_calls=2)
        dataset = dataset.map(lambda x: tf.numpy_function(lambda y: y, [x], tf.int64), num_parallel_calls=2)
        is_right = lambda: list(dataset.as_numpy_iterator()) == list(range(200))
        stop = threading.Event()

        def keep_busy():
            while not stop.is_set():
                assert is_right()

        thread = threading.Thread(target=keep_busy)
        thread.start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                signal.alarm(30)
                os._exit(0 if is_right() else 1)
            assert os.waitpid(child, 0)[1] == 0
        stop.set()
        thread.join()
        print("done")
    """
    assert run(tmp_path, code) == "done\n"


def test_a_child_is_told_that_it_cannot_use_its_parents_iterator(tmp_path):
    code = """
        iterator = D.range(10_000).map(lambda x: tf.fill([1 << 12], x), num_parallel_calls=2).as_numpy_iterator()
        next(iterator)
        if (child := os.fork()) == 0:
            signal.alarm(30)
            try:
                next(iterator)
            except tf.errors.FailedPreconditionError as error:
                print("fork" in error.message)
            sys.exit()
        print(os.waitpid(child, 0)[1], next(iterator)[0])
    """
    assert run(tmp_path, code) == "True\n0 1\n"


@pytest.mark.parametrize("importer", ["lambda: __import__('slow')", "lambda: list(D.range(1).map(importing))"])
def test_a_child_may_import_what_another_thread_was_importing(tmp_path, importer):
    (tmp_path / "slow.py").write_text("import __main__, time\n__main__.begun.set()\ntime.sleep(0.5)\nvalue = 7")
    code = f"""
        begun = threading.Event()
        importing = lambda x: tf.numpy_function(lambda y: y + __import__('slow').value, [x], tf.int64)
        threading.Thread(target={importer}).start()
        begun.wait()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(int(next(iter(D.range(1).map(importing)))))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert run(tmp_path, code) == "7\n"


def test_a_fork_may_come_during_the_first_use(tmp_path):
    code = """
        work = lambda: sum(D.range(9).map(lambda x: tf.where(x > 4, x, -x), 2).prefetch(1).as_numpy_iterator())
        thread = threading.Thread(target=work)
        thread.start()
        children = []
        while thread.is_alive() and len(children) < 20:
            if (child := os.fork()) == 0:
                signal.alarm(50)
                os._exit(int(work() != 16))
            children.append(child)
        print(any(os.waitpid(child, 0)[1] for child in children))
    """
    assert run(tmp_path, code) == "False\n"


@pytest.mark.parametrize("leave", ["sys.exit()", "writer.close(), sys.exit()"])
@pytest.mark.parametrize(
    ("writer", "read"),
    [
        ("tf.io.TFRecordWriter('file')", "tf.data.TFRecordDataset('file')"),
        ("tf.io.TFRecordWriter('file', 'GZIP')", "tf.data.TFRecordDataset('file', 'GZIP')"),
        ("tf.io.gfile.GFile('file', 'w')", "tf.data.TextLineDataset('file')"),
        ("tf.io.gfile.GFile('file', 'a')", "tf.data.TextLineDataset('file')"),
    ],
)
def test_a_child_leaves_its_parents_writers_alone(tmp_path, writer, read, leave):
    code = f"""
        writer = {writer}
        writer.write("parent")
        if os.fork() == 0:
            try:
                writer.write("child")
            except tf.errors.FailedPreconditionError:
                {leave}
        print(os.wait()[1])
        writer.close()
        print(list({read}.as_numpy_iterator()))
    """
    assert run(tmp_path, code) == "0\n[b'parent']\n"


@pytest.mark.parametrize(("fail", "kind"), [(lambda x: {}[int(x)], KeyError), (lambda x: int("x"), ValueError)])
def test_an_exception_that_the_interpreter_raises_is_the_cause(fail, kind):
    with pytest.raises(tf.errors.OpError, match=kind.__name__) as caught:
        list(tf.data.Dataset.range(1).map(lambda x: tf.numpy_function(fail, [x], tf.int64)))
    assert isinstance(caught.value.__cause__, kind)
    assert caught.value.__cause__.__traceback__ is not None


def test_threads_that_share_an_iterator_get_each_element_once():
    dataset = tf.data.Dataset.range(3000).map(lambda x: tf.numpy_function(lambda y: y, [x], tf.int64))
    iterator = dataset.as_numpy_iterator()
    shares = [[] for _ in range(4)]
    threads = [threading.Thread(target=share.extend, args=[iterator]) for share in shares]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all(share == sorted(share) for share in shares)
    assert sorted(x for share in shares for x in share) == list(range(3000))
