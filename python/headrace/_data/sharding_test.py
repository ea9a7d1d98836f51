import warnings

import pytest

import headrace as tf

Dataset = tf.data.Dataset
Refusal = tf.errors.FailedPreconditionError


def values(dataset):
    return [value.tolist() for value in dataset.as_numpy_iterator()]


def generated(*args):
    def numbers(start=0):
        yield from range(start * 10, start * 10 + 3)

    return Dataset.from_generator(numbers, output_signature=tf.TensorSpec([], tf.int64), args=args)


def test_a_generator_is_refused_and_both_remedies_work():
    with pytest.raises(Refusal, match="generator at .*sharding_test.py"):
        generated().for_rank(0, 2)
    own = Dataset.range(2).flat_map(generated)
    assert sorted(values(own.for_rank(rank, 2)) for rank in range(2)) == [[0, 1, 2], [10, 11, 12]]
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    assert [values(generated().with_options(options).for_rank(rank, 2)) for rank in range(2)] == [[0, 2], [1]]


def test_a_fixed_order_needs_a_seed_among_ranks():
    order = Dataset.range(10).shuffle(10, reshuffle_each_iteration=False)
    with pytest.raises(Refusal, match="sharding_test.py.* has no seed"):
        order.take(6).for_rank(0, 2)
    assert values(order.for_rank(0, 1)) == values(order)


def test_a_share_is_divided_only_once():
    share = Dataset.range(10).for_rank(1, 2)
    assert values(share.for_rank(1, 2)) == [1, 3, 5, 7, 9]
    with pytest.raises(Refusal, match="keeps shard 1 of 2"):
        share.for_rank(1, 3)
    with pytest.raises(Refusal, match="only some are sharded"):
        share.concatenate(Dataset.range(4)).for_rank(1, 2)


@pytest.mark.parametrize("arguments", [(2, 2), (-1, 2), (0, 0), (0, 2, 3), (0, 2, 0)])
def test_numbers_that_do_not_fit_are_refused(arguments):
    with pytest.raises(ValueError, match="rank|lanes"):
        Dataset.range(10).for_rank(*arguments)


def test_an_unknown_length_is_told_once(capfd):
    batches = Dataset.range(10).filter(lambda i: i > 2).batch(2)
    for rank in range(2):
        batches.for_rank(rank, 2)
        batches.repeat().for_rank(rank, 2)
    assert capfd.readouterr().err.count("may differ in their number of steps") == 1


def test_the_seed_and_the_epoch_decide_unseeded_draws():
    def epochs(seed):
        share = Dataset.range(40).shuffle(40).for_rank(0, 2, seed=seed)
        return [values(share), values(share)]

    assert epochs(1) == epochs(1) != epochs(2)
    assert set(epochs(1)[0]) != set(epochs(1)[1])


def draw(*earlier):
    return *earlier, tf.random.uniform([], seed=1)


@pytest.mark.parametrize(
    "between",
    [
        lambda rows, _: rows.scan(0, lambda state, row: (state, row)),
        lambda rows, _: rows.cache(),
        lambda rows, path: rows.cache(path),
        lambda rows, path: rows.snapshot(path),
        lambda rows, _: rows.batch(2).unbatch(),
        lambda rows, _: rows.batch(3).prefetch(1).flat_map(lambda *batch: Dataset.from_tensor_slices(batch)),
        lambda rows, _: rows.window(2).flat_map(Dataset.zip),
        lambda rows, _: Dataset.zip(rows.filter(lambda *_: True), Dataset.range(48)).map(lambda row, _: row),
        lambda rows, _: Dataset.zip(rows.ignore_errors(), Dataset.range(48)).map(lambda row, _: row),
    ],
)
def test_equal_seeds_stay_paired_around_a_stage_that_no_cut_precedes(between, tmp_path):
    rows = []
    for rank in range(2):
        pairs = between(Dataset.range(48).map(draw), str(tmp_path / "kept")).map(draw)
        rows += pairs.for_rank(rank, 2).as_numpy_iterator()
    assert sorted(number for number, _, _ in rows) == list(range(48))
    assert len({first for _, first, second in rows if first == second}) == 48


def test_equal_seeds_that_are_no_pair_leave_the_cut_where_it_is():
    calls = []
    counted = Dataset.range(16).map(lambda i: tf.numpy_function(lambda i: calls.append(i) or i, [i], tf.int64))
    assert len(list(counted.map(draw).batch(2).map(draw).for_rank(0, 2))) == 4
    assert len(calls) == 8


def test_states_that_do_not_belong_together_are_refused():
    def share(rank, ranks, lanes=2):
        return Dataset.range(40).shuffle(40).for_rank(rank, ranks, lanes)

    states = [iter(share(rank, 2)).save() for rank in range(2)]
    later = share(1, 2)
    values(later)
    for given, cause in [(states[:1], "none of the states has lane 1"), ([states[0], iter(later).save()], "one epoch")]:
        with pytest.raises(Refusal, match=cause):
            iter(share(0, 1)).restore(given)
    with pytest.raises(Refusal, match="number of lanes must stay"):
        iter(share(0, 1, lanes=4)).restore(states)


def test_take_and_skip_of_a_reshuffling_dataset_warn_once_at_the_users_line():
    shuffled = Dataset.range(10).shuffle(10)
    shuffled.take(8)
    with pytest.warns(UserWarning, match="reshuffle_each_iteration=False") as given:
        shuffled.skip(8)
    assert given[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        shuffled.skip(8)
        fixed = Dataset.range(10).shuffle(10, 1, reshuffle_each_iteration=False)
        assert len(fixed.take(8)) + len(fixed.skip(8)) == 10


def test_auto_shard_divides_files_that_are_read_by_index(tmp_path):
    paths = [str(tmp_path / str(number)) for number in range(4)]
    for number, path in enumerate(paths):
        with tf.io.TFRecordWriter(path) as writer:
            writer.write(b"%d" % number)
    records = tf.data.TFRecordDataset(paths).global_shuffle(1).map(lambda text: tf.strings.to_number(text, tf.int64))
    assert [sorted(values(tf.data.experimental.auto_shard(records, 2, i))) for i in range(2)] == [[0, 2], [1, 3]]
