load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

DATASET_DEPS = [
    "//framework:base",
    "//framework:dataset",
    "//framework:op",
    "//framework:tensor",
]

hr_registering_library(
    name = "util",
    srcs = [
        "chain_stream.cc",
        "element_specs.cc",
        "held_dataset.cc",
        "padder.cc",
        "row_batcher.cc",
        "row_iterator.cc",
        "row_tape.cc",
        "run_batch_builder.cc",
        "run_reader.cc",
        "stage_chain.cc",
    ],
    hdrs = [
        "chain_stream.h",
        "dataset_reader.h",
        "element_specs.h",
        "held_dataset.h",
        "keys.h",
        "marker.h",
        "padder.h",
        "row_batcher.h",
        "row_iterator.h",
        "row_tape.h",
        "run_batch_builder.h",
        "run_reader.h",
        "stage_chain.h",
    ],
    visibility = ["//kernels/data:__subpackages__"],
    deps = DATASET_DEPS + [
        "//grappler:vectorization",
        "//kernels/data:pipeline",
        "//kernels/data:stage_util",
    ],
)

hr_registering_library(
    name = "ops",
    srcs = [
        "assert_cardinality_dataset_op.cc",
        "cache_dataset_op.cc",
        "concatenate_dataset_op.cc",
        "dense_to_sparse_batch_dataset_op.cc",
        "directed_interleave_dataset_op.cc",
        "element_at_index_op.cc",
        "group_by_reducer_dataset_op.cc",
        "group_by_window_dataset_op.cc",
        "ignore_errors_dataset_op.cc",
        "list_dataset_op.cc",
        "optional_ops.cc",
        "padded_batch_dataset_op.cc",
        "random_dataset_op.cc",
        "rebatch_dataset_op.cc",
        "reduce_dataset_op.cc",
        "replica_rebatch_dataset_op.cc",
        "scan_dataset_op.cc",
        "single_element_op.cc",
        "take_while_dataset_op.cc",
        "unbatch_dataset_op.cc",
        "unique_dataset_op.cc",
        "vectorized_batch_dataset_op.cc",
        "vectorized_map_dataset_op.cc",
        "window_and_batch_dataset_op.cc",
        "window_dataset_op.cc",
    ],
    implementation_deps = ["//framework:limits"],
    deps = DATASET_DEPS + [
        ":util",
        "//framework:warnings",
        "//kernels/data:stage_util",
        "//kernels/data/checkpoint:sources",
        "//kernels/data/runtime:keys",
        "//kernels/data/sharding:global_order",
        "//kernels/data/stored",
        "//kernels/ragged:packed_tensors",
    ],
)

hr_test(
    name = "ops_test",
    srcs = [
        "batching_ops_test.cc",
        "grouping_ops_test.cc",
        "run_ops_test.cc",
        "sequence_ops_test.cc",
    ],
    deps = ["//kernels/data:dataset_testing"],
)
