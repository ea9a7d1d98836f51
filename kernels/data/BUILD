load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:build_defs.bzl", "hr_benchmark", "hr_library", "hr_registering_library", "hr_test", "hr_test_library")
load(":deps.bzl", "DATASET_DEPS")

package(default_visibility = ["//:above_data"])

hr_library(
    name = "stage_util",
    srcs = [
        "access_iterator.cc",
        "access_util.cc",
        "batch_util.cc",
        "function_stage.cc",
        "orders.cc",
    ],
    hdrs = [
        "access_iterator.h",
        "access_util.h",
        "batch_util.h",
        "function_stage.h",
        "orders.h",
        "stream.h",
    ],
    deps = DATASET_DEPS + [
        "//framework:ordered_queue",
        "//framework/platform:thread_pool",
    ],
)

hr_library(
    name = "result_store",
    srcs = ["result_store.cc"],
    hdrs = ["result_store.h"],
    deps = DATASET_DEPS,
)

hr_library(
    name = "rewrite_config",
    srcs = ["rewrite_config.cc"],
    hdrs = ["rewrite_config.h"],
    deps = [
        "//framework/proto:dataset_options_proto",
        "//grappler/optimizers/data:meta_optimizer",
        "@com_google_protobuf//:protobuf",
    ],
)

hr_library(
    name = "hash_utils",
    srcs = ["hash_utils.cc"],
    hdrs = [
        "hash_utils.h",
        "stage_hash.h",
    ],
    deps = DATASET_DEPS + [
        ":rewrite_config",
        "//framework/proto:graph_def",
        "//grappler",
        "//grappler:options",
        "@xxhash",
    ],
)

hr_library(
    name = "rewrite_utils",
    srcs = ["rewrite_utils.cc"],
    hdrs = ["rewrite_utils.h"],
    deps = DATASET_DEPS + [
        ":hash_utils",
        "//framework/platform:thread_pool",
        "//grappler/optimizers/data:meta_optimizer",
    ],
)

# Every dataset op.
cc_library(
    name = "data",
    deps = [
        ":ops",
        "//kernels/data/readers",
        "//kernels/data/readers:tokens",
        "//kernels/data/readers:web_dataset",
        "//kernels/data/sharding",
    ],
)

# Brings every op along, for the functions in tests.
hr_test_library(
    name = "dataset_testing",
    srcs = ["dataset_testing.cc"],
    hdrs = ["dataset_testing.h"],
    visibility = ["//:above_grappler"],
    deps = DATASET_DEPS + [
        "//framework/platform:thread_pool",
        "//framework/testing:op_testing",
        "//framework/text",
        "//kernels",
        "//kernels/data/runtime:pipeline",
    ],
)

hr_test(
    name = "rewriting_test",
    srcs = [
        "hash_utils_test.cc",
        "rewrite_utils_test.cc",
    ],
    deps = [
        ":dataset_testing",
        ":hash_utils",
        ":rewrite_config",
        ":rewrite_utils",
        "//framework/proto:graph_def",
        "//grappler:options",
    ],
)

hr_benchmark(
    name = "rewrite_benchmark",
    srcs = ["rewrite_benchmark.cc"],
    deps = [
        ":hash_utils",
        ":rewrite_config",
        ":rewrite_utils",
        "//framework/proto:graph_def",
        "//framework/text",
        "//kernels",
    ],
)

hr_registering_library(
    name = "op_util",
    srcs = [
        "element_specs.cc",
        "held_dataset.cc",
        "padder.cc",
        "row_iterator.cc",
        "stage_chain.cc",
    ],
    hdrs = [
        "dataset_reader.h",
        "element_specs.h",
        "held_dataset.h",
        "holding_iterator.h",
        "keys.h",
        "padder.h",
        "row_iterator.h",
        "stage_chain.h",
    ],
    visibility = [":__subpackages__"],
    deps = DATASET_DEPS + [
        ":stage_util",
        "//framework/queue:backlog",
        "//grappler:vectorization",
        "//kernels/data/runtime:pipeline",
    ],
)

hr_registering_library(
    name = "ops",
    srcs = [
        "assert_cardinality_dataset_op.cc",
        "auto_cache_dataset_op.cc",
        "batch_by_size_dataset_op.cc",
        "batch_dataset_op.cc",
        "cache_dataset_op.cc",
        "categorical_dataset_op.cc",
        "concatenate_dataset_op.cc",
        "dataset_cardinality_op.cc",
        "dense_to_sparse_batch_dataset_op.cc",
        "directed_interleave_dataset_op.cc",
        "element_at_index_op.cc",
        "element_packer.cc",
        "filter_dataset_op.cc",
        "global_shuffle_dataset_ops.cc",
        "group_by_reducer_dataset_op.cc",
        "group_by_window_dataset_op.cc",
        "ignore_errors_dataset_op.cc",
        "interleave_dataset_ops.cc",
        "latency_stats_dataset_op.cc",
        "list_dataset_op.cc",
        "map_dataset_op.cc",
        "mix_dataset_op.cc",
        "optional_ops.cc",
        "options_dataset_ops.cc",
        "pack_dataset_op.cc",
        "padded_batch_dataset_op.cc",
        "parallel_batch_dataset_ops.cc",
        "parallel_filter_dataset_op.cc",
        "parallel_map_dataset_op.cc",
        "parse_example_dataset_op.cc",
        "prefetch_dataset_op.cc",
        "random_dataset_op.cc",
        "range_dataset_op.cc",
        "rebatch_dataset_op.cc",
        "reduce_dataset_op.cc",
        "repeat_dataset_op.cc",
        "replica_rebatch_dataset_op.cc",
        "reuse_dataset_op.cc",
        "scan_dataset_op.cc",
        "shard_dataset_op.cc",
        "shuffle_and_repeat_dataset_op.cc",
        "shuffle_dataset_op.cc",
        "single_element_op.cc",
        "skip_dataset_op.cc",
        "sliding_window_dataset_op.cc",
        "take_dataset_op.cc",
        "take_while_dataset_op.cc",
        "tensor_dataset_ops.cc",
        "threading_dataset_ops.cc",
        "unbatch_dataset_op.cc",
        "unique_dataset_op.cc",
        "vectorized_map_dataset_op.cc",
        "window_dataset_op.cc",
        "zip_dataset_op.cc",
    ],
    hdrs = [
        "element_packer.h",
        "repeat_dataset_op.h",
        "shuffle_dataset_op.h",
    ],
    implementation_deps = ["//framework:limits"],
    deps = DATASET_DEPS + [
        ":op_util",
        ":result_store",
        ":stage_util",
        "//framework:warnings",
        "//framework/io:file_system",
        "//framework/platform:thread_pool",
        "//kernels/data/checkpoint:sources",
        "//kernels/data/runtime:keys",
        "//kernels/data/runtime:mixtures",
        "//kernels/data/runtime:shelf",
        "//kernels/data/sharding:global_order",
        "//kernels/data/stored",
        "//kernels/parsing",
        "//kernels/ragged:packed_tensors",
    ],
)

hr_test(
    name = "ops_test",
    srcs = [
        "batching_ops_test.cc",
        "core_ops_test.cc",
        "element_packer_test.cc",
        "global_shuffle_test.cc",
        "grouping_ops_test.cc",
        "packing_ops_test.cc",
        "result_store_test.cc",
        "run_ops_test.cc",
        "sequence_ops_test.cc",
    ],
    deps = [
        ":dataset_testing",
        ":op_util",
    ],
)
