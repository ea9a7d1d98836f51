"""Small things that programs written for TensorFlow count on. The expected values are TensorFlow's."""

import dataclasses
import io
import itertools
import threading
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf

Dataset = tf.data.Dataset
NUMBERS = [np.dtype(code).name for code in "?bhilBHILefdFD"]


def listed(dataset):
    return [tf.nest.map_structure(lambda leaf: leaf.tolist(), each) for each in dataset.as_numpy_iterator()]


@pytest.mark.parametrize("shape", [(), (1,), (0, 2), (2, 3)])
@pytest.mark.parametrize("dtype", NUMBERS)
def test_a_tensor_gives_its_values_as_a_buffer_and_as_a_message(dtype, shape):
    array = (np.arange(np.prod(shape, dtype=int)) - 1).astype(dtype).reshape(shape)
    tensor = tf.constant(array)
    parsed = tf.make_tensor_proto("other")
    parsed.ParseFromString(tf.io.serialize_tensor(tensor).numpy())
    assert (tf.as_dtype(parsed.dtype), tuple(axis.size for axis in parsed.tensor_shape.dim)) == (tensor.dtype, shape)
    messages = parsed, tf.make_tensor_proto(array)
    for found in memoryview(tensor), tensor, tensor._numpy(), *map(tf.make_ndarray, messages):
        assert_array_equal(np.asarray(found), array, strict=True)


def test_a_buffer_cannot_change_a_tensor():
    tensor = tf.constant([1, 2])
    np.asarray(tensor)[0] = memoryview(tensor)[1] = 7
    with pytest.raises(TypeError, match="read-write"):
        io.BytesIO(bytes(8)).readinto(tensor)
    assert tensor.numpy().tolist() == [1, 2]
    with pytest.raises(BufferError):
        memoryview(tf.constant("text"))


def test_a_message_keeps_a_single_value_in_its_list():
    assert tf.make_tensor_proto(-3).int_val == [-3] and tf.make_tensor_proto(1j).dcomplex_val == [0, 1]
    assert tf.make_tensor_proto(["a", "b"]).string_val == [b"a", b"b"]
    assert tf.make_tensor_proto([1, 2], tf.uint8).tensor_content == b"\1\2"


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda n: tf.tile([[7]], [n, 1]), (2, 1)),
        (lambda n: tf.tile([[7]], [tf.constant(3, tf.int64), n]), (3, 2)),
        (lambda n: tf.reshape([1, 2], [1, n]), (1, 2)),
        (lambda n: tf.zeros([n, 1]), (2, 1)),
        (lambda n: tf.broadcast_to(1, (n, n)), (2, 2)),
        (lambda n: tf.pad([1], [[0, n]]), (3,)),
        (lambda n: tf.image.resize(tf.zeros([4, 4, 1]), [n, 3]), (2, 3, 1)),
    ],
)
def test_a_float_tensor_among_sizes_is_cast(make, shape):
    assert make(tf.constant(2.5)).shape == next(iter(Dataset.from_tensors(2.5).map(make))).shape == shape


def test_a_float_tensor_is_cast_nowhere_else():
    half = tf.constant(1.5)
    for action in lambda: tf.tile([7], half[None]), lambda: tf.constant([1]) + [half], lambda: tf.gather([1], [half]):
        with pytest.raises((TypeError, ValueError, tf.errors.InvalidArgumentError), match="float"):
            action()


@pytest.mark.parametrize(
    ("value", "dtype"), [(0.1, "float64"), (1, "int64"), ([1, 2], "int64"), (np.float32(1), "float32")]
)
def test_numpy_function_keeps_pythons_precision_eagerly(value, dtype):
    assert_array_equal(tf.numpy_function(lambda x: x, [value], dtype).numpy(), np.array(value, dtype), strict=True)


@pytest.mark.parametrize("after", [lambda d: d, lambda d: d.prefetch(2), lambda d: d.map(tf.abs, 2).cache()])
def test_a_generator_that_is_cut_short_is_closed_at_the_end(after):
    closed = threading.Event()

    def numbers():
        try:
            yield from range(1000)
        finally:
            closed.set()

    whole = after(Dataset.from_generator(numbers, output_signature=tf.TensorSpec([], tf.int32)))
    for _ in range(200):  # How far the last stage has read ahead varies.
        closed.clear()
        iterator = iter(whole.prefetch(1).take(3).prefetch(2))
        assert list(map(int, iterator)) == [0, 1, 2] and closed.wait(60)
    assert list(iterator) == [] and "take at habits_test.py" in str(iterator.report())
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False  # One that has read to the end could be saved.
    iterator = iter(whole.take(3).with_options(options))
    assert len(list(iterator)) == 3
    with pytest.raises(tf.errors.FailedPreconditionError, match="generator"):
        iterator.save()
    assert listed(whole) == list(range(1000))


def test_endless_input_stays_endless():
    endless, finite = Dataset.range(1, 4).repeat(), Dataset.range(1, 4)
    for stage in (
        lambda d: d.interleave(Dataset.range, 2, num_parallel_calls=2),
        lambda d: d.map(tf.range).bucket_by_sequence_length(tf.size, [3], [4, 2]),
    ):
        assert [int(stage(d).cardinality()) for d in (endless, finite)] == [-1, -2]
        assert len(stage(endless).take(5)) == len(list(stage(endless).take(5))) == 5


def test_a_wildcard_in_the_first_part_searches_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a.txt", "d/b.txt", "[x]":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("1\n2\n")
    for pattern, name in {"*.txt": "./a.txt", "d*/b.txt": "./d/b.txt", "d/*": "d/b.txt", "[x]": "[x]"}.items():
        assert tf.io.gfile.glob(pattern) == [name] and tf.io.matching_files(pattern).numpy().tolist() == [name.encode()]
    plain, dotted = (iter(tf.data.TextLineDataset([name])) for name in ("a.txt", "./a.txt"))
    next(plain)
    dotted.restore(plain.save())
    assert next(dotted) == b"2"


def test_readers_of_features_take_turns(tmp_path):
    for shard in range(2):
        with tf.io.TFRecordWriter(str(tmp_path / f"{shard}.rec")) as writer:
            for row in range(2):
                feature = {"id": {"int64_list": {"value": [10 * shard + row]}}}
                writer.write(tf.train.Example(features={"feature": feature}).SerializeToString())
    features = {"id": tf.io.FixedLenFeature([], tf.int64)}
    dataset = tf.data.experimental.make_batched_features_dataset(
        str(tmp_path / "*.rec"), 4, features, num_epochs=1, shuffle=False, reader_num_threads=2
    )
    assert listed(dataset) == [{"id": [0, 10, 1, 11]}]


def test_one_padding_value_serves_a_whole_part():
    rows = Dataset.range(1, 3).map(lambda n: ({"a": tf.range(n), "b": (tf.range(n),)}, tf.range(n)))
    for values, (a, b, c) in [((None, 9), (0, 0, 9)), ((5, None), (5, 5, 0)), (({"a": 1, "b": 2}, 3), (1, 2, 3))]:
        expected = {"a": [[0, a], [0, 1]], "b": ([[0, b], [0, 1]],)}, [[0, c], [0, 1]]
        assert listed(rows.padded_batch(2, padding_values=values)) == [expected]
    with pytest.raises(ValueError, match="structures differ"):
        rows.padded_batch(2, padding_values=({"a": 1}, 3))


@pytest.mark.parametrize("has_aliases", [False, True])
def test_an_attrs_instance_is_a_nest(has_aliases):
    class Pair:
        __attrs_attrs__ = tuple(types.SimpleNamespace(name=name, alias=has_aliases and name) for name in ("z", "a"))

        def __init__(self, z, a):
            self.z, self.a = z, a

    (pair,) = Dataset.range(2, 4).map(lambda x: Pair(x, {"square": x * x})).batch(2).as_numpy_iterator()
    assert (pair.z.tolist(), pair.a["square"].tolist()) == ([2, 3], [4, 9])


@pytest.mark.parametrize("kind", [classmethod, lambda method: method])
def test_a_dataclass_unflattens_by_either_kind_of_method(kind):
    @dataclasses.dataclass
    class Tagged:
        tag: str
        value: object

        def __tf_flatten__(self):
            return (self.tag,), (self.value,)

        __tf_unflatten__ = kind(lambda _, static, parts: Tagged(*static, *parts))

    assert listed(Dataset.from_tensors(Tagged("t", 5))) == [Tagged("t", 5)]


def test_an_input_signature_takes_an_iterator():
    step = tf.function(lambda each: next(each), [tf.data.IteratorSpec(tf.TensorSpec([], tf.int64))])
    iterator = iter(Dataset.range(5))
    assert [int(step(iterator)) for _ in range(2)] == [0, 1]
    for other in iter(Dataset.from_tensors("text")), itertools.count():
        with pytest.raises(TypeError, match="input_signature"):
            step(other)


def test_ragged_tensors_of_other_shapes_are_unequal():
    ragged = tf.ragged.constant([[1], [2, 3]])
    for other in tf.ragged.constant([[1, 2], [3]]), tf.ragged.constant([[1], [2], [3]]):
        assert (ragged == other) is False and (ragged != other) is True
    assert (ragged == tf.ragged.constant([[1], [2, 0]])).to_list() == [[True], [True, False]]
