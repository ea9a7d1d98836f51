load("//tools:build_defs.bzl", "hr_benchmark", "hr_library", "hr_registering_library", "hr_test", "hr_test_library")

package(default_visibility = ["//:above_kernels"])

DATASET_DEPS = [
    "//framework:base",
    "//framework:dataset",
    "//framework:op",
    "//framework:tensor",
    "//framework/model",
]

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
        "row_source.h",
        "stream.h",
    ],
    deps = DATASET_DEPS + ["//framework/platform:thread_pool"],
)

hr_registering_library(
    name = "core_ops",
    srcs = [
        "batch_dataset_op.cc",
        "categorical_dataset_op.cc",
        "dataset_cardinality_op.cc",
        "element_packer.cc",
        "filter_dataset_op.cc",
        "global_shuffle_dataset_ops.cc",
        "interleave_dataset_ops.cc",
        "latency_stats_dataset_op.cc",
        "map_dataset_op.cc",
        "options_dataset_ops.cc",
        "parallel_batch_dataset_ops.cc",
        "parallel_filter_dataset_op.cc",
        "parallel_map_dataset_op.cc",
        "prefetch_dataset_op.cc",
        "range_dataset_op.cc",
        "repeat_dataset_op.cc",
        "shard_dataset_op.cc",
        "shuffle_and_repeat_dataset_op.cc",
        "shuffle_dataset_op.cc",
        "skip_dataset_op.cc",
        "take_dataset_op.cc",
        "tensor_dataset_ops.cc",
        "threading_dataset_ops.cc",
        "zip_dataset_op.cc",
    ],
    hdrs = [
        "element_packer.h",
        "repeat_dataset_op.h",
        "shuffle_dataset_op.h",
    ],
    deps = DATASET_DEPS + [
        ":stage_util",
        "//framework/platform:thread_pool",
    ],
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

hr_library(
    name = "checkpoint_format",
    srcs = ["checkpoint.cc"],
    hdrs = ["checkpoint.h"],
    deps = DATASET_DEPS + [
        "//framework/proto:checkpoint_proto",
        "//framework/proto:tensor_coding",
        "//kernels/data/checkpoint:noted_files",
        "//kernels/data/sharding:ops",
        "@xxhash",
    ],
)

hr_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = DATASET_DEPS + [
        ":rewrite_config",
        ":rewrite_utils",
        "//grappler:options",
        "//grappler/optimizers/data:pass",
        "//kernels/data/sharding:global_order",
    ],
)

hr_library(
    name = "explain",
    srcs = ["explain.cc"],
    hdrs = ["explain.h"],
    deps = DATASET_DEPS + [
        ":plan",
        "//framework/text",
        "//grappler/optimizers/data:meta_optimizer",
    ],
)

hr_library(
    name = "pipeline",
    srcs = [
        "pipeline.cc",
        "resume.cc",
    ],
    hdrs = [
        "pipeline.h",
        "resume.h",
    ],
    deps = DATASET_DEPS + [
        ":checkpoint_format",
        ":core_ops",
        ":hash_utils",
        ":plan",
        "//framework:warnings",
        "//framework/platform:thread_pool",
        "//framework/proto:model_proto",
        "//framework/report",
        "//kernels/data/checkpoint:description",
        "//kernels/data/checkpoint:migration",
        "//kernels/data/checkpoint:sources",
        "//kernels/data/checkpoint:takeover",
        "//kernels/data/runtime:keys",
        "//kernels/data/sharding:elastic",
        "//kernels/data/sharding:ops",
    ],
)

# Every dataset op.
cc_library(
    name = "data",
    deps = [
        ":core_ops",
        "//kernels/data/ops",
        "//kernels/data/readers",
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
        ":pipeline",
        "//framework/platform:thread_pool",
        "//framework/testing:op_testing",
        "//framework/text",
        "//kernels",
    ],
)

hr_test(
    name = "core_ops_test",
    srcs = [
        "core_ops_test.cc",
        "element_packer_test.cc",
        "global_shuffle_test.cc",
        "pipeline_test.cc",
        "resume_test.cc",
    ],
    deps = [
        ":dataset_testing",
        "//framework/proto:dataset_options_proto",
        "//framework/report",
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
