"""Files, records and the formats within them."""

from headrace._framework import unsupported as _unsupported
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

__getattr__ = _unsupported.module_getattr(__name__)
