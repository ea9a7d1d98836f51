"""What needs no tokenizer library, and what tests/differential/cases_text.py cannot compare."""

import random

import numpy as np
import pytest

import headrace as tf
from headrace._compat import tensorflow_text

VOCABULARY = ["[UNK]", "a", "b", "ab", "##a", "##b", "##ab", "e", ",", "日"]


@pytest.fixture
def vocabulary(tmp_path):
    (tmp_path / "vocab.txt").write_text("\n".join(VOCABULARY), "utf-8")
    return tmp_path / "vocab.txt"


def test_runs_give_what_single_calls_give(vocabulary):
    rng = random.Random(0)
    texts = ["".join(rng.choices("aaabbBÉ  ,日z\u3000", k=rng.randint(0, 12))) for _ in range(100)]
    spaces, pieces = tf.text.WhitespaceTokenizer(), tf.text.WordpieceTokenizer(vocabulary)
    bert = tf.text.BertTokenizer(vocabulary, lower_case=True)
    for function in (
        spaces.tokenize_with_offsets,
        pieces.tokenize_with_offsets,
        lambda text: [each.values for each in pieces.tokenize_with_offsets(spaces.tokenize(text))],
        lambda text: [each.flat_values for each in spaces.tokenize_with_offsets([[text, "a b"], ["", text]])],
        lambda text: [bert.tokenize(text).flat_values],
    ):
        dataset = tf.data.Dataset.from_tensor_slices(texts).map(lambda text, f=function: tuple(f(text)))
        dataset = dataset.padded_batch(100)
        assert "_vectorized_map" in str(dataset.explain())
        (columns,) = dataset.as_numpy_iterator()
        for column, rows in zip(columns, zip(*(function(tf.constant(text)) for text in texts)), strict=True):
            assert column.tolist() == tf.ragged.stack(list(rows)).to_tensor().numpy().tolist()


def test_splitting_loses_nothing_and_breaks_no_character():
    assert tf.text.regex_split("a\0b c", " ").to_list() == [[b"a\0b", b"c"]]
    found = tf.text.WhitespaceTokenizer().tokenize_with_offsets("a\u3000b\xa0")
    assert [each.numpy().tolist() for each in found] == [[b"a", b"b"], [0, 4], [1, 5]]


def test_bad_arguments_are_refused(vocabulary):
    with pytest.raises(tf.errors.InvalidArgumentError, match="matches an empty string"):
        tf.text.regex_split(["ab"], " *")
    with pytest.raises(tf.errors.InvalidArgumentError, match="not a regular expression"):
        tf.text.regex_split(["ab"], "(")
    numbers = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [1]), 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="keys must be strings"):
        tf.text.WordpieceTokenizer(numbers).tokenize("a")
    with pytest.raises(TypeError, match="token_out_type"):
        tf.text.WordpieceTokenizer(vocabulary, token_out_type=tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than 1"):
        tf.text.MaskValuesChooser(10, 9, 0.8, 0.3).get_mask_values(tf.ragged.constant([[1]]))


def test_a_long_row_of_marks_is_ordered():
    normalized = tf.text.normalize_utf8("a" + "\u0307\u0323" * 200_000, "NFD")
    assert normalized.numpy().decode() == "a" + "\u0323" * 200_000 + "\u0307" * 200_000


@pytest.mark.parametrize("seed", range(5))
def test_round_robin_keeps_each_examples_own_budget(seed):
    rng = np.random.default_rng(seed)
    lengths, budgets = rng.integers(0, 7, (3, 20)), rng.integers(0, 16, 20)
    words = [tf.RaggedTensor.from_row_lengths(tf.ragged.range([2] * row.sum()), row) for row in lengths]
    trimmed = tf.text.RoundRobinTrimmer(budgets, axis=1).trim(words)
    for example, budget in enumerate(budgets):
        turns = [segment for turn in range(7) for segment in range(3) if turn < lengths[segment, example]][:budget]
        assert [int(each.row_lengths()[example]) for each in trimmed] == [turns.count(each) for each in range(3)]


def test_masking_has_the_rates_that_were_asked_for():
    tf.random.set_seed(0)
    selector = tf.text.RandomItemSelector(8, 0.25, unselectable_ids=[1000])
    chooser = tf.text.MaskValuesChooser(1000, 5000, 0.7, 0.2)
    batch = tf.ragged.range([1000] * 500, [1021] * 500)
    dataset = tf.data.Dataset.from_tensors(batch).repeat(2)
    first, second = dataset.map(lambda ids: tf.text.mask_language_model(ids, selector, chooser))
    tf.random.set_seed(None)
    masked, places, originals = (each.to_tensor().numpy() for each in first)
    assert places.shape == (500, 5) and (originals == places + 1000).all()
    assert first[1].to_list() != second[1].to_list()
    counts = np.bincount(places.ravel())
    assert counts[0] == 0 and 85 < counts[1:].min() <= counts.max() < 165
    values = np.take_along_axis(masked, places, 1)
    shares = [np.mean(values == 5000), np.mean(values < 1000), np.mean(values == originals)]
    np.testing.assert_allclose(shares, [0.7, 0.2, 0.1], atol=0.035)
    assert (masked != batch.to_tensor().numpy()).sum() == (values != originals).sum()


def test_items_are_whole_words_or_single_pieces():
    words = tf.ragged.constant([[[1, 2], [3], [4, 5]], [[6]]])
    chooser = tf.text.MaskValuesChooser(10, 0, 1.0, 0.0)
    selector = tf.text.FirstNItemSelector(2, unselectable_ids=[2])
    assert tf.text.mask_language_model(words, selector, chooser)[0].to_list() == [[1, 2, 0, 0, 0], [0]]
    assert tf.text.mask_language_model(words, selector, chooser, -1)[0].to_list() == [[0, 2, 0, 4, 5], [0]]


def test_tensorflow_texts_tokenizer_is_a_base_class():
    class Letters(tensorflow_text.Tokenizer):
        def tokenize(self, input):
            return tf.strings.bytes_split(input)

    assert Letters().split(["ab"]).to_list() == [[b"a", b"b"]]
    assert isinstance(tensorflow_text.WhitespaceTokenizer(), tensorflow_text.Tokenizer)
