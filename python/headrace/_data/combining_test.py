import numpy as np
import pytest

import headrace as tf

Dataset = tf.data.Dataset


def values(dataset):
    return [tf.nest.map_structure(lambda x: np.asarray(x).tolist(), each) for each in dataset.as_numpy_iterator()]


def test_zip_takes_a_nest_or_several_arguments():
    a, b = Dataset.range(1), Dataset.range(5, 9)
    assert values(Dataset.zip(a, b)) == values(Dataset.zip(datasets=(a, b))) == [(0, 5)]
    assert values(Dataset.zip({"b": b, "a": (a,)})) == [{"a": (0,), "b": 5}]
    for arguments in (), ([a, b],), (a, 3):
        with pytest.raises(TypeError, match="zip"):
            Dataset.zip(*arguments)


def test_concatenate_relaxes_shapes_and_nothing_else():
    joined = Dataset.from_tensors([[1, 2]]).concatenate(Dataset.from_tensors([[3]]))
    assert joined.element_spec.shape == [1, None]
    assert values(joined) == [[[1, 2]], [[3]]]
    for other in Dataset.range(1), Dataset.from_tensors((1, 2)), [1]:
        with pytest.raises(TypeError):
            joined.concatenate(other)


def test_choose_from_datasets_has_two_defaults():
    parts, choices = [Dataset.range(1), Dataset.range(5, 7)], Dataset.range(2).repeat(2)
    assert values(Dataset.choose_from_datasets(parts, choices)) == [0, 5]
    assert values(tf.data.experimental.choose_from_datasets(parts, choices)) == [0, 5, 6]
    with pytest.raises(TypeError, match="int64 scalars"):
        Dataset.choose_from_datasets(parts, choices.batch(1))
    with pytest.raises(ValueError, match="no datasets"):
        Dataset.choose_from_datasets([], choices)


@pytest.mark.parametrize("form", [list, np.array, tf.constant, lambda w: Dataset.from_tensors(w).repeat()])
def test_sample_from_datasets_follows_the_weights(form):
    parts = [Dataset.from_tensors(i).repeat() for i in range(4)]
    drawn = values(Dataset.sample_from_datasets(parts, form([0, 3, 1, 0]), seed=1).take(2000))
    assert set(drawn) == {1, 2}
    assert 1400 < drawn.count(1) < 1600


def test_sample_from_datasets_does_not_wait_for_one_without_weight():
    parts = [Dataset.range(2), Dataset.range(9), Dataset.range(5, 7)]
    assert sorted(values(Dataset.sample_from_datasets(parts, [0.5, 0, 0.5]))) == [0, 1, 5, 6]


@pytest.mark.parametrize("weights", [[1], [0, 0], [-1, 2], [1, np.nan], [[1, 1]]])
def test_sample_from_datasets_rejects_bad_weights(weights):
    with pytest.raises(ValueError, match="weights"):
        Dataset.sample_from_datasets([Dataset.range(1)] * 2, weights)


@pytest.mark.parametrize("initial", [None, [0.9, 0.1]])
def test_rejection_resample_reaches_the_target(initial):
    source = Dataset.range(10000).map(lambda i: {"label": tf.cast(i % 10 == 0, tf.int32)})
    pairs = values(source.rejection_resample(lambda e: e.pop("label"), [0.25, 0.75], initial, seed=1))
    assert all(label == element["label"] for label, element in pairs)
    assert 0.7 < np.mean([label for label, _ in pairs]) < 0.8


def test_pad_to_cardinality():
    pad = tf.data.experimental.pad_to_cardinality(2, mask_key="real")
    one = Dataset.from_tensors({"x": [1.5], "s": "a"})
    assert values(one.apply(pad)) == [{"x": [1.5], "s": b"a", "real": True}, {"x": [0], "s": b"", "real": False}]
    assert len(values(Dataset.range(3).flat_map(lambda n: one.repeat(n).apply(pad)))) == 6
    for dataset, message in (one.repeat(3), "3 elements"), (one.repeat(), "finite"), (Dataset.range(1), "dicts"):
        with pytest.raises(ValueError, match=message):
            dataset.apply(pad)
