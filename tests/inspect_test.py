"""`headrace inspect` counts and verifies record files, and prints a spec that parses them."""

import os
import subprocess
import sys

import pytest

import headrace as tf


def feature(*values):
    if not values:
        return tf.train.Feature()
    if isinstance(values[0], bytes):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=values))
    if isinstance(values[0], float):
        return tf.train.Feature(float_list=tf.train.FloatList(value=values))
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(features):
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


def write(path, records, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return path


def inspect(folder, *arguments):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-m", "headrace", "inspect", *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=60)


def spec(output):
    names = {"tf": tf}
    exec(output.split("\n\n", 1)[1], names)
    return names


def test_the_spec_parses_every_record(tmp_path):
    always = {"label": feature(1), "box": feature(0.5, 1.5), "café": feature(b"x")}
    records = [
        example(always | {"words": feature(b"a", b"b"), "rare": feature(7)}),
        example(always | {"words": feature()}),
    ]
    write(tmp_path / "a.tfrecord", records[:1])
    write(tmp_path / "b.tfrecord", records[1:], "GZIP")
    done = inspect(tmp_path, "*.tfrecord")
    assert done.returncode == 0
    assert done.stdout.splitlines()[:3] == [
        f"a.tfrecord: 1 record of {len(records[0])} bytes",
        f"b.tfrecord: 1 record of {len(records[1])} bytes, GZIP",
        "2 records in 2 files",
    ]
    features = spec(done.stdout)["features"]
    assert features == {
        "label": tf.io.FixedLenFeature([], tf.int64),
        "box": tf.io.FixedLenFeature([2], tf.float32),
        "café": tf.io.FixedLenFeature([], tf.string),
        "words": tf.io.VarLenFeature(tf.string),
        "rare": tf.io.VarLenFeature(tf.int64),
    }
    assert tf.io.parse_example(records, features)["label"].numpy().tolist() == [1, 1]


def test_sequence_examples(tmp_path):
    steps = tf.train.FeatureList(feature=[feature(1, 2), feature(3, 4)])
    record = tf.train.SequenceExample(
        context=tf.train.Features(feature={"id": feature(9)}),
        feature_lists=tf.train.FeatureLists(feature_list={"steps": steps}),
    ).SerializeToString()
    names = spec(inspect(tmp_path, write(tmp_path / "a", [record])).stdout)
    context, lists = tf.io.parse_single_sequence_example(record, names["context_features"], names["sequence_features"])
    assert context["id"] == 9 and lists["steps"].numpy().tolist() == [[1, 2], [3, 4]]


def test_names_stay_text(tmp_path):
    names = ['a": 1} #', "line\nbreak", "back\\slash", "\x1b[31m", "\u202eflipped"]
    done = inspect(tmp_path, write(tmp_path / "\x1b[2J", [example({name: feature(1) for name in names})]))
    assert sorted(spec(done.stdout)["features"]) == sorted(names)
    assert "\x1b" not in done.stdout and "\u202e" not in done.stdout


def test_what_no_spec_can_parse_is_said(tmp_path):
    records = [example({"x": feature(1), "y": feature(1)}), example({"x": feature(1.0), "y": feature(2)}), b"\xff"]
    output = inspect(tmp_path, write(tmp_path / "a", records)).stdout
    assert list(spec(output)["features"]) == ["y"]
    assert "tf.float32 and tf.int64" in output and "1 of 3 records hold something else" in output


def test_damage_is_listed_and_the_other_files_are_still_read(tmp_path):
    whole = write(tmp_path / "whole", [b"abcd"] * 3).read_bytes()
    (tmp_path / "flipped").write_bytes(whole[:33] + b"?" + whole[34:])
    (tmp_path / "cut").write_bytes(whole[:-1])
    done = inspect(tmp_path, "flipped", "cut", "absent", "whole")
    lines = done.stdout.splitlines()
    assert lines[:4] == [
        "flipped: 2 records of 8 bytes, 1 fault",
        "  record 1: wrong checksum for the record at byte 20",
        "cut: 2 records of 8 bytes, 1 fault",
        "  record 2 and all after it: truncated record at byte 40",
    ]
    assert "whole: 3 records of 12 bytes" in lines and "7 records in 4 files" in lines
    assert done.returncode == 1 and "3 of 4 files" in done.stderr


@pytest.mark.parametrize(
    "flag, status, words",
    [
        ("--compression=GZIP", 1, "compression_type=''"),
        ("--set-limit=record_bytes=3", 1, "record_bytes=3"),
        ("--set-limit=no_such=3", 2, "the limits are"),
    ],
)
def test_flags(tmp_path, flag, status, words):
    done = inspect(tmp_path, write(tmp_path / "a", [b"abcd"]), flag)
    assert done.returncode == status and words in done.stdout + done.stderr
