"""What pipelines hold, and what happens when memory or threads run out. Each case has a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

import headrace as tf

PRELUDE = """
import resource
import headrace as tf
D = tf.data.Dataset

def mib(key):
    return next(int(line.split()[1]) >> 10 for line in open("/proc/self/status") if line.startswith(key))

def allow_only(more_mib):
    resource.setrlimit(resource.RLIMIT_AS, (mib("VmSize") + more_mib << 20, resource.RLIM_INFINITY))
"""


def run(code):
    """The last word that a program printed. It must exit with status 0."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(code)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()[-1]


def growth_mib(statement):
    return int(run(f"before = mib('VmHWM')\n{statement}\nprint(mib('VmHWM') - before)"))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """An expression for a dataset of 256 MB, in records of 1,000 bytes."""
    path = str(tmp_path_factory.mktemp("records") / "file")
    with tf.io.TFRecordWriter(path) as writer:
        for number in range(8192):
            writer.write(b"%1000d" % number)
    return f"tf.data.TFRecordDataset([{path!r}] * 32)"


@pytest.mark.parametrize(
    "keep",
    [
        "next(iter({}.shard(256, 0).batch(4096)))",
        "next(iter({}.shard(256, 0).batch(4096, num_parallel_calls=2)))",
        "next(iter({}.shard(256, 0).padded_batch(4096)))",
        "next(iter({}.shard(256, 0).window(4096)))",
        "next(iter({}.shard(256, 0).map(tf.strings.strip).batch(4096)))",
        "next(iter({}.shard(256, 0).group_by_window(lambda r: tf.constant(0, tf.int64), lambda k, w: w, 4096)))",
        "next(iter({}.filter(lambda r: tf.strings.substr(r, 998, 2) == '00').batch(4096)))",
        "next(iter({}.map(lambda r: tf.strings.substr(r, 0, 24)).batch(1 << 18)))",
        "import time; next(iterator := iter({}.shard(256, 0).prefetch(4096))); time.sleep(1)",
        "list({}.shard(256, 0))",
    ],
)
def test_records_that_are_kept_free_their_blocks(records, keep):
    assert growth_mib(keep.format(records)) < 100


@pytest.mark.parametrize("calls", [None, 2])
@pytest.mark.parametrize("rest", ["", ".map(lambda text: tf.strings.length(text)).batch(512)"])
def test_a_vectorized_map_makes_few_large_strings_at_once(calls, rest):
    large = f"D.range(1024).map(lambda i: tf.strings.join([tf.strings.as_string(i), 'x' * 2**20]), {calls})"
    options = "options = tf.data.Options()\noptions.autotune.ram_budget = 32 << 20\n"
    assert growth_mib(f"{options}for _ in {large}{rest}.with_options(options): pass") < 120


@pytest.mark.parametrize(
    "pipeline",
    [
        "D.counter().shuffle(10**10)",
        "D.counter().shuffle(10**10).ignore_errors().map(lambda x: x + 1, 2).prefetch(2)",
        "D.counter().window(10**10)",
        "D.counter().unique().skip(10**10)",
        "D.counter().cache().skip(10**10)",
        "D.counter().map(lambda x: tf.strings.as_string(x, width=99), 2).batch(10**10)",
        "D.range(4).interleave(lambda _: D.counter().shuffle(10**10), num_parallel_calls=2)",
        "D.range(4).map(lambda _: D.counter().shuffle(10**10).take(1).get_single_element(), 2)",
    ],
)
def test_running_out_of_memory_is_an_error(pipeline):
    code = f"""
        dataset = {pipeline}
        allow_only(300)
        try:
            next(iter(dataset))
        except (tf.errors.ResourceExhaustedError, MemoryError):
            del dataset
            print(sum(D.range(5).prefetch(1).as_numpy_iterator()))
    """
    assert run(code) == "10"


@pytest.mark.parametrize("threads", [0, 1])
@pytest.mark.parametrize(
    "pipeline",
    [
        "D.range(300).map(slow, 8).prefetch(4).map(slow, 4).batch(7, num_parallel_calls=2).unbatch()",
        "D.range(3).interleave(lambda i: D.range(i, 300, 3).map(slow, 2), 3, 1, 3, deterministic=False)",
        "D.from_generator(lambda: range(300), output_signature=tf.TensorSpec([], tf.int64)).prefetch(2)",
    ],
)
def test_without_threads_stages_run_narrower(pipeline, threads):
    code = f"""
        slow = lambda x: tf.ensure_shape(tf.numpy_function(lambda y: y, [x], tf.int64), [])
        dataset = {pipeline}
        allow_only(6 + 8 * {threads})  # A stack has 8 MiB.
        print(sorted(dataset.as_numpy_iterator()) == list(range(300)))
    """
    assert run(code) == "True"
