"""Files, records and the formats within them."""

from headrace._framework import unsupported as _unsupported
from headrace._io.record_writer import TFRecordOptions as TFRecordOptions, TFRecordWriter as TFRecordWriter
from headrace._ops.image.codecs import (
    decode_and_crop_jpeg as decode_and_crop_jpeg,
    decode_bmp as decode_bmp,
    decode_gif as decode_gif,
    decode_image as decode_image,
    decode_jpeg as decode_jpeg,
    decode_png as decode_png,
    decode_webp as decode_webp,
    encode_jpeg as encode_jpeg,
    encode_png as encode_png,
    extract_jpeg_shape as extract_jpeg_shape,
    is_jpeg as is_jpeg,
)
from headrace._ops.parsing.decoding import (
    decode_base64 as decode_base64,
    decode_compressed as decode_compressed,
    decode_csv as decode_csv,
    decode_raw as decode_raw,
    encode_base64 as encode_base64,
    parse_tensor as parse_tensor,
    serialize_tensor as serialize_tensor,
)
from headrace._ops.parsing.examples import (
    parse_example as parse_example,
    parse_sequence_example as parse_sequence_example,
    parse_single_example as parse_single_example,
    parse_single_sequence_example as parse_single_sequence_example,
)
from headrace._ops.parsing.features import (
    FixedLenFeature as FixedLenFeature,
    FixedLenSequenceFeature as FixedLenSequenceFeature,
    RaggedFeature as RaggedFeature,
    SparseFeature as SparseFeature,
    VarLenFeature as VarLenFeature,
)
from headrace._ops.parsing.files import (
    matching_files as matching_files,
    read_file as read_file,
    write_file as write_file,
)
from headrace._ops.parsing.json_objects import parse_json as parse_json
from headrace.io import gfile as gfile

_unsupported.explain_missing_names(__name__)
