"""Conversion to tensors, dtypes, and eager calls."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import headrace as tf


@pytest.mark.parametrize(
    "value, dtype, expected",
    [
        (True, tf.bool, True),
        ([1, -(2**31)], tf.int32, [1, -(2**31)]),
        ([1, 2**31], tf.int64, [1, 2**31]),
        ([1, 2**64 - 1], tf.uint64, [1, 2**64 - 1]),
        ([1, 2.5], tf.float32, [1, 2.5]),
        ([2**64, 0.5], tf.float32, [2**64, 0.5]),
        (1j, tf.complex128, 1j),
        ([[], []], tf.float32, [[], []]),
        (range(2), tf.int32, [0, 1]),
        (tf.TensorShape([2, 3]), tf.int32, [2, 3]),
        (np.float64(0.1), tf.float64, 0.1),
        ([np.float16(1), 2.5], tf.float16, [1, 2.5]),
        (np.arange(6, dtype=">i2").reshape(2, 3).T[::-1], tf.int16, [[2, 5], [1, 4], [0, 3]]),
        (np.array([0, 2], np.uint8).view(bool), tf.bool, [False, True]),
        (["é", b"a\0"], tf.string, ["é".encode(), b"a\0"]),
        (np.array(["a", "bc"]), tf.string, [b"a", b"bc"]),
        (["a", "\udcff"], tf.string, [b"a", b"\xff"]),
        (Path("a/b"), tf.string, b"a/b"),
        ([[tf.constant(1, tf.int8), 2], [3, 4]], tf.int8, [[1, 2], [3, 4]]),
    ],
)
def test_default_dtypes(value, dtype, expected):
    tensor = tf.convert_to_tensor(value)
    assert tensor.dtype is dtype
    assert np.asarray(tensor).tolist() == expected


@pytest.mark.parametrize(
    "value",
    [None, [1, None], [1, "a"], [[1], [2, 3]], [["a"], "b"], {"a": 1}, 2**64, [-1, 2**63], tf.TensorShape([None])],
)
def test_refuses_what_is_no_array(value):
    with pytest.raises(ValueError):
        tf.convert_to_tensor(value)


@pytest.mark.parametrize(
    "value, dtype", [(1.0, tf.int32), (1, tf.bool), ("1", tf.int32), (1, tf.string), (1j, tf.float32), ([], tf.variant)]
)
def test_refuses_a_dtype_of_another_kind(value, dtype):
    with pytest.raises(TypeError, match=dtype.name):
        tf.constant(value, dtype)


def test_casts_arrays_and_numbers_but_no_tensors():
    assert tf.constant(np.array([1.5]), tf.int32).numpy() == [1]
    assert tf.constant(2**64, tf.float64).numpy() == 2.0**64
    assert tf.cast(tf.constant([1.004, np.inf], tf.bfloat16), tf.float32).numpy().tolist() == [1.0078125, np.inf]
    with pytest.raises(ValueError, match="int64.*int32"):
        tf.convert_to_tensor(tf.constant(1), tf.int64)


def test_a_hint_yields_to_the_values():
    assert tf.convert_to_tensor(1, dtype_hint=tf.float64).dtype is tf.float64
    assert tf.convert_to_tensor(1.5, dtype_hint=tf.int32).dtype is tf.float32


def test_constant_takes_a_shape():
    assert tf.constant(7, shape=[2]).numpy().tolist() == [7, 7]
    assert tf.constant([1, 2], shape=[2, 1]).numpy().tolist() == [[1], [2]]
    with pytest.raises(TypeError, match="3 values"):
        tf.constant([1, 2, 3], shape=[2])


def test_dtypes_have_one_object_each():
    assert all(tf.as_dtype(name) is tf.float32 for name in ["float32", "float", np.float32, np.dtype("f4"), float, 1])
    assert pickle.loads(pickle.dumps(tf.uint8)) is tf.uint8
    assert tf.int32 == np.int32 and tf.int32 != "nonsense"
    assert (tf.uint8.max, tf.int8.min, tf.float16.size) == (255, -128, 2)
    with pytest.raises(TypeError, match="nonsense"):
        tf.as_dtype("nonsense")


def test_numbers_take_the_dtype_of_the_tensor_beside_them():
    small = tf.constant([1], tf.uint8)
    assert (small + 1).dtype is (2 * small).dtype is (np.array([1]) + small).dtype is tf.uint8
    assert (tf.constant(0, tf.float64) + 0.1).numpy() == 0.1
    assert (tf.constant(1.0) * 2**64).numpy() == 2.0**64
    with pytest.raises(TypeError):
        small + 0.5


def test_eager_errors_name_the_op_and_the_line():
    with pytest.raises(tf.errors.InvalidArgumentError, match="AddV2.*float32.*int32"):
        tf.constant(1) + tf.constant(1.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"StringToNumber \(.*convert_test.py:\d+\)"):
        tf.strings.to_number("x")


def test_eager_results_may_be_too_large_to_fold():
    assert tf.reduce_sum(tf.ones([1000, 1000], tf.int32) + 1) == 2_000_000


def test_eager_draws_restart_with_the_seed():
    def draws():
        tf.random.set_seed(1)
        return [float(tf.random.uniform([], seed=2)) for _ in range(2)]

    try:
        first = draws()
        assert first == draws() and first[0] != first[1]
    finally:
        tf.random.set_seed(None)


def test_tensors_act_as_python_values():
    pair = tf.constant([1, 2])
    assert [int(item) for item in pair] == [1, 2] and len(pair) == 2
    assert "abc"[pair[0]] == "b" and f"{tf.constant(0.5):.2f}" == "0.50"
    assert repr(pickle.loads(pickle.dumps(pair))) == "<tf.Tensor: shape=(2,), dtype=int32, numpy=[1 2]>"
    for misuse in (len, iter, hash):
        with pytest.raises(TypeError):
            misuse(pair[0])
