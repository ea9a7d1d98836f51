"""Tables that map keys to values."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.lookup.initializers import KeyValueTensorInitializer, TextFileIndex, TextFileInitializer
from headrace._ops.lookup.tables import StaticHashTable, StaticVocabularyTable

__getattr__ = _unsupported.module_getattr(__name__)
