"""`io` as TensorFlow 1 spelled it."""

import headrace as _tf
from headrace._compat import spelling as _spelling
from headrace._compat.spelling import respelled as _respelled
from headrace._compat.v1_data import tf_record_iterator as tf_record_iterator
from headrace._framework import unsupported as _unsupported
from headrace._io.record_writer import TFRecordCompressionType as TFRecordCompressionType

decode_csv = _respelled(
    _tf.io.decode_csv, "records record_defaults field_delim use_quote_delim name na_value select_cols"
)
decode_raw = _respelled(_tf.io.decode_raw, "input_bytes out_type little_endian name bytes", bytes="input_bytes")
parse_example = _respelled(_tf.io.parse_example, "serialized features name example_names")
parse_single_example = _respelled(_tf.io.parse_single_example, "serialized features name example_names")

_spelling.inherit(__name__, _tf.io)
__getattr__ = _unsupported.module_getattr(__name__)
