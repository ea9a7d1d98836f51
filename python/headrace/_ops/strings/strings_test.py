import pytest

import headrace as tf
from headrace._ops.strings import v1


def test_splitting_adds_a_ragged_dimension():
    assert tf.strings.split("a b").numpy().tolist() == [b"a", b"b"]
    assert tf.strings.split([["a b"], [""]]).to_list() == [[[b"a", b"b"]], [[]]]
    assert tf.strings.bytes_split(tf.strings.split(["ab c", ""])).to_list() == [[[b"a", b"b"], [b"c"]], []]
    assert tf.strings.unicode_split(["é水"], "UTF-8").to_list() == [["é".encode(), "水".encode()]]


@pytest.mark.parametrize("split", [tf.strings.split, tf.strings.bytes_split])
def test_the_number_of_rows_is_unknown_as_in_tensorflow(split):
    assert tf.data.Dataset.from_tensors(["a", "b"]).map(split).element_spec.shape.as_list() == [None, None]


def test_ops_take_ragged_tensors():
    words = tf.strings.split(["a b", "", "c"])
    assert tf.strings.upper(words).to_list() == [[b"A", b"B"], [], [b"C"]]
    assert tf.strings.regex_replace(words, "[ac]", "_").to_list() == [[b"_", b"b"], [], [b"_"]]
    assert tf.strings.join([words, "!"]).to_list() == [[b"a!", b"b!"], [], [b"c!"]]
    assert tf.strings.reduce_join(words, 1, separator="+").numpy().tolist() == [b"a+b", b"", b"c"]
    assert tf.strings.reduce_join(words, 0).numpy().tolist() == [b"ac", b"b"]
    assert tf.strings.ngrams(words, 2).to_list() == [[b"a b"], [], []]
    assert tf.strings.format("{}", words).numpy() == b"[['a', 'b'], [], ['c']]"


def test_a_pattern_may_vary_by_element():
    patterns = tf.data.Dataset.from_tensor_slices(["a+", "b", "a+"])
    assert list(patterns.map(lambda p: tf.strings.regex_full_match("aa", p)).as_numpy_iterator()) == [True, False, True]


def test_format_leaves_out_the_middle():
    assert tf.strings.format("{}: {}", ("n", tf.range(9)), summarize=2).numpy() == b'"n": [0 1 ... 7 8]'
    with pytest.raises(ValueError, match="2 placeholders"):
        tf.strings.format("{}{}", [1])


def test_old_splits_are_sparse():
    assert tf.sparse.to_dense(v1.string_split(["a,b;c", "d"], ",;")).numpy().tolist() == [
        [b"a", b"b", b"c"],
        [b"d", b"", b""],
    ]
    assert v1.split("a b").dense_shape.numpy().tolist() == [1, 2]
