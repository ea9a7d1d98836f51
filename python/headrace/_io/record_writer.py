"""Writing TFRecord files."""

from __future__ import annotations

import dataclasses
import zlib
from typing import Any

from headrace import _core
from headrace._framework import errors
from headrace._io import files

_GZIP_WINDOW_OFFSET = 16
_OUTPUT_BYTES = 1 << 18


class TFRecordCompressionType:
    """TensorFlow 1's numbers for the compression types."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


_COMPRESSION_NAMES = {None: "", "": "", "ZLIB": "ZLIB", "GZIP": "GZIP", "ZSTD": "ZSTD", 0: "", 1: "ZLIB", 2: "GZIP"}


@dataclasses.dataclass
class TFRecordOptions:
    """How a TFRecord file is compressed: `compression_type` is "", "ZLIB", "GZIP" or "ZSTD", and the rest are zlib's.

    Of those, zstd takes `compression_level`. `input_buffer_size` has no meaning here, since each record goes straight
    to the compressor.
    """

    compression_type: Any = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The compression type that options, a name, a number or None stand for."""
        kind = options.compression_type if isinstance(options, TFRecordOptions) else options
        if kind not in _COMPRESSION_NAMES:
            raise ValueError(f"compression_type must be '', 'ZLIB', 'GZIP' or 'ZSTD', not {kind!r}")
        return _COMPRESSION_NAMES[kind]


class _Zstd:
    """With the methods of zlib's compressors."""

    def __init__(self, options: TFRecordOptions) -> None:
        for name in ("flush_mode", "window_bits", "compression_method", "mem_level", "compression_strategy"):
            if getattr(options, name) is not None:
                raise errors.InvalidArgumentError(None, None, f"{name} is zlib's, and has no meaning for ZSTD")
        self._encoder = _core.ZstdEncoder(options.compression_level or 0)
        self.compress = self._encoder.compress

    def flush(self, mode: int = zlib.Z_FINISH) -> bytes:
        return self._encoder.flush(mode == zlib.Z_FINISH)


def _compressor(options: TFRecordOptions) -> Any:
    kind = options.get_compression_type_string(options)
    if not kind:
        return None
    if kind == "ZSTD":
        return _Zstd(options)
    settings = {
        "level": options.compression_level,
        "method": options.compression_method,
        "wbits": options.window_bits or zlib.MAX_WBITS + (_GZIP_WINDOW_OFFSET if kind == "GZIP" else 0),
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    given: dict[str, Any] = {name: value for name, value in settings.items() if value is not None}
    try:
        return zlib.compressobj(**given)
    except (ValueError, zlib.error):
        raise errors.InvalidArgumentError(None, None, f"zlib does not accept {options}") from None


class TFRecordWriter:
    """Writes records to a new TFRecord file. `options` is a TFRecordOptions or a compression type."""

    _file: Any = None

    def __init__(self, path: Any, options: Any = None) -> None:
        if not isinstance(options, TFRecordOptions):
            options = TFRecordOptions(options)
        self._compressor = _compressor(options)
        self._flush_mode = options.flush_mode
        ending = bytes if self._compressor is None else self._compressor.flush
        self._file = files.open_for_writing(path, options.output_buffer_size or _OUTPUT_BYTES, ending)

    def _open_file(self) -> Any:
        if self._file is None:
            raise errors.FailedPreconditionError(None, None, "The TFRecordWriter has been closed")
        self._file.check_own()
        return self._file

    def write(self, record: Any) -> None:
        """Appends one record, which is bytes or text."""
        file = self._open_file()
        if not isinstance(record, (bytes, bytearray, memoryview, str)):
            raise TypeError(f"A record must be bytes, not {type(record).__name__}; serialize it first")
        framed = _core.frame_record(record.encode() if isinstance(record, str) else bytes(record))
        file.write(framed if self._compressor is None else self._compressor.compress(framed))
        if self._compressor is not None and self._flush_mode:
            file.write(self._compressor.flush(self._flush_mode))

    def flush(self) -> None:
        """Hands every record so far to the file system."""
        file = self._open_file()
        if self._compressor is not None:
            file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
        file.flush()

    def close(self) -> None:
        """Finishes the file. Closing it again does nothing."""
        file, self._file = self._file, None
        if file is not None:
            file.close()

    def __enter__(self) -> TFRecordWriter:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    # Much code never closes its writer.
    __del__ = close
