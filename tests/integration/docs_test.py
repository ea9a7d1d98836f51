"""Runs the Python blocks of the README and of each page of the manual. tests/vendoring/run compiles the C++ blocks.

A page is one program, in a process and a folder of its own. It starts with the files of `inputs` and the names of
GIVEN. Nothing marks a block as one to leave out.
"""

import contextlib
import gzip
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import s3_server
import soundfile
import text_test
import tfds_test
import zstandard

import headrace as tf

ROOT = Path(__file__).parents[2]
PHOTOS = sorted((ROOT / "examples/images/photos").glob("*.jpg"))
# What pages use without defining it.
GIVEN = """
import pathlib, runpy, sys
import headrace as tf

def prepare(record):
    features = {"image": tf.io.FixedLenFeature([], tf.string), "label": tf.io.FixedLenFeature([], tf.int64)}
    example = tf.io.parse_single_example(record, features)
    return tf.image.resize(tf.io.decode_jpeg(example["image"], 3), [32, 32]), example["label"]

dataset = tf.data.Dataset.range(100).map(lambda x: x + 1).batch(8).prefetch(1)
iterator = dataset.as_numpy_iterator()
next(iterator)
given = {"pathlib": pathlib, "tf": tf, "prepare": prepare, "dataset": dataset, "iterator": iterator}
runpy.run_path(sys.argv[1], given, "__main__")
"""


def program(text):
    """The Python blocks, each on the lines that it has in the page."""
    code = ""
    for block in re.finditer(r"(?msi)^( *)```(?:python3?|py)\b[^\n]*\n(.*?)^ *```", text):
        code += "\n" * (text.count("\n", 0, block.start(2)) - code.count("\n"))
        code += re.sub(f"(?m)^{block[1]}", "", block[2])
    return code


PROGRAMS = {page.name: program(page.read_text("utf-8")) for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def write_shard(folder, shard):
    with (
        tf.io.TFRecordWriter(str(folder / f"train/{shard}.tfrecord")) as records,
        tarfile.open(folder / f"shards/train-{shard:03}.tar", "w") as tar,
    ):
        for label, photo in enumerate(map(Path.read_bytes, PHOTOS)):
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(photo)
            example.features.feature["label"].int64_list.value.append(label)
            records.write(example.SerializeToString())
            for suffix, contents in {"jpg": photo, "cls": b"%d" % label}.items():
                member = tarfile.TarInfo(f"{shard}-{label}.{suffix}")
                member.size = len(contents)
                tar.addfile(member, io.BytesIO(contents))
    table = pyarrow.table({"tokens": [[1], [2, 3], []], "meta": [{"score": 0.5}, {"score": None}, None]})
    pyarrow.parquet.write_table(table, folder / f"tables/{shard}.parquet")


def write_language(folder):
    for name in ("chats", "tokens", "speech", "web", "code"):
        (folder / name).mkdir(exist_ok=True)
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    chat = json.dumps({"messages": messages, "meta": {"score": 0.5}})
    (folder / "chats/0.jsonl.gz").write_bytes(gzip.compress(f"{chat}\n".encode() * 8))
    for name in ("web", "code"):
        lines = "".join(json.dumps({"text": f"Document {number} of {name}"}) + "\n" for number in range(50))
        (folder / name / "0.jsonl.zst").write_bytes(zstandard.compress(lines.encode()))
    text_test.write(folder / "tokenizer.json", text_test.byte_pairs())
    np.save(folder / "tokens/0.npy", np.arange(2000, dtype=np.uint16))
    soundfile.write(folder / "speech/0.flac", np.zeros((48000, 2)), 48000)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name in ("train", "shards", "tables", "photos/cat", "photos/dog"):
        (folder / name).mkdir(parents=True)
    for shard in range(4):
        write_shard(folder, shard)
    write_language(folder)
    for index, photo in enumerate(PHOTOS):
        shutil.copy(photo, folder / "photos" / ("cat", "dog")[index % 2])
    features = {"image": tfds_test.F.Image(shape=(28, 28, 1)), "label": tfds_test.F.ClassLabel(num_classes=10)}
    digits = [{"image": np.full((28, 28, 1), i, np.uint8), "label": i % 10} for i in range(50)]
    tfds_test.prepare(folder / "tfds", "mnist", features, {"train": digits}, supervised_keys=("image", "label"))
    return folder


def test_blocks_are_found_and_keep_their_lines():
    page = "Text\n```python\na\n```\n```sh\nb\n```\n- Item\n  ```py\n  if c:\n    d\n  ```\n"
    assert program(page) == "\n\na\n\n\n\n\n\n\nif c:\n  d\n"
    assert PROGRAMS["README.md"]


@pytest.mark.parametrize("page", sorted(page for page, code in PROGRAMS.items() if code))
def test_the_code_runs(page, inputs, tmp_path):
    folder = shutil.copytree(inputs, tmp_path / "files")
    # In files, since control flow is converted from a function's source.
    scripts = {tmp_path / "given.py": GIVEN, tmp_path / f"{page}.py": PROGRAMS[page]}
    for path, code in scripts.items():
        path.write_text(code, "utf-8")
    with s3_server.running(tmp_path) if "s3://" in PROGRAMS[page] else contextlib.nullcontext():
        environment = os.environ | {"TFDS_DATA_DIR": str(folder / "tfds"), "KERAS_BACKEND": "jax"}
        subprocess.run([sys.executable, *scripts], cwd=folder, env=environment, check=True, timeout=600)
