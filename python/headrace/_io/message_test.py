import copy
import pickle
import random

import numpy as np
import pytest

import headrace as tf
from headrace._io import wire


def ints(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def full_example():
    return tf.train.Example(
        features=tf.train.Features(
            feature={
                "i": ints(1, -1),
                "f": tf.train.Feature(float_list=tf.train.FloatList(value=np.array([0.5]))),
                "b": {"bytes_list": {"value": [b"\0\xff"]}},
            }
        )
    )


def test_wire_format():
    example = tf.train.Example(features={"feature": {"x": ints(1, 300)}})
    assert example.SerializeToString() == b"\n\x0e\n\x0c\n\x01x\x12\x07\x1a\x05\n\x03\x01\xac\x02"
    assert tf.train.Int64List.FromString(b"\x08\x01\n\x02\x02\x03").value == [1, 2, 3]


def test_long_lists_are_packed_like_short_ones():
    values = [0, -1, 2**63 - 1, -(2**63), *(1 << bit for bit in range(63)), *((1 << bit) - 1 for bit in range(63))]
    assert wire.pack_varints(values) == b"".join(map(wire.varint, values))
    assert tf.train.Feature.FromString(ints(*values).SerializeToString()).int64_list.value == values


def test_reading_a_field_does_not_set_it():
    example = tf.train.Example()
    assert not example.features.feature
    assert not example.HasField("features")
    assert example.SerializeToString() == b""
    example.features.feature["x"].int64_list.value.append(1)
    assert example == tf.train.Example(features={"feature": {"x": ints(1)}})


def test_a_feature_has_one_kind():
    feature = ints(1)
    assert feature.float_list.value == []
    assert feature.WhichOneof("kind") == "int64_list"
    feature.float_list.value += [0.1]
    assert feature.WhichOneof("kind") == "float_list"
    assert (feature.int64_list.value, feature.float_list.value) == ([], [float(np.float32(0.1))])
    feature.bytes_list.value.extend([])
    assert [field.name for field, _ in feature.ListFields()] == ["bytes_list"]
    feature.ClearField("kind")
    assert feature.WhichOneof("kind") is None


def test_arguments_are_copied():
    feature = ints(1)
    steps = tf.train.FeatureList(feature=[feature])
    feature.int64_list.value[0] = 2
    steps.feature.add().CopyFrom(feature)
    steps.feature.add(int64_list={"value": [3]})
    assert steps.feature == [ints(1), ints(2), ints(3)]


def test_merging_appends_to_lists_and_replaces_entries():
    feature = ints(1)
    feature.MergeFrom(feature)
    assert feature == ints(1, 1)
    example = full_example()
    example.MergeFromString(tf.train.Example(features={"feature": {"i": ints(7)}}).SerializeToString())
    assert sorted(example.features.feature) == ["b", "f", "i"]
    assert example.features.feature["i"] == ints(7)


def test_copies_and_unknown_fields_survive():
    example = full_example()
    assert copy.deepcopy(example) == pickle.loads(pickle.dumps(example)) == example
    serialized = example.SerializeToString() + b"\x48\x01"
    assert tf.train.Example.FromString(serialized).SerializeToString() == serialized


def test_text_format():
    assert str(full_example().features.feature["b"]) == 'bytes_list {\n  value: "\\000\\377"\n}\n'
    assert str(tf.train.FloatList(value=[0.1, 1 / 3])) == "value: 0.1\nvalue: 0.333333343\n"


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: ints(1.5), TypeError),
        (lambda: ints(2**63), ValueError),
        (lambda: tf.train.BytesList(value=["text"]), TypeError),
        (lambda: tf.train.BytesList(value=b"bytes"), TypeError),
        (lambda: tf.train.FloatList(value=[[1.0]]), TypeError),
        (lambda: tf.train.Feature(int64_list=tf.train.FloatList()), TypeError),
        (lambda: tf.train.Example(feature={}), ValueError),
        (lambda: setattr(ints(), "int64_list", tf.train.Int64List()), AttributeError),
        (lambda: tf.train.Features().feature.__setitem__("x", ints()), ValueError),
    ],
)
def test_mistakes_are_refused(mistake, error):
    with pytest.raises(error):
        mistake()


def test_damage_gives_a_message_or_a_decode_error():
    good, draw = full_example().SerializeToString(), random.Random(1)
    for size in range(1, len(good)):
        with pytest.raises(wire.DecodeError):
            tf.train.Example.FromString(good[:size])
    for _ in range(500):
        damaged = bytearray(good)
        damaged[draw.randrange(len(good))] = draw.randrange(256)
        try:
            message = tf.train.Example.FromString(damaged)
        except wire.DecodeError:
            continue
        assert tf.train.Example.FromString(message.SerializeToString()) == message
