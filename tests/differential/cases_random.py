"""Random ops. The draws differ by design, so these compare shapes, dtypes and statistics."""

import numpy as np
from draw import FLOATS, Trial

_DISTRIBUTIONS = {
    "uniform": {"minval": -1, "maxval": 3},
    "normal": {"mean": 1, "stddev": 0.5},
    "truncated_normal": {"mean": -1, "stddev": 2},
    "gamma": {"alpha": 0.7, "beta": 2.0},
    "poisson": {"lam": 1.5},
}


def _sampler(tf, name, stateless):
    function = getattr(tf.random, "stateless_" + name if stateless else name)
    return lambda shape, **options: function(shape, seed=[1, 2] if stateless else 3, **options)


def shapes_and_dtypes(tf, draw):
    name, stateless = draw.choice(sorted(_DISTRIBUTIONS)), draw.flag()
    dtype, shape = draw.choice((*FLOATS, "int32", "int64")), np.array(draw.shape(), draw.choice(["int32", "int64"]))
    sample = _sampler(tf, name, stateless)
    note = f"{name} {stateless} {dtype} {shape}"
    return Trial(lambda: tf.zeros_like(sample(shape, dtype=tf.as_dtype(dtype), **_DISTRIBUTIONS[name])), [], note)


def moments(tf, draw):
    name, options = draw.choice(
        [
            *_DISTRIBUTIONS.items(),
            ("gamma", {"alpha": 30.0, "beta": 5.0}),
            ("poisson", {"lam": 200.0}),
            ("binomial", {"counts": 100.0, "probs": 0.3}),
            ("parameterized_truncated_normal", {"minvals": 1.0, "maxvals": draw.choice([1.5, 9.0])}),
        ]
    )
    sample = _sampler(tf, name, stateless=draw.flag() or name not in _DISTRIBUTIONS)
    return Trial(lambda: tf.nn.moments(tf.cast(sample([100_000], **options), tf.float64), [0]), [], name, (0.04, 0.02))


def seeds(tf, draw):
    seed, count = draw.array([2], draw.choice(["int32", "int64"])), draw.randint(1, 4)

    def derive(seed):
        return tf.zeros_like(tf.random.split(seed, count)), tf.zeros_like(tf.random.fold_in(seed, count))

    return Trial(derive, [seed], f"{count}")
