"""Files, records and the formats within them."""

from headrace._framework import unsupported as _unsupported
from headrace._io.record_writer import TFRecordOptions, TFRecordWriter
from headrace._ops.image.codecs import (
    decode_and_crop_jpeg,
    decode_bmp,
    decode_gif,
    decode_image,
    decode_jpeg,
    decode_png,
    decode_webp,
    encode_jpeg,
    encode_png,
    extract_jpeg_shape,
    is_jpeg,
)
from headrace._ops.parsing.decoding import (
    decode_base64,
    decode_compressed,
    decode_csv,
    decode_raw,
    encode_base64,
    parse_tensor,
    serialize_tensor,
)
from headrace._ops.parsing.examples import (
    parse_example,
    parse_sequence_example,
    parse_single_example,
    parse_single_sequence_example,
)
from headrace._ops.parsing.features import (
    FixedLenFeature,
    FixedLenSequenceFeature,
    RaggedFeature,
    SparseFeature,
    VarLenFeature,
)
from headrace._ops.parsing.files import matching_files, read_file, write_file
from headrace.io import gfile

__getattr__ = _unsupported.module_getattr(__name__)
