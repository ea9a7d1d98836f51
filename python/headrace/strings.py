"""Ops on strings."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.strings.joining import format, join, ngrams, reduce_join, unsorted_segment_join
from headrace._ops.strings.splitting import bytes_split, split
from headrace._ops.strings.text import (
    as_string,
    length,
    lower,
    regex_full_match,
    regex_replace,
    strip,
    substr,
    to_hash_bucket,
    to_hash_bucket_fast,
    to_hash_bucket_strong,
    to_number,
    upper,
)
from headrace._ops.strings.unicode import (
    unicode_decode,
    unicode_decode_with_offsets,
    unicode_encode,
    unicode_split,
    unicode_split_with_offsets,
    unicode_transcode,
)

__getattr__ = _unsupported.module_getattr(__name__)
