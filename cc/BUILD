load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

hr_registering_library(
    name = "cc",
    srcs = [
        "dataset.cc",
        "dataset_sequences.cc",
        "dataset_sources.cc",
        "dataset_storage.cc",
        "fn.cc",
        "internal/tracing.cc",
        "lambda.cc",
        "ops.cc",
        "value.cc",
    ],
    hdrs = [
        "dataset.h",
        "fn.h",
        "internal/seeds.h",
        "internal/tracing.h",
        "lambda.h",
        "ops.h",
        "value.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
        "//framework:warnings",
        "//framework/proto:dataset_options_proto",
        "//framework/proto:graph_def",
        "//framework/report",
        "//framework/text",
        "//kernels",
        "//kernels/data:hash_utils",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/runtime:explain",
        "//kernels/data/runtime:pipeline",
        "//kernels/data/runtime:split_check",
        "//kernels/data/sharding",
    ],
)

hr_test(
    name = "dataset_test",
    srcs = [
        "dataset_sources_test.cc",
        "dataset_test.cc",
    ],
    deps = [
        ":cc",
        "//framework/io:streams",
        "//kernels/data:dataset_testing",
    ],
)
