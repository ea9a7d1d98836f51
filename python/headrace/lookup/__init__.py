"""Tables that map keys to values."""

from headrace._framework import unsupported as _unsupported
from headrace._ops.lookup.initializers import (
    KeyValueTensorInitializer as KeyValueTensorInitializer,
    TextFileIndex as TextFileIndex,
    TextFileInitializer as TextFileInitializer,
)
from headrace._ops.lookup.tables import (
    StaticHashTable as StaticHashTable,
    StaticVocabularyTable as StaticVocabularyTable,
)
from headrace.lookup import experimental as experimental

_unsupported.explain_missing_names(__name__)
