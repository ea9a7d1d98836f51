"""What input functions need to know of distributed training."""

from headrace._data.input_context import InputContext as InputContext
from headrace._framework import unsupported as _unsupported

_unsupported.explain_missing_names(__name__)
