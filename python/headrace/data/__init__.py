"""Input pipelines."""

from headrace._data.base import (
    AUTOTUNE as AUTOTUNE,
    INFINITE_CARDINALITY as INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
    DatasetSpec as DatasetSpec,
)
from headrace._data.dataset import Dataset as Dataset
from headrace._data.iterator import Iterator as Iterator, IteratorSpec as IteratorSpec, NumpyIterator as NumpyIterator
from headrace._data.options import Options as Options, ThreadingOptions as ThreadingOptions
from headrace._data.readers import (
    FixedLengthRecordDataset as FixedLengthRecordDataset,
    TextLineDataset as TextLineDataset,
    TFRecordDataset as TFRecordDataset,
)
from headrace._framework import unsupported as _unsupported
from headrace._integrations import methods as _methods  # It completes Dataset.
from headrace._sources.arrow import ArrowDataset as ArrowDataset, ParquetDataset as ParquetDataset
from headrace._sources.image_folder import ImageFolderDataset as ImageFolderDataset
from headrace._sources.json_lines import JsonLinesDataset as JsonLinesDataset
from headrace._sources.tokens import TokenDataset as TokenDataset
from headrace._sources.web_dataset import WebDataset as WebDataset
from headrace.data import experimental as experimental

_unsupported.explain_missing_names(__name__)
