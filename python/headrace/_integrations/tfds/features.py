"""What the fields of an example are, and how each is stored."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence as _Sequence
from typing import Any, NamedTuple

import numpy as np

from headrace._framework import dtypes, nest
from headrace._framework.ops import apply
from headrace._ops.array.shapes import bitcast, ensure_shape, reshape, squeeze
from headrace._ops.image.codecs import decode_image
from headrace._ops.math.casts import cast
from headrace._ops.parsing.decoding import decode_compressed, decode_raw

Shape = tuple[int | None, ...]


class Stored(NamedTuple):
    """A tensor before decoding, without the dimensions of the sequences around it."""

    shape: Shape
    dtype: dtypes.DType
    default: Any = None


_BYTES = Stored((), dtypes.string)


class FeatureConnector:
    """The base of all features. They come from a dataset's `info.features`."""

    shape: Any
    dtype: Any
    doc: str = ""

    @property
    def tf_dtype(self) -> Any:
        return self.dtype

    @property
    def np_dtype(self) -> Any:
        return nest.general.map_structure(lambda dtype: dtype.as_numpy_dtype, self.dtype)

    def _stored(self) -> Stored | dict[str, Stored]:
        raise NotImplementedError

    def decode_example(self, example: Any) -> Any:
        """The value, from what SkipDecoding gives."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype.name})"


class Unknown(FeatureConnector):
    """One whose class is the dataset's own. The other features can still be read."""

    shape, dtype = None, dtypes.variant

    def __init__(self, class_name: str) -> None:
        self._class_name = class_name

    def _stored(self) -> Stored:
        raise NotImplementedError(
            f"Only its own code can read a {self._class_name}. Leave it out with tfds.decode.PartialDecoding"
        )


class Tensor(FeatureConnector):
    """Numbers or strings, stored as a list, or with `encoding` as their "bytes" or those in "zlib"."""

    def __init__(self, *, shape: Any, dtype: Any, encoding: str = "none", optional: bool = False) -> None:
        encoding = encoding.lower()  # Audio stores it in capitals.
        if encoding not in ("none", "bytes", "zlib"):
            raise ValueError(f"The encoding must be none, bytes or zlib, not {encoding!r}")
        self.shape, self.dtype, self._encoding, self._optional = (
            tuple(shape),
            dtypes.as_dtype(dtype),
            encoding,
            optional,
        )

    def _default(self) -> Any:
        if not self._optional:
            return None
        if self.dtype is dtypes.string:
            return np.full(self.shape, b"", object)
        if self.dtype.is_floating:
            return np.full(self.shape, max(float(self.dtype.min), -np.finfo(np.float32).max.item()), np.float32)
        return np.full(self.shape, 0 if self.dtype.is_bool else self.dtype.min, np.int64)

    def _stored(self) -> Stored | dict[str, Stored]:
        value = Stored(self.shape, self.dtype, self._default()) if self._encoding == "none" else _BYTES
        return (
            {"shape": Stored((len(self.shape),), dtypes.int32), "value": value} if self.shape.count(None) > 1 else value
        )

    def decode_example(self, example: Any) -> Any:
        if self._encoding == "none":
            return example
        shape: Any = [-1 if size is None else size for size in self.shape]
        if isinstance(example, dict):
            example, shape = example["value"], example["shape"]
        if self._encoding == "zlib":
            example = decode_compressed(example, "ZLIB")
        if self.dtype is dtypes.uint64:
            values = bitcast(decode_raw(example, dtypes.int64), dtypes.uint64)
        else:
            values = decode_raw(example, self.dtype)
        return ensure_shape(reshape(values, shape), self.shape)


class Scalar(Tensor):
    """One number or string."""

    def __init__(self, dtype: Any, *, optional: bool = False) -> None:
        super().__init__(shape=(), dtype=dtype, optional=optional)


class Text(Tensor):
    """A string in UTF-8."""

    def __init__(self) -> None:
        super().__init__(shape=(), dtype=dtypes.string)


class BBoxFeature(Tensor):
    """A box, as four float32."""

    def __init__(self) -> None:
        super().__init__(shape=(4,), dtype=dtypes.float32)


class ClassLabel(Tensor):
    """An int64 index into `names`, or -1 for none."""

    def __init__(self, *, num_classes: int | None = None, names: _Sequence[str] | None = None) -> None:
        super().__init__(shape=(), dtype=dtypes.int64)
        self.num_classes, self._names = len(names) if names else num_classes, names

    @functools.cached_property
    def names(self) -> list[str]:
        return list(self._names or map(str, range(self.num_classes or 0)))

    @functools.cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    def str2int(self, str_value: str) -> int:
        return self._indices[str_value]

    def int2str(self, int_value: Any) -> str:
        return self.names[int_value]

    def __repr__(self) -> str:
        return f"ClassLabel(shape=(), dtype=int64, num_classes={self.num_classes})"


class Audio(Tensor):
    """Integer samples. With `lazy_decode` the file itself is stored, and only 16-bit WAV can be decoded."""

    def __init__(
        self,
        *,
        file_format: str | None = None,
        shape: Any = (None,),
        dtype: Any = dtypes.int64,
        sample_rate: int | None = None,
        encoding: str = "none",
        lazy_decode: bool = False,
    ) -> None:
        super().__init__(shape=shape, dtype=dtype, encoding=encoding)
        self.sample_rate, self._file_format, self._is_file = sample_rate, file_format, lazy_decode

    def _stored(self) -> Stored | dict[str, Stored]:
        return _BYTES if self._is_file else super()._stored()

    def decode_example(self, example: Any) -> Any:
        if not self._is_file:
            return super().decode_example(example)
        if self._file_format not in (None, "wav"):
            raise NotImplementedError(
                f"There is no decoder for {self._file_format} audio. Take the file with tfds.decode.SkipDecoding(), "
                "and decode it in tf.numpy_function"
            )
        samples = cast(apply("_DecodePcm16Wav", example)[0] * 2.0**15, self.dtype)
        return ensure_shape(squeeze(samples, [1]) if len(self.shape) == 1 else samples, self.shape)


class Image(FeatureConnector):
    """Pixels, stored as an image file."""

    def __init__(self, *, shape: Any = None, dtype: Any = None, encoding_format: str | None = None) -> None:
        self.shape, self.dtype = tuple(shape or (None, None, 3)), dtypes.as_dtype(dtype or dtypes.uint8)
        self.encoding_format = encoding_format

    def _stored(self) -> Stored:
        return _BYTES

    def decode_example(self, example: Any) -> Any:
        if self.dtype is dtypes.float32:
            # The four channels of a PNG are the bytes of one float.
            image = bitcast(decode_image(example, 4, expand_animations=False), dtypes.float32)[..., None]
        else:
            image = decode_image(example, self.shape[-1], self.dtype, expand_animations=len(self.shape) == 4)
        return ensure_shape(image, self.shape)


class LabeledImage(Image):
    """An image whose pixels are indices into `names`."""

    def __init__(self, *, labels: ClassLabel, **image: Any) -> None:
        super().__init__(**image)
        self.num_classes, self._labels = labels.num_classes, labels

    @property
    def names(self) -> list[str]:
        return self._labels.names


class _Container(FeatureConnector):
    def decode_example(self, example: Any, *, decoders: Any = None) -> Any:
        from headrace._integrations.tfds import decoding

        return decoding.decode(self, example, decoders)

    def deserialize_example(self, serialized_example: Any, *, decoders: Any = None) -> Any:
        """Parses and decodes one record."""
        from headrace._integrations.tfds import parsing

        return self.decode_example(parsing.parse(self, serialized_example), decoders=decoders)


class FeaturesDict(_Container, Mapping[str, FeatureConnector]):
    """Features by name."""

    def __init__(self, feature_dict: Mapping[str, FeatureConnector]) -> None:
        self._features = dict(sorted(feature_dict.items()))
        self.shape = {name: feature.shape for name, feature in self.items()}
        self.dtype = {name: feature.dtype for name, feature in self.items()}

    def __getitem__(self, name: str) -> Any:
        return self._features[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)

    def __repr__(self) -> str:
        lines = "".join(f"\n{name!r}: {feature!r}," for name, feature in self.items())
        return type(self).__name__ + "({" + lines.replace("\n", "\n    ") + "\n})"


class Translation(FeaturesDict):
    """A text in each language."""

    def __init__(self, languages: _Sequence[str]) -> None:
        super().__init__({language: Text() for language in languages})
        self.languages = list(self)


def _lengthened(shape: Any, length: int | None) -> Any:
    if isinstance(shape, dict):
        return {name: _lengthened(inner, length) for name, inner in shape.items()}
    return None if shape is None else (length, *shape)


class Sequence(_Container):
    """A feature with one more dimension, which is ragged within another sequence. It has that feature's members."""

    def __init__(self, feature: FeatureConnector, length: int | None = None) -> None:
        self.feature: Any = feature
        self._length, self.shape, self.dtype = length, _lengthened(feature.shape, length), feature.dtype

    def __getitem__(self, name: str) -> Any:
        return self.feature[name]

    def __contains__(self, name: str) -> bool:
        return name in self.feature

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "feature":
            raise AttributeError(name)
        return getattr(self.feature, name)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.feature!r})"


class Video(Sequence):
    """A sequence of images."""


class TranslationVariableLanguages(Sequence):
    """Pairs of a language and a translation."""

    def __init__(self, languages: _Sequence[str] | None = None) -> None:
        super().__init__(FeaturesDict({"language": Text(), "translation": Text()}))
        self.languages = sorted(languages) if languages else None


class Dataset(Sequence):
    """A sequence that is read as a dataset, such as the steps of an episode."""

    def __init__(self, feature: FeatureConnector, length: int | None = None) -> None:
        super().__init__(feature, length)
        self.shape = feature.shape
