"""The image decoders, on files as Pillow and other programs write them."""

import io
import itertools
import struct

import numpy as np
import pytest
import torchvision
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import headrace as tf

RANDOM = np.random.default_rng(0)
RGBA = RANDOM.integers(0, 256, (21, 37, 4), np.uint8)
WIDE = RANDOM.integers(0, 2**16, (21, 37, 5), np.uint16)
MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}


def saved(picture, codec, **options):
    file = io.BytesIO()
    picture.save(file, codec, **options)
    return file.getvalue()


def picture(mode):
    colours = Image.fromarray(RGBA)
    if mode == "CMYK":
        return Image.frombytes(mode, colours.size, RGBA.tobytes())
    if mode.startswith("P"):
        return colours.convert("RGB").quantize(int(mode[1:]))
    return (colours if "A" in mode else colours.convert("RGB")).convert(mode)


def decoded(file, channels=0, **keywords):
    return tf.io.decode_image(file, channels, expand_animations=False, **keywords).numpy()


def by_pillow(file, channels=3):
    return np.atleast_3d(Image.open(io.BytesIO(file)).convert(MODE_OF_CHANNELS[channels]))


KINDS = [
    *(("BMP", mode, {}) for mode in ("1", "L", "P200", "RGB")),
    *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P2", "P4", "P16", "P200", "RGB", "RGBA")),
    *(("PPM", mode, {}) for mode in ("1", "L", "RGB")),
    *(("TIFF", mode, {}) for mode in ("1", "L", "LA", "P200", "RGB", "RGBA", "CMYK")),
    *(("TIFF", "RGB", {"compression": each}) for each in ("tiff_lzw", "tiff_adobe_deflate", "packbits", "jpeg")),
    ("TIFF", "1", {"compression": "group4"}),
    ("TIFF", "YCbCr", {"compression": "jpeg"}),
    ("TIFF", "RGB", {"big_tiff": True}),
    ("GIF", "P200", {}),
    ("WEBP", "RGB", {}),
    ("WEBP", "RGBA", {"lossless": True}),
]


@pytest.mark.parametrize(("codec", "mode", "options"), KINDS, ids=str)
def test_any_file_gives_any_channels(codec, mode, options, capfd):
    file = saved(picture(mode), codec, **options)
    for channels in MODE_OF_CHANNELS:
        # libpng rounds its gray otherwise.
        assert_allclose(decoded(file, channels), by_pillow(file, channels), atol=codec == "PNG" and channels == 1)
    for size in range(0, len(file) - 20, 97):
        # A cut that takes only what follows the pixels does no harm.
        try:
            assert_array_equal(decoded(file[:size]), decoded(file))
        except tf.errors.InvalidArgumentError:
            continue
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_jpeg_gives_any_channels(mode):
    file = saved(picture(mode), "JPEG")
    for channels in MODE_OF_CHANNELS:
        image = tf.io.decode_jpeg(file, channels, dct_method="INTEGER_ACCURATE").numpy()
        assert np.abs(image.astype(int) - by_pillow(file, channels)).mean() < 1
        window = tf.io.decode_and_crop_jpeg(file, [3, 5, 9, 20], channels, dct_method="INTEGER_ACCURATE")
        assert_array_equal(window, image[3:12, 5:25])


def test_a_transparent_gif_has_alpha():
    file = saved(picture("P16"), "GIF", transparency=3)
    assert_array_equal(decoded(file, 4)[..., 3], by_pillow(file, 4)[..., 3])


def bmp(width, height, bits, pixels, compression=0, palette=b"", masks=(), info_bytes=40):
    if info_bytes == 12:
        info = struct.pack("<IHHHH", 12, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHI12xI4x", info_bytes, width, height, 1, bits, compression, len(palette) // 4)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(info_bytes, b"\0") + palette
    return b"BM" + struct.pack("<I4xI", 14 + len(info) + len(pixels), 14 + len(info)) + info + pixels


NOISE = RGBA.tobytes()
BITMAPS = {
    "4 bits": bmp(5, 3, 4, NOISE[:12], palette=NOISE[:64]),
    "1 bit, in colour": bmp(11, 3, 1, NOISE[:12], palette=NOISE[:8]),
    "top down": bmp(3, -3, 8, NOISE[:12], palette=NOISE[:1024]),
    "long header": bmp(3, 3, 8, NOISE[:12], palette=NOISE[:1024], info_bytes=124),
    "OS/2": bmp(3, 3, 8, NOISE[:12], palette=NOISE[:768], info_bytes=12),
    "555": bmp(3, 2, 16, NOISE[:16]),
    "565": bmp(3, 2, 16, NOISE[:16], 3, masks=(0xF800, 0x7E0, 0x1F)),
    "padded": bmp(2, 2, 32, b"abc\0def\0ghi\0jkl\0"),
    "masks": bmp(2, 2, 32, NOISE[:16], 3, masks=(0xFF0000, 0xFF00, 0xFF)),
    "masks with alpha": bmp(2, 2, 32, NOISE[:16], 3, masks=(0xFF, 0xFF00, 0xFF0000, 0xFF000000), info_bytes=124),
    "alpha first": bmp(2, 2, 32, NOISE[:16], 3, masks=(0xFF000000, 0xFF0000, 0xFF00, 0xFF), info_bytes=108),
    "runs of 8": bmp(5, 2, 8, bytes([2, 7, 0, 3, 1, 2, 3, 0, 0, 0, 5, 9, 0, 1]), 1, NOISE[:64]),
    "runs of 4": bmp(7, 2, 4, bytes([3, 0x12, 0, 4, 0x34, 0x56, 0, 0, 7, 0xAB, 0, 1]), 2, NOISE[:64]),
}


@pytest.mark.parametrize("kind", BITMAPS)
def test_bitmaps_that_pillow_only_reads(kind):
    for channels in MODE_OF_CHANNELS:
        assert_array_equal(tf.io.decode_bmp(BITMAPS[kind], channels), by_pillow(BITMAPS[kind], channels))
    with pytest.raises(tf.errors.InvalidArgumentError, match="BMP image: the file"):
        decoded(BITMAPS[kind][:-4])


def test_runs_may_jump_and_end_early():
    file = bmp(4, 3, 8, bytes([1, 5, 0, 2, 1, 1, 1, 6, 0, 1]), 1, NOISE[:64])
    assert decoded(file, palette_indices=True)[..., 0].tolist() == [[0, 0, 0, 0], [0, 0, 6, 0], [5, 0, 0, 0]]


def test_a_bitmap_has_its_own_channels():
    assert [decoded(saved(picture(mode), "BMP")).shape[2] for mode in ("1", "L", "P16", "RGB")] == [1, 1, 3, 3]
    assert_array_equal(decoded(saved(picture("RGBA"), "BMP")), RGBA)


@pytest.mark.parametrize(
    "file", [b"P1\n# A comment\n3 2\n101\n0 1 0", b"P2 2 #x\n1 15\n0 7\n", b"P3 1 1 255 1 2 3", b"P5 2 1 100\n\x0a\x64"]
)
def test_netpbm_as_text_and_with_any_range(file):
    assert_array_equal(decoded(file, 3), by_pillow(file))


def tiff(samples, photometric=1, tile=None, planar=False, order="<", tags=None):
    """An uncompressed file, in tiles or in strips of 8 rows."""
    height, width, count = samples.shape
    rows, columns = tile or (8, width)
    blocks = []
    for plane in np.split(samples.astype(samples.dtype.newbyteorder(order)), count if planar else 1, 2):
        padded = np.pad(plane, [(0, -height % rows if tile else 0), (0, -width % columns), (0, 0)])
        for top, left in itertools.product(range(0, height, rows), range(0, width, columns)):
            blocks.append(padded[top : top + rows, left : left + columns].tobytes())
    sizes = list(map(len, blocks))
    starts = list(itertools.accumulate(sizes[:-1], initial=8))
    fields = {256: [width], 257: [height], 258: [8 * samples.itemsize], 262: [photometric], 277: [count]}
    fields |= {284: [1 + planar], 339: ["uif".index(samples.dtype.kind) + 1]}
    fields |= {322: [columns], 323: [rows], 324: starts, 325: sizes} if tile else {273: starts, 278: [rows], 279: sizes}
    body, directory = b"".join(blocks), b""
    for tag, values in sorted((fields := fields | (tags or {})).items()):
        directory += struct.pack(f"{order}HHII", tag, 4, len(values), 8 + len(body) if values[1:] else values[0])
        body += struct.pack(f"{order}{len(values)}I", *values)
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(fields)) + directory + bytes(4)


@pytest.mark.parametrize("tile", [None, (16, 16), (32, 48)])
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("order", "<>")
def test_tiff_in_tiles_and_planes(tile, planar, order):
    for samples in (RGBA, WIDE[..., :3], np.float32(RGBA[..., :3] - 99.5), np.int16(WIDE[..., :3])):
        file = tiff(samples, 2, tile, planar, order)
        assert_array_equal(decoded(file, dtype=samples.dtype if samples.dtype.kind == "u" else tf.float32), samples)


@pytest.mark.parametrize("codec", ["TIFF", "PNG", "PPM"])
def test_16_bits_are_scaled(codec):
    file = saved(Image.fromarray(WIDE[..., 0]), codec)
    assert_array_equal(decoded(file, dtype=tf.uint16), WIDE[..., :1])
    assert_array_equal(decoded(file, 3), WIDE[..., [0, 0, 0]] >> 8)
    assert_allclose(decoded(file, dtype=tf.float32), WIDE[..., :1] / 65535, rtol=1e-6)


def test_tiff_samples_get_their_meaning():
    assert_array_equal(decoded(tiff(RGBA[..., :1], photometric=0)), 255 - RGBA[..., :1])
    assert decoded(tiff(np.uint8([[[0x0F], [0x50]]]), tags={258: [4], 256: [3]})).ravel().tolist() == [0, 255, 85]
    twelve = tiff(np.uint8([[[0xFF], [0xF0], [0x01]]]), tags={258: [12], 256: [2]})
    assert decoded(twelve, dtype=tf.uint16).ravel().tolist() == [65535, 16]
    premultiplied = tiff(np.uint8([[[10, 20, 51, 51], [0, 0, 0, 0]]]), 2, tags={338: [1]})
    assert decoded(premultiplied).tolist() == [[[50, 100, 255, 51], [0, 0, 0, 0]]]
    assert decoded(tiff(np.float64([[[0], [0.5], [1]]]))).ravel().tolist() == [0, 128, 255]
    assert decoded(tiff(np.int32([[[0], [7], [255]]]))).ravel().tolist() == [0, 7, 255]
    assert_array_equal(decoded(tiff(WIDE, 2), 3, dtype=tf.uint16), WIDE[..., :3])


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (tiff(np.float32([[[0], [1.5]]])), "a sample of 1.5.*float32"),
        (tiff(np.float32([[[np.nan]]])), "a sample of -?nan"),
        (tiff(np.int16([[[-1]]])), "a sample of -1"),
        (tiff(np.int32([[[256]]])), "a sample of 256"),
        (tiff(np.float16([[[0]]])), "16 bits in format 3"),
        (tiff(WIDE), "5 bands"),
        (tiff(WIDE, 2), "5 bands"),
        (tiff(RGBA, 2, tags={256: [60000], 257: [60000], 278: [60000]}), "over the limit"),
        (tiff(RGBA, 2, (32, 48), tags={322: [2**15], 323: [2**15]}), "over the limit"),
        (b"P6 60000 60000 255\n", "over the limit"),
        (b"P2 1 1 15 16", "at most 15"),
        (bmp(9000, 9000, 8, bytes([0, 1]), 1), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_has_no_right_answer_is_refused(file, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        decoded(file)


def test_further_pages_are_not_dropped_in_silence():
    file = saved(picture("RGBA"), "TIFF", save_all=True, append_images=[picture("L")])
    assert_array_equal(decoded(file), RGBA)
    with pytest.raises(tf.errors.InvalidArgumentError, match="several pages"):
        tf.io.decode_image(file)


@pytest.mark.parametrize("codec", ["PNG", "BMP", "TIFF"])
@pytest.mark.parametrize("mode", ["1", "L", "P4", "P200"])
def test_palette_indices(codec, mode):
    mask = picture(mode)
    file = saved(mask, codec, transparency=0)
    for dtype in (tf.uint8, tf.uint16, tf.float32):
        assert_array_equal(decoded(file, dtype=dtype, palette_indices=True), np.atleast_3d(mask))
    if codec == "PNG":
        masks = tf.data.Dataset.from_tensors(file).map(lambda x: tf.io.decode_png(x, palette_indices=True))
        assert masks.element_spec.shape == [None, None, 1]
        assert_array_equal(masks.map(lambda x: x[2:9, 3:]).get_single_element(), np.atleast_3d(mask)[2:9, 3:])


def test_palette_indices_are_never_made_up():
    for codec in ("PNG", "BMP", "TIFF", "JPEG"):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"this {codec} image is not"):
            decoded(saved(picture("RGB"), codec), palette_indices=True)
    wide = saved(Image.fromarray(np.uint16([[3, 300]])), "PNG")
    assert tf.io.decode_png(wide, dtype=tf.uint16, palette_indices=True).numpy().ravel().tolist() == [3, 300]
    with pytest.raises(tf.errors.InvalidArgumentError, match="a sample of 300"):
        tf.io.decode_png(wide, palette_indices=True)
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="channels must be 0 or 1"):
        tf.io.decode_png(wide, 3, palette_indices=True)


def with_orientation(image, codec, orientation, **options):
    exif = Image.Exif()
    exif[0x10F], exif[0x112] = "A camera", orientation
    return saved(image, codec, exif=exif, **options)


def turned(pixels, orientation):
    image = Image.fromarray(pixels)
    image.getexif()[0x112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(
    ("codec", "mode", "options"),
    [
        *((codec, "RGB", {}) for codec in ("JPEG", "PNG", "WEBP", "TIFF")),
        ("TIFF", "RGB", {"big_tiff": True}),
        ("TIFF", "YCbCr", {"compression": "jpeg"}),
    ],
    ids=str,
)
def test_exif_orientation(codec, mode, options, orientation):
    file = with_orientation(picture(mode), codec, orientation, **options)
    stored = decoded(saved(picture(mode), codec, **options), 3)
    expected = turned(stored, orientation)
    assert_array_equal(decoded(file, 3), stored)
    assert_array_equal(decoded(file, 3, apply_exif_orientation=True), expected)
    assert_allclose(decoded(file, 3, dtype=tf.float32, apply_exif_orientation=True), expected / 255, atol=1e-6)
    if codec != "TIFF":
        assert_array_equal(tf.io.decode_jpeg(file, apply_exif_orientation=True), expected)
        assert_array_equal(tf.io.decode_png(file, apply_exif_orientation=True), expected)
        assert_array_equal(tf.io.decode_webp(file, apply_exif_orientation=True), expected[None])
    if codec == "JPEG":
        assert_array_equal(tf.io.extract_jpeg_shape(file, apply_exif_orientation=True), expected.shape)
        window = tf.io.decode_and_crop_jpeg(file, [2, 5, 17, 9], apply_exif_orientation=True)
        assert_array_equal(window, expected[2:19, 5:14])


@pytest.mark.parametrize("orientation", [0, *range(2, 10)])
def test_rewrites_keep_a_photo_upright(orientation):
    y, x = np.mgrid[:301, :403]
    photo = (127 + 100 * np.stack([np.sin(x / 50), np.cos(y / 40), np.sin((x + y) / 70)], -1)).astype(np.uint8)
    file = with_orientation(Image.fromarray(photo), "JPEG", orientation)
    expected = turned(decoded(file), orientation)
    files = tf.data.Dataset.from_tensor_slices([file])

    def crop(contents):
        image = tf.io.decode_jpeg(contents, 3, apply_exif_orientation=True)
        return tf.slice(image, [32, 16, 0], [200, 264, 3]), tf.shape(image)

    assert "_DecodeJpegSlice" in str(files.map(crop).explain())
    window, shape = files.map(crop).get_single_element()
    assert_array_equal(window, expected[32:232, 16:280])
    assert_array_equal(shape, expected.shape)

    options = tf.data.Options()
    options.experimental_optimization.reduced_jpeg_decoding = True
    small = files.map(lambda contents: tf.image.resize(crop(contents)[0], [40, 30], antialias=True))
    distance = np.abs(small.with_options(options).get_single_element() - small.get_single_element()).mean()
    assert 0 < distance < 2


def test_a_folder_has_what_torchvision_reads(tmp_path):
    for number, (codec, mode, options) in enumerate(KINDS):
        if codec != "GIF":
            (folder := tmp_path / codec).mkdir(exist_ok=True)
            picture(mode).save(folder / f"{number}.{codec.lower()}", codec, **options)
    picture("L").save(tmp_path / "PPM" / "gray.pgm")
    picture("L").save(tmp_path / "TIFF" / "short.tif")
    expected = [(np.asarray(image), label) for image, label in torchvision.datasets.ImageFolder(tmp_path)]
    np.testing.assert_equal(list(tf.data.ImageFolderDataset(tmp_path).as_numpy_iterator()), expected)
