"""WAV files."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.signal.wav import decode_wav, encode_wav

__getattr__ = _unsupported.module_getattr(__name__)
