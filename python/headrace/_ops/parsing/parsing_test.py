import numpy as np
import pytest

import headrace as tf

Ragged = tf.io.RaggedFeature


def example(**lists):
    features = {key: {"int64_list": {"value": values}} for key, values in lists.items()}
    return tf.train.Example(features={"feature": features}).SerializeToString()


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        (Ragged.RowLengths, [1, 2], [1]),
        (Ragged.RowSplits, [0, 1, 3], [0, 1]),
        (Ragged.RowStarts, [0, 1], [0]),
        (Ragged.RowLimits, [1, 3], [1]),
        (Ragged.ValueRowIds, [0, 1, 1], [0]),
    ],
)
def test_partitions(kind, first, second):
    records = [example(v=[1, 2, 3], p=first), example(v=[4], p=second)]
    features = {"v": Ragged(tf.int64, partitions=[kind("p")], validate=True)}
    assert tf.io.parse_example(records, features)["v"].to_list() == [[[1], [2, 3]], [[4]]]
    assert tf.io.parse_single_example(records[0], features)["v"].to_list() == [[1], [2, 3]]


def test_validation_keeps_values_within_their_record():
    records = [example(v=[1, 2], p=[1]), example(v=[3], p=[2])]
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
        tf.io.parse_example(records, {"v": Ragged(tf.int64, partitions=[Ragged.RowLengths("p")], validate=True)})


def test_sparse_feature_is_sorted():
    features = {"x": tf.io.SparseFeature(["row", "column"], "v", tf.int64, [2, 3])}
    parsed = tf.io.parse_single_example(example(row=[1, 0], column=[2, 1], v=[5, 6]), features)
    assert tf.sparse.to_dense(parsed["x"]).numpy().tolist() == [[0, 6, 0], [0, 0, 5]]


def test_sequences_are_padded():
    message = tf.train.SequenceExample()
    message.feature_lists.feature_list["x"].feature.add().int64_list.value.append(4)
    lists = {"x": tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)}
    _, values, lengths = tf.io.parse_sequence_example([message.SerializeToString(), b""], sequence_features=lists)
    assert (values["x"].numpy().tolist(), lengths["x"].numpy().tolist()) == ([[4], [0]], [1, 0])


def test_only_dense_features_know_the_batch_size():
    features = {"d": tf.io.FixedLenFeature([], tf.int64), "s": tf.io.VarLenFeature(tf.int64)}
    spec = tf.data.Dataset.from_tensors([b""] * 3).map(lambda r: tf.io.parse_example(r, features)).element_spec
    assert (spec["d"].shape.as_list(), spec["s"].shape.as_list()) == ([3], [None, None])


@pytest.mark.parametrize(
    ("serialized", "feature", "cause"),
    [
        ([b""], tf.io.VarLenFeature(tf.int64), "must be a scalar"),
        (b"", tf.io.FixedLenFeature([None], tf.int64), "fully known"),
        (b"", tf.io.FixedLenSequenceFeature([], tf.int64), "allow_missing"),
        (b"", tf.int64, "must be one of"),
    ],
)
def test_bad_descriptions_are_refused(serialized, feature, cause):
    with pytest.raises(ValueError, match=cause):
        tf.io.parse_single_example(serialized, {"x": feature})


def test_decode_csv_checks_selected_columns():
    assert [int(x) for x in tf.io.decode_csv("1,x,", [tf.int32, 5], select_cols=[0, 2])] == [1, 5]
    with pytest.raises(ValueError, match="must rise"):
        tf.io.decode_csv("1,2", [0, 0], select_cols=[1, 0])


@pytest.mark.parametrize("value", [np.float16(1.5), np.zeros([0, 2], np.uint32), [[b"", b"\0"]], [True], 1j])
def test_tensors_survive_serializing(value):
    tensor = tf.constant(value)
    np.testing.assert_array_equal(tf.io.parse_tensor(tf.io.serialize_tensor(tensor), tensor.dtype), tensor)
