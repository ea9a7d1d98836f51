import copy
import pickle

import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def chosen():
    options = tf.data.Options()
    options.deterministic = False
    options.autotune.ram_budget = 2**40
    options.autotune.autotune_algorithm = tf.data.experimental.AutotuneAlgorithm.HILL_CLIMB
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    options.experimental_optimization.map_fusion = False
    options.experimental_optimization.batch_parallelization = True
    options.experimental_optimization.decode_and_crop_fusion = False
    options.threading.private_threadpool_size = np.int64(2)
    return options


def as_it_runs(dataset, options):
    return dataset.with_options(options).explain().partition("As it runs:")[2].partition("Passes:")[0]


def test_options_are_none_until_set():
    options = tf.data.Options()
    assert options.deterministic is options.autotune.enabled is options.experimental_optimization.map_fusion is None
    assert Dataset.range(1).options() == options != chosen()


def test_a_dataset_gives_its_options_back_frozen():
    options = Dataset.range(1).with_options(chosen()).batch(1).options()
    assert options == chosen()
    with pytest.raises(ValueError, match="with_options"):
        options.deterministic = True
    with pytest.raises(ValueError, match="with_options"):
        options.autotune.enabled = True


def test_later_changes_do_not_reach_the_dataset():
    options = chosen()
    dataset = Dataset.range(1).with_options(options)
    options.deterministic = True
    assert dataset.options().deterministic is False


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda options: pickle.loads(pickle.dumps(options))])
def test_a_copy_is_equal_and_separate(duplicate):
    options = chosen()
    other = duplicate(options)
    assert other == options == copy.copy(options)
    other.autotune.ram_budget = 1
    assert options == chosen()


def test_merging_agrees_with_a_chain_of_with_options():
    first, second = chosen(), tf.data.Options()
    first.experimental_optimization.pass_configs = ["slack:slack_period:2"]
    second.experimental_optimization.pass_configs = ["map_fusion:autotune:false"]
    second.experimental_optimization.batch_parallelization = False
    second.deterministic = True
    merged = first.merge(second)
    assert (merged.deterministic, merged.autotune.ram_budget, first.deterministic) == (True, 2**40, False)
    assert Dataset.range(1).with_options(first).with_options(second).options() == merged


def test_the_second_input_of_a_zip_wins():
    ordered = tf.data.Options()
    ordered.deterministic = True
    a, b = Dataset.range(1).with_options(ordered), Dataset.range(1).with_options(chosen())
    assert Dataset.zip(a, b).options().deterministic is False
    assert Dataset.zip(b, a).options().deterministic is True


def test_old_spellings_set_the_new_options():
    options = tf.data.Options()
    options.experimental_deterministic = False
    options.experimental_threading.max_intra_op_parallelism = 1
    options.experimental_optimization.autotune = False
    options.experimental_optimization.autotune_buffers = True
    options.experimental_optimization.map_vectorization.enabled = True
    stored = Dataset.range(1).with_options(options).options()
    assert stored.deterministic is stored.autotune.enabled is False
    assert stored.threading.max_intra_op_parallelism == 1
    assert stored.experimental_optimization.autotune_buffer_sizes
    assert stored.experimental_optimization.map_vectorization.enabled
    options.experimental_optimization.map_vectorization = False
    assert Dataset.range(1).with_options(options).options().experimental_optimization.map_vectorization.enabled is False


def test_bad_options_are_refused():
    options = tf.data.Options()
    with pytest.raises(AttributeError, match="determinstic"):
        options.determinstic = True
    with pytest.raises(TypeError, match="bool"):
        options.deterministic = "yes"
    with pytest.raises(ValueError, match="negative"):
        options.autotune.cpu_budget = -1
    with pytest.raises(TypeError, match="Options"):
        Dataset.range(1).with_options({})
    options.experimental_optimization.pass_configs = ["map_fusion:autotune:maybe"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="maybe"):
        iter(Dataset.range(1).with_options(options))


def test_options_choose_the_passes():
    dataset = Dataset.range(9).skip(0).map(lambda x: x + 1).batch(2)
    options = tf.data.Options()
    assert "map_and_batch" in as_it_runs(dataset, options)
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.batch_parallelization = True
    plan = as_it_runs(dataset, options)
    assert all(stage in plan for stage in ("| skip(0)", "| map(", "| parallel_batch("))
    options.autotune.enabled = False
    assert "| batch(" in as_it_runs(dataset, options)
