"""Nests, shapes and specs."""

import collections
import copy

import numpy as np
import pytest

import headrace as tf

Point = collections.namedtuple("Point", "y x")


def test_mappings_go_by_key_and_keep_their_kind_and_order():
    nest = {"b": Point(1, [2]), "a": collections.OrderedDict(z=3, y=None), "c": collections.defaultdict(list, k=4)}
    assert tf.nest.flatten(nest) == [None, 3, 1, 2, 4]
    packed = tf.nest.pack_sequence_as(nest, range(5))
    assert packed == {"b": Point(2, [3]), "a": {"z": 1, "y": 0}, "c": {"k": 4}}
    assert list(packed) == ["b", "a", "c"] and packed["b"].y == 2 and packed["c"]["new"] == []


def test_views_and_ranges_are_nests():
    features = {"b": 1, "a": (2, 3)}
    assert tf.nest.flatten([features.values(), range(2)]) == [1, 2, 3, 0, 1]
    assert tf.nest.map_structure(str, features.values()) == ["1", ("2", "3")]


@pytest.mark.parametrize(
    "a, b, error",
    [
        ([1], (1,), TypeError),
        (Point(1, 2), (1, 2), TypeError),
        ({"a": 1}, [1], TypeError),
        ({"a": 1}, {"b": 1}, ValueError),
        ([1], [1, 2], ValueError),
        ([1], [[1]], ValueError),
        ([[1]], [1], ValueError),
    ],
)
def test_different_structures(a, b, error):
    with pytest.raises(error, match="structures differ"):
        tf.nest.map_structure(max, a, b)


def test_malformed_nests():
    with pytest.raises(ValueError, match="2 leaves, but 1"):
        tf.nest.pack_sequence_as([0, 0], [1])
    with pytest.raises(TypeError, match="sortable"):
        tf.nest.flatten({1: 1, "a": 2})


def test_in_an_element_a_list_is_one_tensor_and_none_is_none():
    dataset = tf.data.Dataset.from_tensors({"p": Point([1, 2], None), "a": "text"}).batch(1, drop_remainder=True)
    assert dataset.element_spec["p"].y == tf.TensorSpec([1, 2], tf.int32)
    (element,) = dataset.as_numpy_iterator()
    assert (element["p"].y.tolist(), element["p"].x, element["a"].tolist()) == ([[1, 2]], None, [b"text"])


def test_shapes():
    shape, unknown = tf.TensorShape([None, 3]), tf.TensorShape(None)
    assert shape.merge_with([2, None]) == [2, 3] and unknown.merge_with(shape) == shape
    assert shape.most_specific_compatible_shape([2, 4]) == [None, None]
    assert shape[1:] + [4] == [3, 4] and unknown[:2] == [None, None] and unknown[0] is None
    assert shape.num_elements() is None and tf.TensorShape([]).num_elements() == 1
    for mistake in (lambda: shape.merge_with([2, 4]), unknown.as_list, lambda: tf.TensorShape([-1])):
        with pytest.raises(ValueError):
            mistake()


def test_specs():
    rows, two = tf.TensorSpec([None], tf.int64, "rows"), tf.TensorSpec([2], tf.int64)
    assert two.is_subtype_of(rows) and not rows.is_subtype_of(two)
    assert rows.is_compatible_with(tf.constant(np.arange(3)))
    assert not rows.is_compatible_with(tf.TensorSpec([None], tf.int32))
    assert two.most_specific_compatible_type(tf.TensorSpec([3], tf.int64)).shape == [None]
    assert len({two, tf.type_spec_from_value(np.arange(2))}) == 1
    assert repr(copy.deepcopy(rows)) == "TensorSpec(shape=(None,), dtype=tf.int64, name='rows')"
