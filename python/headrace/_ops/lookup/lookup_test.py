import numpy as np
import pytest

import headrace as tf

WHOLE_LINE, LINE_NUMBER = tf.lookup.TextFileIndex.WHOLE_LINE, tf.lookup.TextFileIndex.LINE_NUMBER


def table_of(keys, values, default=-1):
    return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)


def mapped(function, elements):
    return list(tf.data.Dataset.from_tensor_slices(elements).map(function).as_numpy_iterator())


def test_dense_ragged_and_sparse_keys():
    table = table_of(["a", "b"], [1, 2])
    assert mapped(table.lookup, ["b", "z"]) == [2, -1]
    assert table[tf.ragged.constant([["a"], [], ["z", "b"]])].to_list() == [[1], [], [-1, 2]]
    assert table.lookup(tf.SparseTensor([[1]], ["b"], [3])).values.numpy().tolist() == [2]


def test_keys_of_another_dtype():
    with pytest.raises(TypeError, match="dtype int64, not int32"):
        table_of(np.int64([1]), [1]).lookup(tf.constant(1))


def test_table_made_of_an_element():
    assert mapped(lambda keys: table_of(keys, [10, 20])["a"], [["a", "b"], ["b", "a"]]) == [10, 20]


def test_table_made_while_tracing_reads_its_file_once(tmp_path):
    path = tmp_path / "words.txt"
    path.write_bytes(b"\xef\xbb\xbfmill\r\nweir\r\n")

    def look_up(word):
        words = tf.lookup.TextFileInitializer(path, tf.string, WHOLE_LINE, tf.int64, LINE_NUMBER, value_index_offset=3)
        return tf.lookup.StaticHashTable(words, -1)[word]

    dataset = tf.data.Dataset.from_tensor_slices(["mill", "weir"]).map(look_up)
    path.unlink()
    assert list(dataset.as_numpy_iterator()) == [3, 4]


def test_unknown_words_go_to_the_buckets_after_the_known():
    words = tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, 1], value_dtype=tf.int64)
    table = tf.lookup.StaticVocabularyTable(words, 100)
    assert table.size() == 102
    assert table[["b", "z"]].numpy().tolist() == [1, 2 + tf.strings.to_hash_bucket_fast("z", 100)]


def test_export_drops_repeats():
    keys, values = table_of([3, 1, 3], [0.5, 1.5, 0.5]).export()
    assert (keys.numpy().tolist(), values.numpy().tolist()) == ([3, 1], [0.5, 1.5])


def test_a_mutable_table_works_only_outside_functions():
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    assert table.export()[0].shape == [0]
    table.insert(["a", "b\0", "c"], [1, 2, 3])
    table.insert("a", 4)
    table.remove(["c", "absent"])
    assert table.lookup([["a", "c"], ["b\0", "b"]]).numpy().tolist() == [[4, -1], [2, -1]]
    assert [each.numpy().tolist() for each in table.export()] == [[b"a", b"b\0"], [4, 2]]
    assert table.size() == 2
    with pytest.raises(RuntimeError, match="StaticHashTable"):
        tf.data.Dataset.from_tensors("a").map(table.lookup)
