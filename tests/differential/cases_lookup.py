"""tf.lookup."""

import numpy as np
from draw import Trial


def hash_table(tf, draw):
    key, value = draw.choice([("string", "int64"), ("string", "float32"), ("int64", "string"), ("int32", "int32")])
    keys = draw.array([draw.randint(1, 6)], key, -5, 5)
    if draw.random() < 0.8:
        keys = np.unique(keys)
    values, default = draw.array(keys.shape, value), draw.array([], value)
    contents = tf.lookup.KeyValueTensorInitializer(keys, values)

    def look_up(wanted):
        table = tf.lookup.StaticHashTable(contents, default)
        return table.lookup(wanted), table.size()

    return Trial(look_up, [draw.array(draw.shape(), key, -5, 5)], f"{keys} {values} {default}")


def vocabulary_table(tf, draw):
    key, buckets = draw.choice(["string", "int64"]), draw.randint(0, 9)
    keys = np.unique(draw.array([draw.randint(1, 6)], key, -5, 5))
    contents = tf.lookup.KeyValueTensorInitializer(keys, np.arange(len(keys), dtype=np.int64))

    def look_up(wanted):
        table = tf.lookup.StaticVocabularyTable(contents, buckets)
        return table.lookup(wanted), table.size()

    return Trial(look_up, [draw.array(draw.shape(), key, -5, 5)], f"{keys} {buckets}")
