"""Training jobs of several real processes, on loopback."""

import contextlib
import itertools
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from torchdata.stateful_dataloader import StatefulDataLoader

import headrace as tf


@contextlib.contextmanager
def started(script, *arguments, **environment):
    """A process whose output can be read. At the end it is killed, and its children with it."""
    command = [sys.executable, script, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE, start_new_session=True) as job:
        try:
            yield job
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)


def printed(job):
    """The lines of JSON that a job prints until it has ended well."""
    output, _ = job.communicate(timeout=300)
    assert job.returncode == 0
    return [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]


DDP_JOB = """
import gc, json, os, sys
import torch, torch.distributed as dist, headrace as tf

store, checkpoint = sys.argv[1:3]
world_size, steps, save_at = map(int, sys.argv[3:])
GLOBAL_BATCH = 16

def examples():
    def noisy(i):
        x = tf.cast(tf.stack([i % 7, i % 5]), tf.float32) / 4
        return x + tf.random.normal([2], stddev=0.3), tf.reduce_sum(x, keepdims=True)

    small = tf.data.Dataset.range(60).shuffle(16).repeat().filter(lambda i: i % 3 != 0)
    large = tf.data.Dataset.range(1000, 1090).shuffle(32).repeat()
    return tf.data.Dataset.sample_from_datasets([small, large], [0.6, 0.4]).map(noisy)

def train(rank):
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02, momentum=0.5)
    share = examples().for_rank(rank, world_size, lanes=4).batch(GLOBAL_BATCH // world_size).prefetch(2)
    batches, first = share.as_torch_iterator(resumable=True), 0
    if os.path.exists(checkpoint):
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        batches.load_state_dict(saved["data"])
        first = saved["step"]
    for step in range(first, steps):
        if step == save_at:
            states = [None] * world_size
            dist.all_gather_object(states, batches.state_dict())
            if rank == 0:
                saved = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "data": states}
                torch.save(saved | {"step": step}, checkpoint)
        x, y = next(batches)
        loss = torch.nn.functional.mse_loss(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total = loss.detach().clone()
        dist.all_reduce(total)
        if rank == 0:
            print(json.dumps({"step": step, "loss": total.item() / world_size}), flush=True)

def main(rank):
    dist.init_process_group("gloo", "file://" + store, rank=rank, world_size=world_size)
    train(rank)
    # A model that outlives the group joins Gloo's threads under the GIL, for which one of them may be waiting.
    gc.collect()
    dist.destroy_process_group()

torch.optim.SGD([torch.zeros(1)])  # The first optimizer imports much, which the ranks need not each do.
torch.multiprocessing.start_processes(main, nprocs=world_size, start_method="fork")
"""


def test_a_killed_ddp_job_resumes_on_half_the_ranks_with_the_same_losses(tmp_path):
    script, checkpoint = tmp_path / "job.py", tmp_path / "checkpoint"
    script.write_text(DDP_JOB)
    steps, saved_at, never = 30, 7, -1
    with started(script, tmp_path / "whole", checkpoint, 4, steps, never) as job:
        whole = [line["loss"] for line in printed(job)]
    assert len(whole) == steps and whole[-1] < whole[0] / 2

    with started(script, tmp_path / "killed", checkpoint, 4, 10**9, saved_at) as job:
        lines = (json.loads(line) for line in job.stdout if line.startswith(b"{"))
        before = [line["loss"] for line in itertools.islice(lines, saved_at + 3)]
    assert job.returncode == -signal.SIGKILL
    assert before == pytest.approx(whole[: saved_at + 3], rel=1e-5)

    with started(script, tmp_path / "resumed", checkpoint, 2, steps, never) as job:
        after = printed(job)
    assert [line["step"] for line in after] == list(range(saved_at, steps))
    assert [line["loss"] for line in after] == pytest.approx(whole[saved_at:], rel=1e-5)


KERAS_JOB = """
import json, sys
import jax

port, process = map(int, sys.argv[1:])
address = f"127.0.0.1:{port}"
jax.distributed.initialize(address, 2, process, cluster_detection_method="deactivate", coordinator_bind_address=address)
import keras, headrace as tf

keras.distribution.set_distribution(keras.distribution.DataParallel())
epochs = []

class Recorder(keras.Sequential):
    def make_train_function(self, force=False):
        super().make_train_function(force)
        train = self.train_function

        def recording(state, batches):
            return train(state, map(record, batches))

        self.train_function = recording

def record(batch):
    (own,) = batch[0].addressable_shards
    epochs[-1].append(own.data[:, 0].astype(int).tolist())
    return batch

keras.utils.set_random_seed(0)
model = Recorder([keras.Input([1]), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(1e-4), "mse")
rows = tf.data.Dataset.range(48).shuffle(48).map(lambda i: (tf.cast([i], tf.float32), [1.0]))
begin = keras.callbacks.LambdaCallback(on_epoch_begin=lambda *_: epochs.append([]))
model.fit(rows.batch(4).as_keras_dataset(), epochs=2, shuffle=False, verbose=0, callbacks=[begin])
print(json.dumps({"epochs": epochs, "weights": [weight.item() for weight in model.get_weights()]}))
"""


def test_each_process_of_a_keras_distribution_trains_on_its_own_share(tmp_path):
    script = tmp_path / "job.py"
    script.write_text(KERAS_JOB)
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    with started(script, port, 0, KERAS_BACKEND="jax") as job, started(script, port, 1, KERAS_BACKEND="jax") as other:
        (first,), (second,) = printed(job), printed(other)

    assert first["weights"] == second["weights"]
    for epoch in range(2):
        ours, theirs = first["epochs"][epoch], second["epochs"][epoch]
        assert len(ours) == len(theirs) == 6
        assert sorted(itertools.chain(*ours, *theirs)) == list(range(48))
    assert first["epochs"][0] != first["epochs"][1]


@pytest.mark.parametrize("workers", [0, 2])
def test_a_loaders_state_of_format_1_resumes_exactly(workers):
    fixture = runpy.run_path(str(Path(__file__).parents[1] / "testdata" / "format_1" / "torch_states.py"))
    saved = json.loads(fixture["PATH"].read_text())[str(workers)]
    loader = fixture["loader"](workers)
    loader.load_state_dict(saved["state"])
    batches = iter(loader)
    assert next(batches).tolist() == saved["rest"][0]

    # The job is stopped again before the old release's epoch has ended.
    again = fixture["loader"](workers)
    again.load_state_dict(loader.state_dict())
    assert [batch.tolist() for batch in batches] == saved["rest"][1:]
    assert [batch.tolist() for batch in again] == saved["rest"][1:]


def split_loader(seed):
    order = tf.data.Dataset.range(40).shuffle(40, seed, reshuffle_each_iteration=False)
    return StatefulDataLoader(order.skip(10).as_torch_dataset(), batch_size=None, num_workers=2)


@pytest.mark.filterwarnings("ignore")
def test_workers_refuse_the_state_of_another_fixed_order():
    saved, resumed = split_loader(None), split_loader(None)
    next(iter(saved))
    resumed.load_state_dict(saved.state_dict())
    with pytest.raises(ValueError, match="a seed"):
        list(resumed)
