load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

exports_files(
    ["raw_ops.h"],
    visibility = ["//cc/generator:__pkg__"],
)

filegroup(
    name = "headers",
    srcs = glob(["*.h"]),
    visibility = ["//tools:__pkg__"],
)

hr_registering_library(
    name = "cc",
    srcs = [
        "control_flow.cc",
        "dataset.cc",
        "dataset_batching.cc",
        "dataset_combining.cc",
        "dataset_grouping.cc",
        "dataset_sources.cc",
        "dataset_storage.cc",
        "fn.cc",
        "internal/composing.cc",
        "internal/op_call.cc",
        "internal/tracing.cc",
        "lambda.cc",
        "ops.cc",
        "ragged.cc",
        "record_writer.cc",
        "value.cc",
    ],
    hdrs = [
        "control_flow.h",
        "dataset.h",
        "fn.h",
        "internal/composing.h",
        "internal/op_call.h",
        "internal/seeds.h",
        "internal/tracing.h",
        "lambda.h",
        "ops.h",
        "ragged.h",
        "raw_ops.h",
        "record_writer.h",
        "value.h",
    ],
    visibility = ["//:__pkg__"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
        "//framework:warnings",
        "//framework/io:file_system",
        "//framework/io:streams",
        "//framework/proto:dataset_options_proto",
        "//framework/proto:graph_def",
        "//framework/report",
        "//framework/text",
        "//kernels:core",
        "//kernels/data:hash_utils",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/readers",
        "//kernels/data/readers:formats",
        "//kernels/data/runtime:explain",
        "//kernels/data/runtime:pipeline",
        "//kernels/data/runtime:split_check",
        "//kernels/data/sharding",
        "@com_google_protobuf//:protobuf",
        "@zlib",
    ],
)

hr_test(
    name = "dataset_test",
    srcs = [
        "dataset_sources_test.cc",
        "dataset_test.cc",
        "files_test.cc",
        "methods_test.cc",
    ],
    hdrs = ["testing.h"],
    deps = [
        ":cc",
        "//framework/io:file_system",
        "//framework/io:streams",
        "//kernels/data:dataset_testing",
        "//kernels/data/readers",
    ],
)
