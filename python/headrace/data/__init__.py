"""Input pipelines."""

from headrace._data.base import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY, DatasetSpec
from headrace._data.dataset import Dataset
from headrace._data.iterator import Iterator, IteratorSpec, NumpyIterator
from headrace._data.options import Options, ThreadingOptions
from headrace._data.readers import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from headrace._framework import unsupported as _unsupported
from headrace.data import experimental

__getattr__ = _unsupported.module_getattr(__name__)
