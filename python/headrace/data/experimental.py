"""Newer parts of the input pipeline API, and older spellings of Dataset's methods."""

from headrace._data.base import AUTOTUNE, INFINITE_CARDINALITY, UNKNOWN_CARDINALITY
from headrace._data.combining import sample_from_datasets
from headrace._data.csv import CsvDataset, make_csv_dataset
from headrace._data.graphs import auto_shard, from_graph_def, optimize_graph_def, to_graph_def
from headrace._data.optional import Optional
from headrace._data.options import (
    SHARD_HINT,
    AutoShardPolicy,
    AutotuneAlgorithm,
    AutotuneOptions,
    DistributeOptions,
    ExternalStatePolicy,
    MapVectorizationOptions,
    OptimizationOptions,
    ServiceOptions,
    ThreadingOptions,
)
from headrace._data.records import TFRecordWriter, make_batched_features_dataset, parse_example_dataset
from headrace._data.reductions import Reducer
from headrace._data.sources import counter as Counter
from headrace._data.sources import from_list
from headrace._data.tables import DatasetInitializer, index_table_from_dataset, table_from_dataset
from headrace._data.transformations import (
    RandomDataset,
    assert_cardinality,
    bucket_by_sequence_length,
    cardinality,
    choose_from_datasets,
    copy_to_device,
    dense_to_ragged_batch,
    dense_to_sparse_batch,
    enumerate_dataset,
    from_variant,
    get_next_as_optional,
    get_single_element,
    get_structure,
    group_by_reducer,
    group_by_window,
    ignore_errors,
    map_and_batch,
    pad_to_cardinality,
    parallel_interleave,
    prefetch_to_device,
    rejection_resample,
    scan,
    shuffle_and_repeat,
    take_while,
    to_variant,
    unbatch,
    unique,
)
from headrace._framework import unsupported as _unsupported

__getattr__ = _unsupported.module_getattr(__name__)
