"""Record files, from Python."""

from headrace._framework import unsupported as _unsupported
from headrace.compat.v1.io import (
    TFRecordCompressionType as TFRecordCompressionType,
    TFRecordOptions as TFRecordOptions,
    TFRecordWriter as TFRecordWriter,
    tf_record_iterator as tf_record_iterator,
)

_unsupported.explain_missing_names(__name__)
