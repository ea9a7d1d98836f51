"""Sound files."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.signal.audio import decode as decode, resample as resample
from headrace._ops.signal.wav import decode_wav as decode_wav, encode_wav as encode_wav

_unsupported.explain_missing_names(__name__)
