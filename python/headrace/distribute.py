"""What input functions need to know of distributed training."""

from headrace._data.input_context import InputContext
from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
