"""Decoding and encoding of image files."""

from __future__ import annotations

from typing import Any

from headrace._framework import dtypes
from headrace._framework.ops import apply
from headrace._framework.tensor import Tensor
from headrace._ops.image.colour import convert_image_dtype
from headrace._ops.math.pointwise import equal
from headrace._ops.strings.text import substr


def _decode(op: str, own: dict[str, bool], *inputs: Any, **attrs: Any) -> Tensor:
    """Applies TensorFlow's op, or its twin if any of headrace's `own` attributes is set."""
    if any(own.values()):
        return apply(f"_{op}", *inputs, **attrs, **own)
    return apply(op, *inputs, **attrs)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
    *,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Decodes a JPEG, or a PNG, still GIF or still WebP, to uint8 of shape [height, width, channels].

    `apply_exif_orientation` turns it upright, as a viewer shows it.
    """
    return _decode(
        "DecodeJpeg",
        {"apply_exif_orientation": apply_exif_orientation},
        contents,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


def decode_and_crop_jpeg(
    contents: Any,
    crop_window: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
    *,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Decodes only the window [y, x, height, width] of a JPEG. `apply_exif_orientation` turns it upright first."""
    return _decode(
        "DecodeAndCropJpeg",
        {"apply_exif_orientation": apply_exif_orientation},
        contents,
        crop_window,
        channels=channels,
        ratio=ratio,
        fancy_upscaling=fancy_upscaling,
        try_recover_truncated=try_recover_truncated,
        acceptable_fraction=acceptable_fraction,
        dct_method=dct_method,
    )


def extract_jpeg_shape(
    contents: Any, output_type: Any = dtypes.int32, name: str | None = None, *, apply_exif_orientation: bool = False
) -> Tensor:
    """The height, width and channels in a JPEG's header. `apply_exif_orientation` gives the upright ones."""
    own = {"apply_exif_orientation": apply_exif_orientation}
    return _decode("ExtractJpegShape", own, contents, output_type=output_type)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether the bytes start as a JPEG does."""
    return equal(substr(contents, 0, 3), b"\xff\xd8\xff")


def decode_png(
    contents: Any,
    channels: int = 0,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    *,
    apply_exif_orientation: bool = False,
    palette_indices: bool = False,
) -> Tensor:
    """Decodes a PNG, or any file that `decode_jpeg` reads, to uint8 or uint16 of shape [height, width, channels].

    `apply_exif_orientation` turns it upright. `palette_indices` reads a mask: its one channel has each pixel's index
    into the palette, or its level of gray as it is stored.
    """
    own = {"apply_exif_orientation": apply_exif_orientation, "palette_indices": palette_indices}
    return _decode("DecodePng", own, contents, channels=channels, dtype=dtype)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """Decodes a GIF to uint8 of shape [frames, height, width, 3]."""
    return apply("DecodeGif", contents)


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """Decodes a BMP to uint8 of shape [height, width, channels]."""
    return apply("DecodeBmp", contents, channels=channels)


def decode_webp(
    contents: Any,
    channels: int = 0,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    *,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """Decodes a WebP image to uint8 of shape [frames, height, width, channels]. The keyword is `decode_image`'s."""
    own = {"apply_exif_orientation": apply_exif_orientation}
    return _decode("DecodeWebP", own, contents, channels=channels, dtype=dtype)


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
    *,
    apply_exif_orientation: bool = False,
    palette_indices: bool = False,
) -> Tensor:
    """Decodes a JPEG, PNG, GIF, BMP, WebP, TIFF or PNM image.

    A GIF or WebP image gets a leading axis of frames, so the rank is unknown while tracing. With
    `expand_animations=False` it gives its first frame, as does a TIFF of several pages, and the rank is always 3.
    `apply_exif_orientation` turns the image upright. `palette_indices` is as in `decode_png`, for PNG, BMP and TIFF.
    """
    dtype = dtypes.as_dtype(dtype)
    native = (dtypes.uint8, dtypes.uint16, dtypes.float32)
    if palette_indices and dtype not in native:
        raise ValueError(f"With palette_indices, dtype must be uint8, uint16 or float32, not {dtype.name}")
    decoded = dtype if dtype in native else dtypes.uint16
    own = {"apply_exif_orientation": apply_exif_orientation, "palette_indices": palette_indices}
    image = _decode("DecodeImage", own, contents, channels=channels, dtype=decoded, expand_animations=expand_animations)
    return image if decoded == dtype else convert_image_dtype(image, dtype)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str | bytes = "",
    name: str | None = None,
) -> Tensor:
    """Encodes a uint8 image of shape [height, width, 1 or 3] as a JPEG."""
    return apply(
        "EncodeJpeg",
        image,
        format=format,
        quality=quality,
        progressive=progressive,
        optimize_size=optimize_size,
        chroma_downsampling=chroma_downsampling,
        density_unit=density_unit,
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
    )


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """Encodes each uint8 or uint16 image of shape [..., height, width, 1 to 4] as a PNG."""
    return apply("EncodePng", image, compression=compression)
