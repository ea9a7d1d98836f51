"""Record files, from Python."""

from headrace._framework import unsupported as _unsupported
from headrace.compat.v1.io import TFRecordCompressionType, TFRecordOptions, TFRecordWriter, tf_record_iterator

__getattr__ = _unsupported.module_getattr(__name__)
