import re
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as tf

HERE = Path("examples/images")
PHOTO = (HERE / "photos/rocket.jpg").read_bytes()


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True)


def write_records(path, jpegs, key="image"):
    with tf.io.TFRecordWriter(str(path)) as writer:
        for jpeg in jpegs:
            feature = tf.train.Feature(bytes_list=tf.train.BytesList(value=[jpeg]))
            writer.write(tf.train.Example(features=tf.train.Features(feature={key: feature})).SerializeToString())


@pytest.mark.parametrize("command", [[HERE / "images"], [sys.executable, HERE / "images.py"]])
def test_prints_rate_and_tuned_values(command):
    assert re.match(r"[1-9]\d* images a second.*\.parallelism = \d", run(*command).stdout, re.S)


def test_reads_records(tmp_path):
    write_records(tmp_path / "train-00000-of-00001", [PHOTO] * 3)
    assert "[64,224,224,3]" in run(HERE / "images", tmp_path).stdout


def test_names_a_damaged_photo(tmp_path):
    write_records(tmp_path / "données.tfrecord", [PHOTO, PHOTO[:3000]], "picture")
    result = run(HERE / "images", tmp_path, "picture")
    assert result.returncode == 1
    assert "données.tfrecord" in result.stderr and "record 1" in result.stderr


def test_refuses_a_folder_without_images(tmp_path):
    assert "has no JPEGs or TFRecords" in run(HERE / "images", tmp_path).stderr
    assert "No such file" in run(HERE / "images", tmp_path / "missing").stderr


def test_packed_patches_resume():
    result = run(HERE / "packed_patches")
    lines = result.stdout.splitlines()
    assert lines and lines[0].startswith("step 0: [4,256,768]"), result.stderr
    assert lines[3:5] == lines[6:] and lines[3][8:] != lines[4][8:]
