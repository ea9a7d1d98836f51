"""The recorded trials in which TensorFlow states a static size that headrace leaves unknown.

The replay still compares their values, and reports their cases as expected failures. It fails on an entry that no
longer holds, which is then to be removed.
"""

UNKNOWN_SIZES = {
    ("array/gather_nd", 56): "a batch size that only `params` knows",
    ("array/repeat", 36): "the length 0 that `repeats=[0]` gives to an axis of unknown length",
    ("nn/cross_entropies", 16): "the batch size 1 of `labels`, which TensorFlow claims though it may be broadcast",
    ("ragged/accessors", 36): "the length 0 of `value_rowids()` where there are no rows",
    ("ragged/merge_dims", 8): "the length 0 of merged dimensions, of which one is 0 and one is unknown",
    ("ragged/stack_dense", 8): "a number of rows that only some inputs know, where they are stacked as ragged ones",
    ("sparse/concat", 16): "the first input's size, which TensorFlow claims though `expand_nonconcat_dims` may grow it",
    ("sparse/concat", 40): "a size off the axis that only the first input knows",
}
