"""Transforms, frames, windows, mel features and WAV files."""

from draw import Trial

LOOSE = (1e-4, 1e-4)


def _signals(draw, dtype, rank=1, min_size=1):
    sizes = [draw.randint(min_size, 80 if rank == 1 else 6) for _ in range(rank)]
    return draw.array([*draw.shape(0, 1, 3, empty=False), *sizes], dtype, -1, 1)


def complex_transforms(tf, draw):
    rank = draw.randint(1, 3)
    name = draw.choice(["fft", "ifft"]) + (f"{rank}d" if rank > 1 else "")
    return Trial(
        getattr(tf.signal, name), [_signals(draw, draw.choice(["complex64", "complex128"]), rank)], name, LOOSE
    )


def real_transforms(tf, draw):
    rank = draw.choice([1, 1, 2, 3])
    name, dtypes = draw.choice([("rfft", ["float32", "float64"]), ("irfft", ["complex64", "complex128"])])
    name += f"{rank}d" if rank > 1 else ""
    x = _signals(draw, draw.choice(dtypes), rank, min_size=2)
    length = draw.choice([None, [draw.randint(1, 2 * size) for size in x.shape[-rank:]]])
    return Trial(lambda x: getattr(tf.signal, name)(x, length), [x], f"{name} {length}", LOOSE)


def shifts(tf, draw):
    name, x = draw.choice(["fftshift", "ifftshift"]), draw.array(draw.shape(1, empty=False), "int32")
    axes = draw.choice([None, draw.axis(x.ndim), [draw.axis(x.ndim)]])
    return Trial(lambda x: getattr(tf.signal, name)(x, axes), [x], f"{name} {axes}")


def cosine_transforms(tf, draw):
    name = draw.choice(["dct", "idct"])
    options = {"type": draw.randint(1, 4), "n": draw.choice([None, 9]), "norm": draw.choice([None, "ortho"])}
    x = _signals(draw, draw.choice(["float32", "float64"]), min_size=2)
    return Trial(lambda x: getattr(tf.signal, name)(x, **options), [x], f"{name} {options}", LOOSE)


def frame(tf, draw):
    x = draw.array(draw.shape(1, 3, 9), draw.choice(["int32", "float32"]))
    options = draw.randint(1, 6), draw.randint(1, 6), draw.flag(), -1, draw.axis(x.ndim)
    return Trial(lambda x: tf.signal.frame(x, *options), [x], f"{options}")


def overlap_and_add(tf, draw):
    x = draw.array(draw.shape(2, 3, empty=False), "int32")
    step = draw.randint(1, x.shape[-1])
    return Trial(lambda x: tf.signal.overlap_and_add(x, step), [x], f"{step}")


def windows(tf, draw):
    name = draw.choice(["hann", "hamming", "vorbis", "kaiser", "kaiser_bessel_derived"])
    options = {"periodic": draw.flag()} if name.startswith("h") else {"beta": 5.0} if name.startswith("k") else {}
    length, dtype = draw.randint(2 if "derived" in name else 1, 20), draw.choice(["float32", "float64"])
    function = getattr(tf.signal, name + "_window")
    return Trial(
        lambda: function(length, dtype=tf.as_dtype(dtype), **options), [], f"{name} {length} {options}", (1e-5, 1e-6)
    )


def stft(tf, draw):
    length, pad_end = draw.randint(4, 20), draw.flag()
    sizes = length, draw.randint(1, length // 2), draw.choice([None, draw.randint(3, 40)])

    def compute(x):
        spectra = tf.signal.stft(x, *sizes, pad_end=pad_end)
        return spectra, tf.signal.inverse_stft(spectra, *sizes, tf.signal.inverse_stft_window_fn(sizes[1]))

    return Trial(compute, [_signals(draw, "float32", min_size=length)], f"{sizes} {pad_end}", LOOSE)


def mdct(tf, draw):
    length = 4 * draw.randint(1, 5)
    options = {"norm": draw.choice([None, "ortho"])} | draw.choice([{}, {"window_fn": None}])

    def compute(x):
        coefficients = tf.signal.mdct(x, length, **options)
        return coefficients, tf.signal.inverse_mdct(coefficients, **options)

    return Trial(compute, [_signals(draw, "float32", min_size=length)], f"{length} {options}", LOOSE)


def mel(tf, draw):
    options = draw.randint(1, 40), draw.randint(2, 65), 16000, draw.choice([0.0, 80.0]), draw.choice([7600.0, 8000.0])

    def compute(x):
        return tf.signal.linear_to_mel_weight_matrix(*options), tf.signal.mfccs_from_log_mel_spectrograms(x)

    return Trial(compute, [_signals(draw, "float32")], f"{options}", LOOSE)


def wav(tf, draw):
    audio = draw.array([draw.randint(1, 9), draw.randint(1, 3)], "float32", -1.2, 1.2)
    wanted = draw.choice([-1, 1, 4]), draw.choice([-1, 3, 12])

    def compute(audio):
        contents = tf.audio.encode_wav(audio, 8000)
        return contents, tuple(tf.audio.decode_wav(contents, *wanted))

    return Trial(compute, [audio], f"{wanted}")
