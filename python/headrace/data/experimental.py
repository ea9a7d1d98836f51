"""Newer parts of the input pipeline API, and older spellings of Dataset's methods."""

from headrace._data.base import (
    AUTOTUNE as AUTOTUNE,
    INFINITE_CARDINALITY as INFINITE_CARDINALITY,
    UNKNOWN_CARDINALITY as UNKNOWN_CARDINALITY,
)
from headrace._data.combining import sample_from_datasets as sample_from_datasets
from headrace._data.csv import CsvDataset as CsvDataset, make_csv_dataset as make_csv_dataset
from headrace._data.graphs import (
    auto_shard as auto_shard,
    from_graph_def as from_graph_def,
    optimize_graph_def as optimize_graph_def,
    to_graph_def as to_graph_def,
)
from headrace._data.optional import Optional as Optional
from headrace._data.options import (
    SHARD_HINT as SHARD_HINT,
    AutoShardPolicy as AutoShardPolicy,
    AutotuneAlgorithm as AutotuneAlgorithm,
    AutotuneOptions as AutotuneOptions,
    DistributeOptions as DistributeOptions,
    ExternalStatePolicy as ExternalStatePolicy,
    MapVectorizationOptions as MapVectorizationOptions,
    OptimizationOptions as OptimizationOptions,
    ServiceOptions as ServiceOptions,
    ThreadingOptions as ThreadingOptions,
)
from headrace._data.records import (
    TFRecordWriter as TFRecordWriter,
    make_batched_features_dataset as make_batched_features_dataset,
    parse_example_dataset as parse_example_dataset,
)
from headrace._data.reductions import Reducer as Reducer, at as at
from headrace._data.sources import counter as _counter, from_list as from_list
from headrace._data.stored import (
    experimental_load as _load,
    experimental_save as _save,
    experimental_snapshot as _snapshot,
)
from headrace._data.tables import (
    DatasetInitializer as DatasetInitializer,
    index_table_from_dataset as index_table_from_dataset,
    table_from_dataset as table_from_dataset,
)
from headrace._data.transformations import (
    RandomDataset as RandomDataset,
    assert_cardinality as assert_cardinality,
    bucket_by_sequence_length as bucket_by_sequence_length,
    cardinality as cardinality,
    choose_from_datasets as choose_from_datasets,
    copy_to_device as copy_to_device,
    dense_to_ragged_batch as dense_to_ragged_batch,
    dense_to_sparse_batch as dense_to_sparse_batch,
    enumerate_dataset as enumerate_dataset,
    from_variant as from_variant,
    get_next_as_optional as get_next_as_optional,
    get_single_element as get_single_element,
    get_structure as get_structure,
    group_by_reducer as group_by_reducer,
    group_by_window as group_by_window,
    ignore_errors as ignore_errors,
    map_and_batch as map_and_batch,
    pad_to_cardinality as pad_to_cardinality,
    parallel_interleave as parallel_interleave,
    prefetch_to_device as prefetch_to_device,
    rejection_resample as rejection_resample,
    scan as scan,
    shuffle_and_repeat as shuffle_and_repeat,
    take_while as take_while,
    to_variant as to_variant,
    unbatch as unbatch,
    unique as unique,
)
from headrace._framework import unsupported as _unsupported

Counter = _counter
load = _load
save = _save
snapshot = _snapshot

_unsupported.explain_missing_names(__name__)
