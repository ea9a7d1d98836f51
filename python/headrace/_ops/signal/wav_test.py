import io
import struct
import wave

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import headrace as tf

# Stereo, and exact in 8 bits.
SAMPLES = np.random.default_rng(0).integers(-128, 128, (5001, 2)) / 128
PCM, FLOAT = 1, 3
ENCODINGS = [(PCM, 8), (PCM, 16), (PCM, 24), (PCM, 32), (FLOAT, 32), (FLOAT, 64)]


def chunk(name, contents, length=None, order="<"):
    stated = len(contents) if length is None else length
    return name + struct.pack(f"{order}I", stated) + contents + bytes(len(contents) % 2)


def format_chunk(encoding, bits, channels=2, order="<", extensible=False, frame=None, extra=b""):
    frame = frame or channels * bits // 8
    fields = (0xFFFE if extensible else encoding, channels, 8000, 8000 * frame, frame, bits)
    if extensible:
        extra = struct.pack("<HHII", 22, bits, 0, encoding) + bytes.fromhex("00001000800000aa00389b71")
    return chunk(b"fmt ", struct.pack(f"{order}HHIIHH", *fields) + extra, order=order)


def encoded(encoding, bits, order="<"):
    if encoding == FLOAT:
        return SAMPLES.astype(f"{order}f{bits // 8}").tobytes()
    if bits == 8:
        return (SAMPLES * 128 + 128).astype(np.uint8).tobytes()
    byteorder = "little" if order == "<" else "big"
    return b"".join(int(x * 2 ** (bits - 1)).to_bytes(bits // 8, byteorder, signed=True) for x in SAMPLES.flat)


def riff(*chunks, kind=b"RIFF", length=None):
    return chunk(kind, b"WAVE" + b"".join(chunks), length, ">" if kind == b"RIFX" else "<")


def rf64(encoding, bits, length=None):
    data = encoded(encoding, bits)
    lengths = chunk(b"ds64", struct.pack("<QQQI", 0, len(data) if length is None else length, 0, 0))
    return riff(lengths, format_chunk(encoding, bits), chunk(b"data", data, 2**32 - 1), kind=b"RF64", length=2**32 - 1)


def decoded(file, **keywords):
    audio, rate = tf.audio.decode_wav(file, **keywords)
    assert rate == 8000
    return audio.numpy()


def test_agrees_with_the_standard_library():
    samples, file = np.array([[0, -32768], [32767, 5]], "<i2"), io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((2, 2, 8000, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    assert_array_equal(decoded(file.getvalue()), samples / 32768)
    assert tf.audio.encode_wav(decoded(file.getvalue()), 8000).numpy() == file.getvalue()


@pytest.mark.parametrize(("encoding", "bits"), ENCODINGS)
def test_each_encoding_in_each_container(encoding, bits):
    data, notes = chunk(b"data", encoded(encoding, bits)), chunk(b"LIST", b"odd")
    big_endian = format_chunk(encoding, bits, order=">"), chunk(b"data", encoded(encoding, bits, ">"), order=">")
    for file in (
        riff(format_chunk(encoding, bits), data),
        riff(notes, format_chunk(encoding, bits, extensible=True), notes, data, notes),
        riff(data, format_chunk(encoding, bits)),
        riff(*big_endian, kind=b"RIFX"),
        rf64(encoding, bits) + notes,
        rf64(encoding, bits, length=0),
    ):
        assert_array_equal(decoded(file), SAMPLES)


@pytest.mark.parametrize(("encoding", "bits"), ENCODINGS)
def test_samples_and_channels_are_fitted(encoding, bits):
    file = riff(format_chunk(encoding, bits), chunk(b"data", encoded(encoding, bits)))
    assert_array_equal(decoded(file, desired_channels=1, desired_samples=7), SAMPLES[:7, :1])
    padded = np.pad(SAMPLES[:, [0, 1, 1]], [(0, 999), (0, 0)])
    assert_array_equal(decoded(file, desired_channels=3, desired_samples=6000), padded)


def test_floats_stay_as_they_are():
    values = np.float32([[2.5, -70], [1e-30, np.nan]])
    assert_array_equal(decoded(riff(format_chunk(FLOAT, 32), chunk(b"data", values.tobytes()))), values)


@pytest.mark.parametrize(
    ("format", "data", "start"),
    [
        (format_chunk(7, 8, 1), b"\xff\x80\x00", [0, 32124, -32124]),
        (format_chunk(6, 8, 1), b"\xd5\xaa\x2a", [8, 32256, -32256]),
        (format_chunk(0x11, 4, 1, frame=8, extra=struct.pack("<HH", 2, 9)), b"\x64\0\0\0\x44\0\0\0", [100, 107, 117]),
    ],
    ids=["mu-law", "A-law", "IMA ADPCM"],
)
def test_telephone_encodings(format, data, start):
    assert_array_equal(decoded(riff(format, chunk(b"data", data)))[:3, 0] * 32768, start)


@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize("length", [0, 2**32 - 1, 2**32 - 37, 2**31 - 1, 2**31, 0x7FFFF000, 0x7FFF0000])
def test_an_unfinished_header_means_the_whole_file(bits, length):
    file = riff(format_chunk(PCM, bits), chunk(b"data", encoded(PCM, bits), length), length=length)
    assert_array_equal(decoded(file), SAMPLES)
    assert_array_equal(decoded(file[:-1]), SAMPLES[:-1])


@pytest.mark.parametrize("bits", [16, 24])
@pytest.mark.parametrize("rest", [b"", chunk(b"LIST", b"INFO and more")])
def test_a_file_may_have_no_samples(bits, rest):
    assert decoded(riff(format_chunk(PCM, bits), chunk(b"data", b""), rest)).shape == (0, 2)


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (b"fLaC", "not a WAV"),
        *(
            (riff(format_chunk(*each), chunk(b"data", bytes(48)))[:-24], "cut short.*24 of 48 bytes")
            for each in ENCODINGS
        ),
        (rf64(PCM, 24)[:-6], "cut short"),
        (riff(format_chunk(PCM, 24)), "no 'data' chunk"),
        (riff(format_chunk(0x55, 0, frame=1), chunk(b"data", bytes(48))), "encoding 85"),
        (riff(format_chunk(FLOAT, 16), chunk(b"data", bytes(48))), "16-bit samples in encoding 3"),
        (riff(format_chunk(PCM, 24, frame=8), chunk(b"data", bytes(48))), "claims 8 bytes"),
        (riff(format_chunk(0x11, 3), chunk(b"data", bytes(48))), "cannot decode the audio.*ADPCM"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause_and_prints_nothing(file, cause, capfd):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        decoded(file)
    assert capfd.readouterr() == ("", "")
