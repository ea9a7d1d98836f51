"""Resampling, and WAV files. tests/integration/speech_test.py has the compressed formats."""

import math

import numpy as np
import pytest

import headrace as tf

RATES = [(48000, 16000), (44100, 16000), (8000, 16000), (22050, 24000), (16000, 44100), (17601, 16000), (9001, 48000)]


def tone(hertz, rate, size):
    return np.sin(2 * np.pi * hertz * np.arange(size) / rate + 1).astype(np.float32)


@pytest.mark.parametrize(("before", "after"), RATES)
def test_a_tone_keeps_its_pitch_level_and_phase(before, after):
    margin = 70 * max(after // before + 1, 1)
    for share in (0, 0.03, 0.5, 0.9):
        hertz = share * min(before, after) / 2
        found = tf.audio.resample(tone(hertz, before, 20_001), before, after).numpy()
        assert len(found) == math.ceil(20_001 * after / before)
        assert np.abs(found - tone(hertz, after, len(found)))[margin:-margin].max() < 4e-5


@pytest.mark.parametrize(("before", "after"), [pair for pair in RATES if pair[0] > pair[1]])
def test_nothing_folds_back(before, after):
    for hertz in np.linspace(after / 2, before / 2, 12):
        assert np.abs(tf.audio.resample(tone(hertz, before, 9000), before, after).numpy()[70:-70]).max() < 2e-5


@pytest.mark.parametrize("size", [0, 1, 50, 9000])
def test_clips_and_channels_are_apart_and_lie_between_silences(size):
    audio = np.random.default_rng(0).normal(size=(2, size, 3)).astype(np.float32)
    found = tf.audio.resample(audio, 3, 2).numpy()
    for clip in range(2):
        assert np.array_equal(found[clip], tf.audio.resample(audio[clip], 3, 2).numpy())
        padded = tf.audio.resample(np.pad(audio[clip, :, 2], 300), 3, 2).numpy()
        assert np.array_equal(found[clip, :, 2], padded[200:-200])
    assert np.array_equal(tf.audio.resample(audio, 5, 5).numpy(), audio)


def test_each_element_may_have_its_own_rate():
    rates = list(range(8000, 28000, 1000)) * 2
    audio = tone(100, 8000, 500)
    dataset = tf.data.Dataset.from_tensor_slices(rates).map(lambda rate: tf.audio.resample(audio, rate, 16000))
    for rate, found in zip(rates, dataset.as_numpy_iterator(), strict=True):
        assert np.array_equal(found, tf.audio.resample(audio, rate, 16000).numpy())
    fixed = tf.data.Dataset.from_tensors(audio).map(lambda x: tf.audio.resample(x, 3, 1))
    assert fixed.element_spec.shape == [167]


def test_decode_mixes_and_copies_channels():
    three = tf.audio.encode_wav([[0.5, 0.25, 0.0], [-0.5, -0.5, -0.5]], 8000)
    assert tf.audio.decode(three, channels=1).audio.numpy().tolist() == [[0.25], [-0.5]]
    audio, rate = tf.audio.decode(tf.audio.encode_wav([[0.5], [0.25]], 8000), 16000, 2)
    assert (
        int(rate) == 16000 and audio.numpy().T.tolist() == [tf.audio.resample([0.5, 0.25], 1, 2).numpy().tolist()] * 2
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="3 channels"):
        tf.audio.decode(three, channels=2)


def test_bad_input():
    wav = tf.audio.encode_wav(np.zeros((600_000, 1), np.float32), 16).numpy()
    for words, call in [
        ("positive", lambda: tf.audio.resample([0.0], 0, 1)),
        ("factor of 1024", lambda: tf.audio.resample([0.0], 2000, 1)),
        ("rank", lambda: tf.audio.resample(0.0, 2, 1)),
        ("channels", lambda: tf.audio.decode(wav, channels=0)),
        ("inflated_bytes", lambda: tf.audio.decode(wav, 16000)),
        ("cut short", lambda: tf.audio.decode(wav[:-1])),
        ("no WAV, FLAC, MP3 or Ogg", lambda: tf.audio.decode(b"")),
        ("ftypM4A", lambda: tf.audio.decode(b"\0\0\0 ftypM4A ")),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=words):
            call()
