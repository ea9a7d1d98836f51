import subprocess
import sys

import numpy as np
import pytest

import headrace as tf
from headrace import _core

Dataset = tf.data.Dataset
experimental = tf.data.experimental


def values(dataset):
    return [tf.nest.map_structure(lambda x: np.asarray(x).tolist(), each) for each in dataset.as_numpy_iterator()]


def fingerprint(dataset):
    return int(dataset.fingerprint())


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_a_stored_pipeline_keeps_tables_seeds_and_nested_datasets():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)
    words = Dataset.from_tensor_slices(tf.ragged.constant([["a"], ["b", "c"], []])).map(table.lookup)
    dataset = Dataset.range(2).flat_map(lambda _: words).shuffle(4, seed=1)
    loaded = experimental.from_graph_def(experimental.to_graph_def(dataset))
    assert values(loaded) == values(dataset)


def test_a_spec_gives_elements_their_structure_back():
    dataset = Dataset.range(2).map(lambda x: {"b": x, "a": tf.cast(x, tf.float32)})
    stored = experimental.to_graph_def(dataset)
    assert values(experimental.from_graph_def(stored)) == [(0.0, 0), (1.0, 1)]
    assert values(experimental.from_graph_def(stored, dataset.element_spec)) == values(dataset)
    with pytest.raises(ValueError, match="does not fit"):
        experimental.from_graph_def(stored, tf.TensorSpec([], tf.int64))


def test_what_cannot_be_stored_or_loaded_says_why():
    with pytest.raises(tf.errors.FailedPreconditionError, match="cannot be stored"):
        experimental.to_graph_def(Dataset.range(2).map(lambda x: tf.numpy_function(abs, [x], tf.int64)))
    stored = experimental.to_graph_def(Dataset.range(2).take(1))
    with pytest.raises(tf.errors.NotFoundError, match="FakeDataset"):
        experimental.from_graph_def(stored.replace(b"TakeDataset", b"FakeDataset"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="damaged"):
        experimental.from_graph_def(stored[:-20])
    with pytest.raises(TypeError, match="bytes"):
        experimental.from_graph_def("range(2)")


def test_optimize_graph_def_runs_just_the_named_passes():
    stored = experimental.to_graph_def(Dataset.range(3).skip(0).map(lambda x: -x))
    optimized = experimental.optimize_graph_def(stored, ["noop_elimination"], [])
    assert b"SkipDataset" not in optimized
    assert b"ParallelMap" not in optimized
    assert values(experimental.from_graph_def(optimized)) == [0, -1, -2]
    with pytest.raises(tf.errors.InternalError, match="fly"):
        experimental.optimize_graph_def(stored, ["fly"])
    with pytest.raises(TypeError, match="list of strings"):
        experimental.optimize_graph_def(stored, "noop_elimination")


def test_a_fingerprint_is_the_same_in_another_process():
    source = "tf.data.Dataset.range(5).shuffle(3).map(lambda x: x * 2 + tf.random.uniform([], 0, 5, tf.int64))"
    printed = python("-c", f"import headrace as tf; print(int({source}.fingerprint()))")
    tf.random.set_seed(None)
    assert int(printed.stdout) == fingerprint(eval(source))


def test_a_callback_counts_by_its_code_and_what_it_holds():
    def adding(amount):
        return Dataset.range(3).map(lambda x: tf.numpy_function(lambda y: y + amount, [x], tf.int64))

    assert fingerprint(adding(1)) == fingerprint(adding(1)) != fingerprint(adding(2))


def test_explain_says_why_a_pass_did_not_fire():
    dataset = Dataset.range(3).map(lambda x: tf.numpy_function(abs, [x], tf.int64), name="absolute")
    assert "its function has side effects" in dataset.explain()
    assert "absolute" in dataset.explain("dot")
    with pytest.raises(ValueError, match="format"):
        dataset.explain("xml")


def test_latency_stats_count_each_edge():
    options = tf.data.Options()
    options.experimental_optimization.latency_all_edges = True
    iterator = iter(Dataset.range(6, name="numbers").batch(2, name="pairs").with_options(options))
    assert len(list(iterator)) == 3
    stats = iterator.latency_stats()
    assert (stats["record_latency_numbers"].count, stats["record_latency_pairs"].count) == (6, 3)
    assert sum(stats["record_latency_pairs"].buckets.values()) == 3
    assert iter(Dataset.range(1)).latency_stats() == {}


def test_auto_shard_gives_each_file_to_one_worker(tmp_path):
    for number in range(5):
        (tmp_path / f"{number}.txt").write_text(f"{number}\n{number}\n")
    dataset = Dataset.list_files(str(tmp_path / "*.txt")).interleave(tf.data.TextLineDataset).cache()
    shares = [sorted(values(experimental.auto_shard(dataset, 2, index))) for index in range(2)]
    assert shares == [[b"0", b"0", b"2", b"2", b"4", b"4"], [b"1", b"1", b"3", b"3"]]


def test_auto_shard_follows_the_policy():
    def share(dataset, policy):
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = experimental.AutoShardPolicy[policy]
        return values(experimental.auto_shard(dataset.with_options(options), 2, 1))

    assert share(Dataset.range(4), "AUTO") == [1, 3]
    assert share(Dataset.range(4), "OFF") == [0, 1, 2, 3]
    assert share(Dataset.range(4).shard(experimental.SHARD_HINT, experimental.SHARD_HINT).batch(2), "HINT") == [[1, 3]]
    with pytest.raises(tf.errors.NotFoundError, match="by file"):
        share(Dataset.range(4), "FILE")


def test_op_determinism_calls_a_stateful_function_in_order():
    calls = []

    def record(x):
        calls.append(int(x))
        return x

    dataset = Dataset.range(200).map(lambda x: tf.numpy_function(record, [x], tf.int64), 8, deterministic=False)
    tf.config.experimental.enable_op_determinism()
    try:
        assert "parallel_map" not in dataset.explain().partition("As it runs:")[2].partition("Passes:")[0]
        assert values(dataset) == calls == list(range(200))
    finally:
        _core.set_op_determinism(False)


def test_the_command_runs_a_pipeline_from_python(tmp_path):
    path = tmp_path / "graph.pb"
    dataset = Dataset.range(3).map(lambda x: x * x)
    path.write_bytes(experimental.to_graph_def(dataset))
    assert python("-m", "headrace", "run", str(path), "--print").stdout.startswith("0\n1\n4\n")
    assert python("-m", "headrace", "fingerprint", str(path)).stdout == f"{fingerprint(dataset):016x}\n"
    assert python("-m", "headrace", "fly").returncode == 2
