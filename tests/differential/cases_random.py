"""Random ops. Stateless draws must be equal; of stateful ones, only the shapes, dtypes and statistics."""

import dataclasses

import numpy as np
from draw import FLOATS, Trial

EXACT = (0, 0)
# For draws that went through a logarithm and a sine.
ROUNDED = {"bfloat16": (8e-3, 1e-5), "float16": (1e-3, 1e-5), "float32": (1e-6, 1e-6), "float64": (1e-14, 1e-14)}

_DISTRIBUTIONS = {
    "uniform": {"minval": -1, "maxval": 3},
    "normal": {"mean": 1, "stddev": 0.5},
    "truncated_normal": {"mean": -1, "stddev": 2},
    "gamma": {"alpha": 0.7, "beta": 2.0},
    "poisson": {"lam": 1.5},
}


def stateful_shapes_and_dtypes(tf, draw):
    name = draw.choice(sorted(_DISTRIBUTIONS))
    dtype, shape = draw.choice((*FLOATS, "int32", "int64")), np.array(draw.shape(), draw.choice(["int32", "int64"]))
    sample, options = getattr(tf.random, name), _DISTRIBUTIONS[name]
    note = f"{name} {dtype} {shape}"
    return Trial(lambda: tf.zeros_like(sample(shape, dtype=tf.as_dtype(dtype), seed=3, **options)), [], note)


def stateful_moments(tf, draw):
    name, options = draw.choice(
        [*_DISTRIBUTIONS.items(), ("gamma", {"alpha": 30.0, "beta": 5.0}), ("poisson", {"lam": 200.0})]
    )

    def moments():
        return tf.nn.moments(tf.cast(getattr(tf.random, name)([100_000], seed=3, **options), tf.float64), [0])

    return Trial(moments, [], name, (0.04, 0.02))


def _seed(draw):
    bound = draw.choice([3, 2**63])
    return draw.array([2], draw.choice(["int32", "int64"]), -bound, bound, extremes=True)


def _shape(draw):
    """Now and then long enough for vector loops, and for TensorFlow to use several threads."""
    return draw.shape() if draw.flag() else [draw.randint(1, draw.choice([70, 3000, 40_000]))]


def _stateless(draw, function, *args, tolerance=EXACT, **kwargs):
    note = f"{function.__name__} {args} {kwargs}"
    return Trial(lambda seed: function(*args, seed=seed, **kwargs), [_seed(draw)], note, tolerance)


def _on_one_thread(tf, trial):
    """For the ops whose draws TensorFlow lets depend on its threads. In a dataset's function it uses one."""

    def run(seed):
        if not tf.executing_eagerly():
            return trial.function(seed)
        return next(iter(tf.data.Dataset.from_tensors(seed).map(trial.function)))

    return dataclasses.replace(trial, function=run)


def _parameter(draw, shape, dtype, values):
    return np.array([draw.choice(values) for _ in range(int(np.prod(shape)))], dtype).reshape(shape)


def _shapes(draw):
    """Of a result, and of parameters with which it ends."""
    own = draw.shape(max_rank=2, empty=False)
    return draw.choice([[], [3, 2], [draw.randint(0, 400)]]) + own, own


def uniform_floats(tf, draw):
    ends = draw.choice([{}, {"minval": draw.uniform(-5, 0), "maxval": draw.uniform(0, 5)}])
    dtype, alg = tf.as_dtype(draw.choice(sorted(ROUNDED))), draw.choice(["auto_select", "philox"])
    return _stateless(draw, tf.random.stateless_uniform, _shape(draw), dtype=dtype, alg=alg, **ends)


def uniform_integers(tf, draw):
    dtype, bound = draw.choice(["int32", "int64"]), draw.choice([2, 1000, 2**63])
    low, high = sorted(draw.array([2], dtype, -bound, bound, extremes=True).tolist())
    return _stateless(draw, tf.random.stateless_uniform, _shape(draw), minval=low, maxval=high, dtype=dtype)


def full_integers(tf, draw):
    dtype = draw.choice(["int32", "int64", "uint32", "uint64"])
    return _stateless(draw, tf.random.stateless_uniform, _shape(draw), minval=None, maxval=None, dtype=dtype)


def normal(tf, draw):
    function = draw.choice([tf.random.stateless_normal, tf.random.stateless_truncated_normal])
    dtype = draw.choice(sorted(ROUNDED))
    options = draw.choice([{}, {"mean": 0.25, "stddev": 0.5}]) if dtype in ("float32", "float64") else {}
    return _stateless(draw, function, _shape(draw), dtype=tf.as_dtype(dtype), tolerance=ROUNDED[dtype], **options)


def parameterized_truncated_normal(tf, draw):
    (shape, own), dtype = _shapes(draw), draw.choice(FLOATS)
    lows, highs = draw.choice(
        [([-np.inf, -9, -3], [-2.5, -1, 0, 4]), ([-1, -0.2, 0, 0.5], [0.6, 1.2, 2]), ([-2, 0, 1, 3], [3.5, np.inf])]
    )
    choices = {"means": [0, 0.3, -1], "stddevs": [1, 0.7, 2.5], "minvals": lows, "maxvals": highs}
    given = {name: _parameter(draw, draw.choice([own, []]), dtype, values) for name, values in choices.items()}
    function = tf.random.stateless_parameterized_truncated_normal
    return _on_one_thread(tf, _stateless(draw, function, shape, tolerance=ROUNDED[dtype], **given))


def gamma(tf, draw):
    (shape, own), dtype = _shapes(draw), draw.choice(FLOATS)
    alpha = _parameter(draw, draw.choice([own, []]), dtype, [0, 0.01, 0.7, 1, 1.01, 4, 900])
    beta = draw.choice([None, _parameter(draw, own, dtype, [0.5, 3])])
    options = {"alpha": alpha, "beta": beta, "dtype": tf.as_dtype(dtype), "tolerance": (ROUNDED[dtype][0], 0)}
    return _stateless(draw, tf.random.stateless_gamma, shape, **options)


def poisson(tf, draw):
    shape, own = _shapes(draw)
    lam = _parameter(draw, own, draw.choice((*FLOATS, "int32", "int64")), [0, 0.3, 4, 9.99, 10, 37.5, 2000, 65400])
    dtype = tf.as_dtype(draw.choice((*FLOATS, "int32", "int64")))
    return _stateless(draw, tf.random.stateless_poisson, shape, lam=lam, dtype=dtype)


def binomial(tf, draw):
    (shape, own), dtype = _shapes(draw), draw.choice(FLOATS)
    counts = _parameter(draw, draw.choice([own, []]), dtype, [0, 1, 7, 20, 25.5, 100, 1000, 60000])
    probs = _parameter(draw, draw.choice([own, []]), dtype, [0, 0.01, 0.1, 0.4, 0.5, 0.6, 0.9, 0.99, 1])
    output = tf.as_dtype(draw.choice((*FLOATS, "int32", "int64")))
    return _stateless(draw, tf.random.stateless_binomial, shape, counts=counts, probs=probs, output_dtype=output)


def categorical(tf, draw):
    shape = [draw.randint(0, 30), draw.randint(1, 40)]
    logits = draw.array(shape, draw.choice(FLOATS), -3, 3, extremes=draw.flag())
    count, dtype = draw.choice([0, 1, 5, 300]), tf.as_dtype(draw.choice(["int32", "int64"]))
    return _on_one_thread(tf, _stateless(draw, tf.random.stateless_categorical, logits, count, dtype=dtype))


def shuffle(tf, draw):
    shape = draw.shape() if draw.flag() else [draw.randint(1, 2000)]
    value = draw.array(shape, draw.choice(["int32", "float64", "string", "bool"]), -1e6, 1e6)
    return Trial(tf.random.experimental.stateless_shuffle, [value, _seed(draw)], "", EXACT)


def index_shuffle(tf, draw):
    dtype = draw.choice(["int32", "int64"])
    limit = draw.choice([draw.randint(0, 300), 2**16 - 1, draw.getrandbits(draw.randint(1, np.iinfo(dtype).bits - 1))])
    index = draw.array(draw.shape(max_rank=1, empty=False), dtype, 0, limit)

    def place(seed):
        seed = tf.ensure_shape(seed, [2])  # TensorFlow cannot trace this op with a seed of unknown length.
        return tf.random.experimental.index_shuffle(index, seed, np.array(limit, dtype))

    return Trial(place, [_seed(draw)], f"{index} {limit}")


def seeds(tf, draw):
    count, data = draw.randint(1, 40), draw.array([], draw.choice(["int32", "int64"]), extremes=True)
    return Trial(lambda seed: (tf.random.split(seed, count), tf.random.fold_in(seed, data)), [_seed(draw)], f"{count}")


def keys_and_counters(tf, draw):
    """The counter's lower half may wrap around within the draws."""
    name = draw.choice(["Uniform", "UniformInt", "UniformFullInt"])
    key, counter = draw.array([1], "uint64", 0, 2**64), draw.array([2], "uint64", 0, 2**64)
    counter[0] = draw.choice([int(counter[0]), 2**64 - draw.randint(1, 300), 2**32 - draw.randint(1, 300)])
    options = {"minval": -5, "maxval": 999} if name == "UniformInt" else {}
    options |= {"shape": [draw.randint(0, 3000)], "alg": draw.choice([1, 1, 3, 3, 2, 4])}

    def run(seed):
        draws = getattr(tf.raw_ops, f"StatelessRandom{name}V2")(key=key, counter=counter, **options)
        return draws, *tf.raw_ops.StatelessRandomGetKeyCounter(seed=seed)

    return Trial(run, [_seed(draw)], f"{name} {key} {counter} {options}", EXACT)
