"""`audio.decode`, on the files that soundfile writes, and against what it reads of them."""

import io
import random
import struct

import numpy as np
import pytest
import soundfile

import headrace as tf

FLAC, MP3, VORBIS, OPUS = ("FLAC", "PCM_16"), ("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS")
COMPRESSED = [FLAC, MP3, VORBIS, OPUS]
WAV = ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM"]
MONO_WAV = ["GSM610", "G721_32", "NMS_ADPCM_24"]
ID3V2, ID3V1 = b"ID3\3\0\0\0\0\1\0" + bytes(128), b"TAG" + b" " * 125


def encoded(kind, channels=1, rate=16000, seconds=2.5):
    times = np.arange(int(rate * seconds))[:, None] / rate
    sound = 0.4 * np.sin(2 * np.pi * 300 * times * np.arange(1, channels + 1))
    # A loud start makes the first frames of an MP3 the largest.
    sound += np.random.default_rng(0).normal(0, 0.1, sound.shape) * (times < 0.3)
    soundfile.write(file := io.BytesIO(), sound, rate, kind[1], format=kind[0])
    return file.getvalue()


def decoded(file):
    return tf.audio.decode(file).audio.numpy()


@pytest.mark.parametrize(
    ("kind", "channels"),
    [
        *((kind, channels) for kind in COMPRESSED for channels in (1, 2)),
        *((("WAV", subtype), 2) for subtype in WAV),
        *((("WAV", subtype), 1) for subtype in MONO_WAV),
        *[(("FLAC", "PCM_24"), 6), (("FLAC", "PCM_S8"), 1), (("RF64", "PCM_24"), 3), (("WAVEX", "FLOAT"), 4)],
    ],
    ids=str,
)
def test_the_samples_are_soundfiles(kind, channels):
    file = encoded(kind, channels, rate=random.Random(str(kind)).choice([8000, 16000, 48000]))
    expected, rate = soundfile.read(io.BytesIO(file), dtype="float32", always_2d=True)
    if kind[1] == "GSM610":  # soundfile makes a block of the byte that pads the data.
        expected = expected[: len(file[file.index(b"data") + 8 :]) // 65 * 320]
    audio, found_rate = tf.audio.decode(file)
    assert int(found_rate) == rate
    np.testing.assert_allclose(audio.numpy(), expected, rtol=0, atol=1e-4 if kind in (MP3, VORBIS, OPUS) else 0)


@pytest.mark.parametrize("kind", COMPRESSED, ids=str)
def test_tags_and_padding_change_nothing(kind, capfd):
    file = encoded(kind)
    for dressed in (ID3V2 + file, file + ID3V1, ID3V2 + bytes(50) + file + bytes(3000)):
        assert np.array_equal(decoded(dressed), decoded(file))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("kind", COMPRESSED, ids=str)
def test_a_file_that_is_cut_short_or_has_a_hole_is_an_error(kind, capfd):
    file = encoded(kind)
    middle = len(file) // 2
    ends = [4, 30, len(file) - 1, *random.Random(0).sample(range(4, len(file)), 150)]
    for damaged in (*(file[:end] for end in ends), file[:middle] + file[middle + 333 :]):
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"cut short|damaged"):
            decoded(damaged)
    assert not capfd.readouterr().err


@pytest.mark.parametrize("kind", [FLAC, VORBIS, OPUS], ids=str)
def test_checksums_are_checked(kind):
    file = bytearray(encoded(kind))
    file[len(file) // 2] ^= 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="damaged"):
        decoded(bytes(file))


def test_flac_that_was_written_to_a_pipe_states_no_length():
    file = encoded(FLAC)
    piped = file[:22] + bytes(20) + file[42:]
    assert np.array_equal(decoded(piped), decoded(file))
    with pytest.raises(tf.errors.InvalidArgumentError, match="cut short"):
        decoded(piped[:-5])


def test_an_mp3_that_states_no_length_is_read_to_its_end():
    file = encoded(MP3)
    bare = file[file.index(file[:2], 100) :]
    assert b"Xing" in file and b"Xing" not in bare and 40_000 <= len(decoded(bare)) < 42_500
    form = struct.pack("<HHIIHH", 0x55, 1, 16000, 4000, 1, 0)
    chunks = b"WAVEfmt " + struct.pack("<I", len(form)) + form + b"data" + struct.pack("<I", len(bare)) + bare
    assert np.array_equal(decoded(b"RIFF" + struct.pack("<I", len(chunks)) + chunks), decoded(bare))


def test_joined_files_are_read_whole_or_refused():
    for kind in (VORBIS, OPUS):
        first, second = encoded(kind), encoded(kind, seconds=1)
        assert np.array_equal(decoded(first + second), np.concatenate([decoded(first), decoded(second)]))
    assert len(decoded(encoded(MP3) + ID3V1 + ID3V2 + encoded(MP3))) >= 80_000
    with pytest.raises(tf.errors.InvalidArgumentError, match="goes on after"):
        decoded(encoded(FLAC) * 2)
    for kind in (VORBIS, MP3):
        with pytest.raises(tf.errors.InvalidArgumentError, match="changes from 1 channels"):
            decoded(encoded(kind) + encoded(kind, channels=2))


def test_formats_and_rates_mix_in_a_parallel_map():
    files = [encoded(kind, 2, rate, 0.5) for kind in COMPRESSED for rate in (8000, 48000)]
    clips = tf.data.Dataset.from_tensor_slices(files * 4).map(lambda f: tf.audio.decode(f, 16000, 1).audio, 4)
    assert clips.element_spec.shape.as_list() == [None, 1]
    for file, clip in zip(files * 4, clips.as_numpy_iterator(), strict=True):
        audio, rate = tf.audio.decode(file)
        np.testing.assert_allclose(clip[:, 0], tf.audio.resample(audio.numpy().mean(1), rate, 16000), atol=1e-6)
