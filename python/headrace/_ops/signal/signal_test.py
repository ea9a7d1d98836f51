import numpy as np
import pytest
from numpy.testing import assert_allclose

import headrace as tf

SIGNAL = np.random.default_rng(0).uniform(-1, 1, (3, 1009)).astype("float32")


@pytest.mark.parametrize("length", [1, 2, 400, 1009, 1024, 8192])
def test_rfft_of_any_length(length):
    assert_allclose(tf.signal.rfft(SIGNAL, [length]), np.fft.rfft(SIGNAL, length), atol=1e-4)


def test_two_dimensions_invert():
    assert_allclose(tf.signal.irfft2d(tf.signal.rfft2d(SIGNAL), SIGNAL.shape), SIGNAL, atol=1e-5)


@pytest.mark.parametrize("type", [2, 3, 4])
def test_orthonormal_dct_inverts(type):
    assert_allclose(tf.signal.idct(tf.signal.dct(SIGNAL, type, norm="ortho"), type, norm="ortho"), SIGNAL, atol=1e-5)


def test_stft_inverts_away_from_the_ends():
    window_fn = tf.signal.inverse_stft_window_fn(16)
    again = tf.signal.inverse_stft(tf.signal.stft(SIGNAL, 64, 16), 64, 16, window_fn=window_fn)
    assert_allclose(again[:, 64:900], SIGNAL[:, 64:900], atol=1e-5)


def test_features_of_a_clip_of_unknown_length_have_known_bins():
    def features(clip):
        mel = tf.abs(tf.signal.stft(clip, 400, 160)) @ tf.signal.linear_to_mel_weight_matrix(40, 257, 16000)
        return tf.signal.mfccs_from_log_mel_spectrograms(tf.math.log(mel + 1e-6))

    dataset = tf.data.Dataset.range(300, 1000, 300).map(lambda size: features(tf.constant(SIGNAL[0])[:size]))
    assert dataset.element_spec.shape.as_list() == [None, 40]
    assert [len(x) for x in dataset] == [0, 2, 4]
