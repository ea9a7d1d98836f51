import pytest

import headrace as tf

Dataset = tf.data.Dataset
experimental = tf.data.experimental


def values(dataset):
    return [each.tolist() for each in dataset.as_numpy_iterator()]


@pytest.mark.parametrize(
    "transformation, expected",
    [
        (experimental.map_and_batch(lambda x: -x, 2, num_parallel_batches=2), [[0, -1], [-2]]),
        (experimental.map_and_batch(lambda x: -x, 2, drop_remainder=True), [[0, -1]]),
        (experimental.parallel_interleave(lambda n: Dataset.range(n, 3), 3), [0, 1, 2, 1, 2, 2]),
        (experimental.shuffle_and_repeat(1, count=2), [0, 1, 2] * 2),
        (experimental.group_by_window(lambda x: x % 2, lambda _, w: w, 2), [0, 2, 1]),
        (experimental.bucket_by_sequence_length(lambda x: x, [1], [2, 2]), [[1, 2], [0]]),
        (experimental.dense_to_ragged_batch(2), [[0, 1], [2]]),
        (experimental.take_while(lambda x: x < 1), [0]),
        (experimental.prefetch_to_device("/gpu:0"), [0, 1, 2]),
        (experimental.unique(), [0, 1, 2]),
    ],
)
def test_older_spellings(transformation, expected):
    assert values(Dataset.range(3).apply(transformation)) == expected


def test_map_and_batch_takes_one_measure_of_parallelism():
    with pytest.raises(ValueError, match="at most one"):
        experimental.map_and_batch(abs, 2, num_parallel_batches=1, num_parallel_calls=1)


def test_assert_cardinality():
    unknown = Dataset.range(3).unique()
    assert len(unknown.apply(experimental.assert_cardinality(3)).batch(2)) == 2
    with pytest.raises(tf.errors.FailedPreconditionError, match="4 elements, but has 3"):
        values(unknown.apply(experimental.assert_cardinality(4)))


def test_variants():
    variant = experimental.to_variant(Dataset.range(2))
    assert values(experimental.from_variant(variant, experimental.get_structure(iter(Dataset.range(1))))) == [0, 1]
    with pytest.raises(ValueError, match="int64"):
        experimental.from_variant(variant, (tf.TensorSpec([], tf.string),) * 2)
    with pytest.raises(TypeError, match="Dataset"):
        experimental.to_variant([1])


def test_tables_from_datasets():
    words, asked = Dataset.from_tensor_slices(["a", "b", "c"]), tf.constant(["b", "c"])
    assert experimental.index_table_from_dataset(words, vocab_size=2)[asked].numpy().tolist() == [1, -1]
    assert experimental.index_table_from_dataset(words.take(2), 1)[asked].numpy().tolist() == [1, 2]
    assert experimental.table_from_dataset(Dataset.zip(words, words.skip(1)))[asked].numpy().tolist() == [b"c", b""]
    assert experimental.index_table_from_dataset(words.take(0)).size() == 0
    with pytest.raises(tf.errors.FailedPreconditionError):
        experimental.index_table_from_dataset(words, vocab_size=4)
    with pytest.raises(ValueError, match="pairs"):
        experimental.DatasetInitializer(words)


def test_input_context():
    context = tf.distribute.InputContext(num_replicas_in_sync=4)
    assert (context.num_input_pipelines, context.input_pipeline_id) == (1, 0)
    assert context.get_per_replica_batch_size(8) == 2
    with pytest.raises(ValueError, match="4 replicas"):
        context.get_per_replica_batch_size(6)
