"""Dataset.distribute, on a cluster of three nodes on this machine. Only the two beside the head run workers."""

import gc
import itertools
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import ray
from ray.cluster_utils import Cluster
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

import headrace as tf
from headrace._integrations.ray import actors, trainer

Dataset = tf.data.Dataset
NODE = {"node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20, "include_dashboard": False}


@pytest.fixture(scope="module")
def cluster():
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
    quick = {"health_check_initial_delay_ms": 1000, "health_check_period_ms": 500}
    cluster = Cluster(initialize_head=True, head_node_args={**NODE, "num_cpus": 0, "_system_config": quick})
    try:
        for _ in range(2):
            cluster.add_node(**NODE, num_cpus=1)
        ray.init(address=cluster.address, _node_ip_address="127.0.0.1")
        yield cluster
    finally:
        ray.shutdown()
        cluster.shutdown()


@pytest.fixture(autouse=True)
def free_workers():
    yield
    gc.collect()


def stamped(dataset, seconds=0.0):
    """Pairs each element with the process that made it, which takes that long over it."""

    def pid(_):
        time.sleep(seconds)
        return np.int64(os.getpid())

    return dataset.map(lambda x: (x, tf.ensure_shape(tf.numpy_function(pid, [x], tf.int64), [])))


def kill_worker(cluster, pid):
    raylets = {node.all_processes["raylet"][0].process.pid for node in cluster.worker_nodes}
    assert psutil.Process(int(pid)).ppid() in raylets
    os.kill(pid, signal.SIGKILL)


def test_each_pass_has_every_element_once_and_its_own_draws(cluster, tmp_path):
    for file in range(6):
        (tmp_path / f"{file}.txt").write_text("".join(f"{i}\n" for i in range(100 * file, 100 * file + 100)))
    lines = Dataset.list_files(str(tmp_path / "*.txt")).interleave(tf.data.TextLineDataset).shuffle(50)
    dataset = lines.map(lambda line: {"line": line, "noise": tf.random.uniform([], dtype=tf.float64)}).batch(16)
    spread, noise = dataset.distribute(2), set()
    assert spread.element_spec == dataset.element_spec
    next(iter(spread))  # A pass that is dropped takes nothing from the others.
    for _ in range(2):
        rows = list(spread.unbatch().as_numpy_iterator())
        assert sorted(int(row["line"]) for row in rows) == list(range(600))
        noise |= {row["noise"] for row in rows}
    assert len(noise) == 1200
    next(iterator := iter(spread))
    with pytest.raises(tf.errors.FailedPreconditionError, match="cannot be saved"):
        iterator.save()


def test_errors_and_ragged_elements_arrive(cluster):
    texts = Dataset.from_tensor_slices(["1", "x", "3", "4"])
    dataset = texts.map(lambda s: tf.range(tf.strings.to_number(s, tf.int32))).ragged_batch(1).distribute(1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="x"):
        list(dataset)
    assert sorted(batch.to_list() for batch in dataset.ignore_errors()) == [[[0]], [[0, 1, 2]], [[0, 1, 2, 3]]]


def test_a_change_of_a_variable_is_noticed_by_trainers_and_tasks(cluster):
    scale = tf.Variable(3, dtype=tf.int64, name="scale")
    dataset = Dataset.range(4).map(lambda x: x * scale)
    spread, stored = dataset.distribute(1), ray.put(dataset)

    @ray.remote(num_cpus=0)
    def total(copy):
        return int(sum(copy))

    assert sum(spread) == ray.get(total.remote(stored)) == 18
    scale.assign(4)
    with pytest.raises(tf.errors.FailedPreconditionError, match="'scale' has changed"):
        sum(spread)
    with pytest.raises(ray.exceptions.RayTaskError, match="'scale' has changed"):
        ray.get(total.remote(stored))


def test_trainers_share_each_epoch(cluster):
    @ray.remote(num_cpus=0)
    def train(dataset):
        return [[int(x) for x, _ in dataset.as_numpy_iterator()] for _ in range(2)]

    shares = stamped(Dataset.range(200), 0.005).distribute(2, num_trainers=2)
    for first, second in zip(*ray.get([train.remote(share) for share in shares], timeout=300)):
        assert sorted(first + second) == list(range(200))


def first(count, share):
    return [int(x) for x in itertools.islice(share.as_numpy_iterator(), count)]


def read_in_turns(shares):
    """One complete pass of each share."""
    rows = itertools.zip_longest(*(share.as_numpy_iterator() for share in shares))
    return sorted(int(x) for row in rows for x in row if x is not None)


def test_looks_and_abandoned_passes_leave_the_epoch_whole(cluster):
    # The splits have other elements in each epoch, so trainers that were out of step would overlap.
    shares = Dataset.range(8000).global_shuffle().distribute(2, num_trainers=2)
    everything = list(range(8000))
    first(1, shares[0])
    assert read_in_turns(shares) == everything
    first(2500, shares[0]), first(1, shares[1]), first(1, shares[1])
    assert read_in_turns(shares) == everything
    next(left_open := iter(shares[1]))
    assert read_in_turns(shares) == everything
    del left_open
    assert read_in_turns(shares) == everything


def test_trainers_that_cut_every_pass_short_get_on(cluster):
    noisy = Dataset.range(2000).map(lambda x: x * 2**40 + tf.random.uniform([], 0, 2**40, tf.int64))
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    shares = [share.with_options(options) for share in noisy.distribute(2, num_trainers=2, num_splits=2)]
    rounds = [first(400, share) for _ in range(4) for share in shares]
    assert sorted(x >> 40 for x in itertools.chain(*rounds[:5])) == list(range(2000))
    assert set(rounds[-1]).isdisjoint(itertools.chain(*rounds[:5]))  # The next epoch's draws.


@pytest.mark.parametrize("has_room", [False, True])
def test_workers_start_for_a_trainer_in_a_group_that_captures_its_children(cluster, has_room):
    @ray.remote(num_cpus=1)
    def trial():
        inside = PlacementGroupSchedulingStrategy(ray.util.get_current_placement_group())
        return first(
            None, Dataset.range(20).distribute(1, actor_options={"scheduling_strategy": inside} if has_room else None)
        )

    group = ray.util.placement_group([{"CPU": 1}] * (1 + has_room))
    try:
        strategy = PlacementGroupSchedulingStrategy(group, 0, placement_group_capture_child_tasks=True)
        assert sorted(ray.get(trial.options(scheduling_strategy=strategy).remote(), timeout=300)) == list(range(20))
    finally:
        ray.util.remove_placement_group(group)


@pytest.mark.parametrize("source", ["range", "generator"])
def test_a_killed_worker_loses_and_repeats_nothing(cluster, source, caplog):
    numbers = Dataset.range(400)
    if source == "generator":
        numbers = Dataset.from_generator(lambda: range(400), output_signature=numbers.element_spec)
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
        numbers = numbers.with_options(options)
    dataset = stamped(numbers.shuffle(30), 0.01).distribute(2, num_splits=2)
    seen, killed = [], set()
    for x, pid in dataset.as_numpy_iterator():
        seen.append(x)
        if len(seen) > 20 and len(killed) < 2 and pid not in killed:
            killed.add(pid)
            kill_worker(cluster, pid)
    assert sorted(seen) == list(range(400))
    assert "was lost while reading split" in caplog.text


def test_an_element_that_always_kills_its_worker_ends_the_pass(cluster):
    dataset = Dataset.range(1).map(lambda x: tf.numpy_function(lambda _: os._exit(1), [x], tf.int64))
    with pytest.raises(tf.errors.AbortedError, match="4 Ray workers in a row were lost while reading split 0"):
        list(dataset.distribute(1))


def test_a_pass_that_gets_no_worker_says_so_and_ends_with_ray(cluster, caplog, monkeypatch):
    monkeypatch.setattr(trainer, "_PATIENCE_SECONDS", 0)
    elements = Dataset.range(9).distribute(1, cpus_per_worker=2)
    iterator = iter(Dataset.range(1).concatenate(elements).prefetch(2))
    next(iterator)
    deadline = time.monotonic() + 60
    while "still waiting for a Ray worker. Each asks for {'num_cpus': 2}" not in caplog.text:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    for each in (iterator, iter(elements)):
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"without ray.init\(\)"):
            next(each)


def test_what_cannot_be_distributed_is_refused(cluster):
    with pytest.raises(ValueError, match=r"repeat\(\) after distribute"):
        Dataset.range(9).repeat().filter(lambda x: x > 0).distribute(2)
    with pytest.raises(ValueError, match="num_workers must be at least 1"):
        Dataset.range(9).distribute(0)


def test_dispatchers_live_on_the_node_that_made_them(cluster):
    dispatchers = [actors.start_dispatcher(1, 1) for _ in range(6)]
    nodes = ray.get([one.__ray_call__.remote(lambda _: ray.get_runtime_context().get_node_id()) for one in dispatchers])
    assert set(nodes) == {cluster.head_node.node_id}


def test_a_lost_node_loses_and_repeats_nothing(cluster, caplog):
    """The last test, since it leaves no room for a second worker. The first one does the rest."""
    # These are large enough to lie in the object store of the node that is lost.
    dataset = stamped(Dataset.range(600).shuffle(30), 0.01).map(lambda x, pid: (tf.fill([20000], x), pid))
    seen, pids = [], set()
    for x, pid in dataset.distribute(2, num_splits=4).repeat(2).as_numpy_iterator():
        seen.append(x[-1])
        pids.add(pid)
        if len(pids) == 2 and len(cluster.worker_nodes) == 2:
            raylet = psutil.Process(int(pid)).ppid()
            (node,) = (n for n in cluster.worker_nodes if n.all_processes["raylet"][0].process.pid == raylet)
            cluster.remove_node(node, allow_graceful=False)
    assert sorted(seen[:600]) == sorted(seen[600:]) == list(range(600))
    assert "was lost while reading split" in caplog.text


def test_workers_stand_in_if_the_driver_does(cluster, tmp_path):
    (tmp_path / "driver.py").write_text(f"""
import ray, tensorflow as tf

def version(_):
    import tensorflow
    return f"{{tensorflow.__version__}} {{tensorflow.Tensor.__module__}}"

ray.init(address={cluster.address!r}, _node_ip_address="127.0.0.1")
dataset = tf.data.Dataset.range(2).map(lambda x: tf.numpy_function(version, [x], tf.string))
assert set(dataset.distribute(1).as_numpy_iterator()) == {{b"2.22.0 headrace._framework.tensor"}}
""")
    subprocess.run([sys.executable, "-m", "headrace", "exec", tmp_path / "driver.py"], check=True)
