"""Parts, norms and factorizations of matrices."""

import numpy as np
from draw import COMMON, Trial

LOOSE = (1e-4, 1e-4)


def _dominant(draw, dtype):
    """Symmetric, positive definite and far from singular."""
    size = draw.randint(1, 4)
    x = draw.array([*draw.shape(0, 1, 3), size, size], dtype, -1, 1)
    return x + np.swapaxes(x, -1, -2) + np.eye(size, dtype=dtype) * 9


def parts(tf, draw):
    x = draw.array(draw.shape(2, 3, empty=False), draw.choice(COMMON))
    lower, upper = (draw.randint(-1, size) for size in x.shape[-2:])
    k = draw.randint(1 - x.shape[-2], x.shape[-1] - 1)
    length = np.diagonal(x, k, -2, -1).shape[-1]

    def compute(x):
        m = tf.linalg
        diagonal = m.diag_part(x, k=k)
        # For a diagonal of unknown length, TensorFlow infers a wrong shape.
        diagonal.set_shape([*[None] * (len(x.shape) - 2), length])
        made = m.diag(diagonal, k=k, padding_value=7), m.set_diag(x, diagonal * 2, k=k), m.tensor_diag(x)
        return made, m.tensor_diag_part(made[2]), m.band_part(x, lower, upper), m.trace(x), m.matrix_transpose(x)

    return Trial(compute, [x], f"{lower} {upper} {k}", LOOSE)


def vectors(tf, draw):
    shape = [*draw.shape(1, 2, empty=False), 3]
    inputs = [draw.array(shape, "float32", -2, 2) for _ in range(2)]
    return Trial(lambda a, b: (tf.linalg.cross(a, b), tf.linalg.matvec(a, b[..., 0, :])), inputs, tolerance=LOOSE)


def norms(tf, draw):
    x = draw.array(draw.shape(2, 3, empty=False), draw.choice(["float32", "float64"]))
    axis = draw.choice([None, draw.axis(x.ndim), tuple(draw.sample(range(x.ndim), 2))])
    options = draw.choice(["euclidean", "fro", 1, 2, 2.5, np.inf]), axis
    keepdims = draw.flag()
    return Trial(lambda x: (tf.norm(x, *options, keepdims), tf.linalg.normalize(x, *options)), [x], f"{options}", LOOSE)


def solving(tf, draw):
    dtype, adjoint, lower = draw.choice(["float32", "float64"]), draw.flag(), draw.flag()
    matrix = _dominant(draw, dtype)
    matrix += draw.array(matrix.shape, dtype, -1, 1)

    def compute(a, b):
        m = tf.linalg
        solved = m.inv(a, adjoint), m.solve(a, b, adjoint), m.triangular_solve(a, b, lower, adjoint)
        return solved, m.det(-a), tuple(m.slogdet(-a))

    return Trial(compute, [matrix, draw.array([*matrix.shape[:-1], 2], dtype)], f"{adjoint} {lower}", LOOSE)


def symmetric(tf, draw):
    def compute(a):
        m = tf.linalg
        values, vectors = m.eigh(a)
        factor = m.cholesky(a)
        return factor, m.cholesky_solve(factor, a), m.logdet(a), values, tf.abs(vectors), m.eigvalsh(a)

    return Trial(compute, [_dominant(draw, "float64")], tolerance=LOOSE)


def singular_values(tf, draw):
    x, full = draw.array(draw.shape(2, 3, 4, empty=False), "float64"), draw.flag()

    def compute(x):
        m = tf.linalg
        s, u, v = m.svd(x, full)
        # Singular vectors are fixed only up to their signs.
        spans = tf.matmul(u, u, transpose_b=True), tf.matmul(v, v, transpose_b=True)
        return s, spans, m.pinv(x), m.matrix_rank(x), m.lstsq(x, x * x, 0.5)

    return Trial(compute, [x], f"{full}", LOOSE)


def eliminations(tf, draw):
    batch, size, is_full = [draw.randint(1, 2) for _ in range(draw.randint(0, 2))], draw.randint(1, 5), draw.flag()
    inputs = [draw.array([*batch, rows, size], "float64", -2, 2) for rows in (draw.randint(1, 5), size)]

    def compute(*matrices):
        x, square = (tf.ensure_shape(each, [None] * (len(batch) + 2)) for each in matrices)
        return *tf.linalg.qr(x, is_full), *tf.linalg.lu(square)

    return Trial(compute, inputs, f"{is_full}", (1e-8, 1e-8))
