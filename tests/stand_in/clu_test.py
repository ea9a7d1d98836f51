"""CLU's deterministic_data, as released, gives the values that it gives on TensorFlow.

Run as a script with TensorFlow, this records those:

    tools/test_integrations --python tests/stand_in/clu_test.py
"""

import functools
import hashlib
import json
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from clu import deterministic_data as clu

RECORDED = Path(__file__).with_name("clu_recorded.json")
SHARDS = {"train": [21, 20, 20], "test": [11]}


def write_dataset(folder):
    def feature(class_name, **content):
        return {"pythonClassName": f"tensorflow_datasets.core.features.{class_name}", **content}

    image = {"shape": {"dimensions": ["8", "8", "3"]}, "dtype": "uint8"}
    features = {
        "id": feature("tensor_feature.Tensor", tensor={"shape": {}, "dtype": "int64", "encoding": "none"}),
        "image": feature("image_feature.Image", image=image),
    }
    splits = [{"name": name, "shardLengths": list(map(str, lengths))} for name, lengths in SHARDS.items()]
    info = {"name": "squares", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    (folder / "dataset_info.json").write_text(json.dumps(info))
    whole = feature("features_dict.FeaturesDict", featuresDict={"features": features})
    (folder / "features.json").write_text(json.dumps(whole))
    number = 0
    for name, lengths in SHARDS.items():
        for shard, length in enumerate(lengths):
            with tf.io.TFRecordWriter(f"{folder}/squares-{name}.tfrecord-{shard:05}-of-{len(lengths):05}") as writer:
                for _ in range(length):
                    pixels = (np.arange(192) * (number + 1) % 251).astype(np.uint8).reshape(8, 8, 3)
                    example = tf.train.Example()
                    example.features.feature["id"].int64_list.value.append(number)
                    example.features.feature["image"].bytes_list.value.append(tf.io.encode_png(pixels).numpy())
                    writer.write(example.SerializeToString())
                    number += 1
    return tfds.builder_from_directory(folder)


def augment(features):
    crop, flip, noise = tf.unstack(tf.random.experimental.stateless_split(features["rng"], 3))
    image = tf.image.stateless_random_crop(features["image"], [5, 5, 3], crop)
    image = tf.image.stateless_random_flip_left_right(image, flip)
    return {"id": features["id"], "image": image, "noise": tf.random.stateless_uniform([2], noise)}


def training(builder, rng, **settings):
    settings = {"split": "train", "batch_dims": [2, 4], "num_epochs": 2, "shuffle_buffer_size": 16} | settings
    return clu.create_dataset(builder, rng=rng, preprocess_fn=augment, **settings)


def hosts(builder, remainder, **description):
    """Each of three hosts reads its part, padded to whole batches."""
    split = functools.partial(clu.get_read_instruction_for_host, host_count=3, remainder_options=remainder)
    description = description or {"split": "train[10%:]+test", "dataset_info": builder.info}
    settings = {"batch_dims": [4], "shuffle": False, "num_epochs": 1, "pad_up_to_batches": 7}
    parts = (clu.create_dataset(builder, split=split(host_id=host, **description), **settings) for host in range(3))
    return [batch for part in parts for batch in part]


CASES = {
    "jax_key": lambda builder: training(builder, jax.random.PRNGKey(1)),
    "tensor_seed": lambda builder: training(builder, tf.constant([3, 4], tf.int64)),
    "endless": lambda builder: training(builder, jax.random.key(2), num_epochs=None).take(20),
    "cached": lambda builder: training(builder, jax.random.key(3), cache=True, filter_fn=lambda x: x["id"] % 3 > 0),
    "evaluation": lambda builder: clu.create_dataset(
        builder, split="test", batch_dims=[1, 4], shuffle=False, num_epochs=1, pad_up_to_batches="auto"
    ),
    "hosts_drop": lambda builder: hosts(builder, clu.RemainderOptions.DROP),
    "hosts_balance": lambda builder: hosts(builder, clu.RemainderOptions.BALANCE_ON_PROCESSES),
    "hosts_first": lambda builder: hosts(builder, clu.RemainderOptions.ON_FIRST_PROCESS),
    "strategy": lambda builder: clu.create_distributed_dataset(
        builder,
        split="train",
        global_batch_size=6,
        strategy=tf.distribute.get_strategy(),
        rng=tf.constant([5, 6], tf.int64),
        preprocess_fn=augment,
        num_epochs=1,
    ),
}


def summary(batches):
    """The order of the examples, and each feature's dtype, shape and digest."""
    columns = jax.tree.map(lambda *leaves: np.stack([leaf.numpy() for leaf in leaves]), *batches)
    described = {
        name: f"{values.dtype}{list(values.shape)} {hashlib.sha256(values.tobytes()).hexdigest()[:16]}"
        for name, values in columns.items()
    }
    return described | {"order": " ".join(map(str, columns["id"].flat))}


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("squares"))


@pytest.mark.parametrize("case", CASES)
def test_it_gives_tensorflows_values(builder, case):
    assert summary(CASES[case](builder)) == json.loads(RECORDED.read_text())[case]


def test_a_split_can_be_given_by_its_size_alone(builder):
    batches = hosts(builder, clu.RemainderOptions.BALANCE_ON_PROCESSES, split="test", num_examples=11)
    assert [int(each) for batch in batches for each in batch["id"][batch["mask"]]] == list(range(61, 72))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prepared = write_dataset(Path(scratch))
        results = {name: summary(make(prepared)) for name, make in CASES.items()}
    RECORDED.write_text(json.dumps(results, indent=1) + "\n")
