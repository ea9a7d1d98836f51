"""A program that has headrace as a py_library."""

import headrace as tf

print([int(x) for x in tf.data.Dataset.range(3).map(lambda x: 2 * x)])
