"""Runs every function of keras.ops and keras.random in a map, and pickles the outcomes.

keras_ops_cases.py tensorflow|headrace FILE [NAME...]
"""

import inspect
import pickle
import sys

import numpy as np

if sys.argv[1] == "headrace":
    import headrace

    headrace.stand_in()

import keras
import tensorflow as tf
from keras import ops

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(0.1, 0.9, shape).astype(np.float32)


def signed(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(*values):
    return np.array(values, np.int32)


A, B, V, W, SQUARE, CUBE = floats(3, 4), floats(3, 4), signed(6), signed(6), signed(4, 4), signed(2, 4, 4)
POSITIVE = SQUARE @ SQUARE.T + np.eye(4, dtype=np.float32)
WHOLE, SMALL = ints([12, 5, 7], [3, 8, 6]), ints([2, 1, 3], [1, 0, 2])
LINES, IMAGES, VOLUMES = signed(2, 9, 4), floats(2, 12, 12, 3), signed(2, 5, 6, 7, 4)
HOLES = np.where(A > 0.7, np.float32("nan"), A)
CORNERS = np.array([[[0, 0], [0, 11], [11, 0], [11, 11]]] * 2, np.float32)
LOGITS, LABELS = signed(3, 7, 4) * 2, ints([1, 1, 2], [3, 2, 0], [2, 0, 0])


def call(*args, **kwargs):
    """Arrays among the arguments become the dataset's element."""
    return args, kwargs


def sparse(x):
    return tf.sparse.from_dense(tf.where(x > 0.5, x, tf.zeros_like(x)))


def convolutions(transposed):
    for x in LINES, signed(2, 6, 7, 4), VOLUMES:
        rank = x.ndim - 2
        kernel = signed(*(3, 2, 2)[:rank], *((5, 4) if transposed else (4, 5)))
        for padding in "valid", "same":
            for options in {}, {"strides": (2, 3, 1)[:rank]}, {"dilation_rate": 2}:
                yield call(x, kernel, padding=padding, **options)
            if transposed:
                yield call(x, kernel, strides=2, padding=padding, output_padding=1)
        yield call(np.moveaxis(x, -1, 1), kernel, strides=2, data_format="channels_first")
        if not transposed:
            yield call(x, signed(*[2] * rank, 2, 6), padding="same")  # In two groups.
            yield call(x, kernel, strides=2, dilation_rate=2)


POOLS = [
    call(x, size, 2, padding) for x in (LINES, IMAGES, VOLUMES) for size in (2, 3) for padding in ("valid", "same")
]
# The functions that are not listed take A, or A and B. A key may name several.
CALLS = {
    "affine_transform": [call(IMAGES, np.array([[1, 0.2, 1, 0.1, 1, 0, 0, 0]] * 2, np.float32))],
    "crop_images pad_images": [call(IMAGES, 1, 2, 1, 0)],
    "extract_patches": [call(IMAGES, 3), call(IMAGES, 3, 1, 2, "same"), call(VOLUMES, (2, 2, 3))],
    "extract_patches_3d": [call(VOLUMES, 2), call(VOLUMES, 3, 2, padding="same")],
    "gaussian_blur hsv_to_rgb rgb_to_grayscale rgb_to_hsv sobel_edges": [call(IMAGES)],
    "map_coordinates": [call(A, floats(2, 5) * 3, order) for order in (0, 1)],
    "perspective_transform": [call(IMAGES, CORNERS, CORNERS + floats(2, 4, 2))],
    "reconstruct_patches": [call(floats(2, 3, 3, 12), 2, (6, 6)), call(floats(2, 3, 3, 12), 2, (4, 4), 1)],
    "resize": [call(IMAGES, (5, 7), method) for method in ("bilinear", "nearest", "bicubic", "lanczos3")],
    "scale_and_translate": [call(A, (5, 6), floats(2) + 1, floats(2), (0, 1), "linear")],
    "ssim": [call(IMAGES, IMAGES**2)],
    "adaptive_average_pool adaptive_max_pool": [call(LINES, 4), call(IMAGES, (5, 4)), call(VOLUMES, (2, 4, 3))],
    "average_pool max_pool": POOLS,
    "batch_normalization": [call(A, floats(4), floats(4), -1)],
    "binary_crossentropy": [call(A, B), call(A, signed(3, 4) * 50, True)],
    "categorical_crossentropy": [call(A, B), call(A, signed(3, 4) * 50, True), call(A, B, True, 0)],
    "sparse_categorical_crossentropy": [call(ints(0, 3, 1), B), call(LABELS, signed(3, 3, 4) * 50, True)],
    "conv": list(convolutions(False)),
    "conv_transpose": list(convolutions(True)),
    "depthwise_conv": [call(IMAGES, signed(3, 3, 3, 2), 2), call(LINES, signed(3, 4, 2), 2, "same", dilation_rate=2)],
    "separable_conv": [
        call(IMAGES, signed(3, 3, 3, 2), signed(1, 1, 6, 2)),
        call(LINES, signed(3, 4, 1), floats(1, 4, 2)),
    ],
    "ctc_decode": [
        call(LOGITS, ints(7, 5, 0)),
        call(LOGITS, ints(7, 5, 2), merge_repeated=False, mask_index=3),
        call(LOGITS, ints(7, 5, 2), "beam_search"),
    ],
    "ctc_loss": [
        call(LABELS, LOGITS, ints(3, 2, 0), ints(7, 5, 2)),
        call(LABELS, LOGITS, ints(2, 0, 3), ints(3, 6, 7), 3),
    ],
    "depth_to_space": [call(signed(2, 3, 3, 8), 2)],
    "space_to_depth": [call(IMAGES, 2)],
    "dot_product_attention": [call(*signed(3, 2, 5, 2, 4), is_causal=is_causal) for is_causal in (False, True)],
    "fold": [call(signed(2, 8, 9), (4, 4), 2)],
    "unfold": [call(IMAGES, 2)],
    "moments": [call(A, [0])],
    "multi_hot one_hot": [call(SMALL, 4), call(SMALL, 4, sparse=True)],
    "psnr": [call(A, B, 1.0)],
    "threshold": [call(A, 0.5, 2.0)],
    "cholesky cholesky_inverse det eig inv logdet slogdet": [call(POSITIVE)],
    "eigh": [lambda: (lambda x: (ops.eigh(x)[0], ops.abs(ops.eigh(x)[1])), POSITIVE)],
    "svd": [lambda: (lambda x: [ops.abs(each) for each in ops.svd(x, full_matrices=False)], A)],
    "jvp": [lambda: (lambda x: ops.jvp(ops.square, (x,), (x,)), A)],
    "grad": [lambda: (lambda x: ops.grad(ops.sum)(x), A)],
    "custom_gradient": [lambda: (lambda x: ops.custom_gradient(lambda y: (y * 2, lambda up: up))(x), A)],
    "lstsq solve solve_triangular": [call(POSITIVE, signed(4, 2)), call(POSITIVE, signed(4))],
    "lu_factor": [call(SQUARE), call(CUBE[0])],
    "qr": [call(x, mode) for x in (A, A.T, CUBE, np.triu(SQUARE), A * 0) for mode in ("reduced", "complete")],
    "matrix_power": [call(SQUARE, 3), call(POSITIVE, -1)],
    "norm": [call(A), call(V, 1), call(A, 2), call(A, "nuc")],
    "arange": [call(1, 7, 2)],
    "argpartition": [call(V, 2)],
    "array_split": [call(V, 4)],
    "bartlett": [call(size) for size in (0, 1, 4, 5)],
    "blackman hamming hanning identity": [call(5)],
    "eye tri": [call(3, 4, 1)],
    "kaiser": [call(5, 2.0)],
    "bincount": [call(SMALL), call(SMALL[0], floats(3), 6), call(SMALL[0], sparse=True)],
    "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor gcd isin lcm left_shift right_shift": [
        call(WHOLE, SMALL)
    ],
    "bitwise_invert bitwise_not": [call(WHOLE)],
    "broadcast_to": [call(A, (2, 3, 4))],
    "clip": [call(A, 0.3, 0.6)],
    "column_stack concatenate dstack hstack stack vstack": [call([A, B])],
    "correlate": [call(V, W[:3], mode) for mode in ("valid", "same", "full")],
    "cross": [call(A.T, B.T)],
    "digitize": [call(A, np.sort(floats(3))), call(A, [0.3, 0.5])],
    "histogram": [call(V, 3, (-1, 1))],
    "dot tensordot": [call(SQUARE, POSITIVE)],
    "matmul": [call(A, SQUARE), lambda: (lambda x, y: ops.matmul(sparse(x), y), A * [[1], [0], [1]], SQUARE * [1.0])],
    "dsplit hsplit split vsplit": [call(CUBE, 2), call(CUBE, [1])],
    "einsum": [call("ij,kj->ik", A, B)],
    "empty ones zeros": [call((2, 3))],
    "expand_dims": [call(A, 1)],
    "full": [call((2, 3), 1.5)],
    "full_like": [call(A, 1.5)],
    "geomspace linspace logspace": [call(1.0, 4.0, 5), call(A, B, 3)],
    "get_item": [call(A, 1)],
    "ldexp": [call(floats(2, 3), SMALL)],
    "meshgrid": [call(V, W)],
    "moveaxis swapaxes": [call(CUBE, 0, 2)],
    "nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean": [call(HOLES)],
    "nanmedian nanmin nanprod nanstd nansum nanvar": [call(HOLES)],
    "nanpercentile nanquantile": [call(HOLES, 0.3, 1)],
    "percentile quantile": [call(A, 0.3, 1)],
    "pad": [call(A, ((1, 2), (0, 1)), mode) for mode in ("constant", "reflect", "symmetric")],
    "repeat roll tile": [call(A, 2)],
    "reshape": [call(A, (2, 6))],
    "searchsorted": [call(np.sort(V), W)],
    "select": [call([A > 0.6, A > 0.3], [A, B])],
    "take": [call(A, SMALL, 1), lambda: (lambda x, i: ops.take(x, tf.sparse.from_dense(i), 0), SQUARE, SMALL)],
    "take_along_axis": [call(A, LABELS, 1)],
    "unique": [call(SMALL), call(SMALL, True, True, True, True), call(LABELS, axis=0)],
    "unravel_index": [call(SMALL[0], (2, 2))],
    "vander": [call(V)],
    "vectorize": [lambda: (lambda x: ops.vectorize(ops.sum, signature="(n)->()")(x), A)],
    "view": [call(A, "int32")],
    "where": [call(A > 0.5, A, B), call(A > 0.5)],
    "associative_scan": [call(ops.add, V), call(ops.matmul, signed(5, 2, 2), True), call(ops.multiply, A, axis=1)],
    "cast saturate_cast": [call(A * 400, "int16")],
    "cond": [lambda: (lambda x: ops.cond(x[0] > 0, lambda: x, lambda: -x), V)],
    "fori_loop": [call(0, 3, lambda i, x: x * 2, A)],
    "map vectorized_map": [call(ops.square, A)],
    "scan": [call(lambda total, x: (total + x, total), B[0], A)],
    "scatter": [call(SMALL[:, :2], V[:2], (3, 3))],
    "scatter_update": [call(A, SMALL[:, :2], V[:2], reduction=how) for how in (None, "add", "max", "min", "mul")],
    "slice": [call(A, ints(1, 1), (2, 2))],
    "slice_update": [call(A, ints(1, 1), B[:2, :2])],
    "switch": [call(np.array(1), [ops.square, ops.sqrt], A)],
    "while_loop": [call(lambda x: ops.sum(x) < 50, lambda x: (x * 2,), (A,))],
    "rearrange": [call(CUBE, "a b c -> c (a b)")],
    "extract_sequences": [call(V, 3, 2)],
    "fft fft2 ifft2 irfft": [call((A, B))],
    "in_top_k": [call(ints(0, 3, 1), A, 2)],
    "istft": [call((signed(5, 5), signed(5, 5)), 8, 2, 8)],
    "stft": [call(signed(2, 32), 8, 2, 8)],
    "segment_max segment_min segment_prod segment_sum": [call(A, ints(0, 0, 1), sorted=each) for each in (False, True)],
    "top_k": [call(A, 2)],
    "view_as_complex": [call(A[:, :2])],
    "view_as_real": [call(A + 1j * B)],
    # With an integer seed, these are stateless ops, and so give TensorFlow's values.
    "elastic_transform": [call(IMAGES, seed=1)],
    "beta": [call((5,), 2.0, 3.0, seed=1)],
    "binomial": [call((5,), 9.0, 0.3, seed=1)],
    "categorical": [call(A, 5, seed=1)],
    "dropout": [call(A, 0.5, seed=1)],
    "gamma": [call((5,), 2.0, seed=1)],
    "normal truncated_normal uniform": [call((5,), seed=1)],
    "randint": [call((5,), 0, 9, seed=1)],
    "shuffle": [call(A, seed=1), call(A, 1, seed=1)],
}
CALLS = {name: calls for names, calls in CALLS.items() for name in names.split()}


# TensorFlow cannot trace these, or takes a minute to.
EAGER_REFERENCE = "associative_scan", "bartlett", "digitize", "isin"


def functions():
    found = {}
    for module in ops, ops.image, ops.linalg, ops.nn, ops.numpy, keras.random:
        found.update({name: each for name, each in vars(module).items() if inspect.isfunction(each)})
    return found


def with_arrays(function, case):
    """A function of arrays alone, and those arrays."""
    if callable(case):
        return case()
    leaves = keras.tree.flatten(case)
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray)]

    def run(*arrays):
        given = dict(zip(places, arrays))
        args, kwargs = keras.tree.pack_sequence_as(case, [given.get(*each) for each in enumerate(leaves)])
        return function(*args, **kwargs)

    return run, *(leaves[place] for place in places)


def outcome(function, arrays, has_known_batch):
    def apply(_, *tensors):
        results = keras.tree.flatten(function(*tensors))
        return tuple(tf.sparse.to_dense(x) if isinstance(x, tf.SparseTensor) else x for x in results if x is not None)

    def forget_batch(*tensors):
        return tuple(x[: tf.cast(tensors[0], tf.int32)] if x.shape.rank else x for x in tensors)

    try:
        dataset = tf.data.Dataset.from_tensors((1000, *arrays))
        dataset = (dataset if has_known_batch else dataset.map(forget_batch)).map(apply)
        if sys.argv[1] == "headrace":
            tf.data.experimental.to_graph_def(dataset)  # It refuses what calls Python.
        return [np.asarray(each) for each in next(dataset.as_numpy_iterator())]
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def cases_of(function):
    required = [each for each in inspect.signature(function).parameters.values() if each.default is each.empty]
    return [call(*(A, B)[: len(required)])]


def main():
    outcomes = {}
    for name, function in functions().items():
        for number, case in enumerate(CALLS.get(name) or cases_of(function)):
            for batch in ("known", "unknown") if name in (sys.argv[3:] or [name]) else ():
                run, *arrays = with_arrays(function, case)
                if sys.argv[1] == "tensorflow" and name in EAGER_REFERENCE:
                    outcomes[name, number, batch] = [np.asarray(run(*arrays))]
                else:
                    outcomes[name, number, batch] = outcome(run, arrays, batch == "known")
    with open(sys.argv[2], "wb") as file:
        pickle.dump(outcomes, file)


main()
