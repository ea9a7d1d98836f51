load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_data"])

hr_library(
    name = "formats",
    srcs = [
        "record_format.cc",
        "text_format.cc",
    ],
    hdrs = [
        "record_format.h",
        "text_format.h",
    ],
    implementation_deps = [
        "//framework:limits",
    ],
    deps = [
        "//framework:base",
        "//framework:tensor",
        "//framework/io:deflate",
        "//framework/io:file_system",
        "//framework/io:remote_read_ahead",
        "//framework/io:streams",
        "//kernels/parsing:csv_fields",
        "//kernels/parsing:text",
    ],
)

hr_registering_library(
    name = "readers",
    srcs = [
        "csv_dataset_op.cc",
        "file_dataset.cc",
        "fixed_length_record_dataset_op.cc",
        "record_access.cc",
        "record_index.cc",
        "text_line_dataset_op.cc",
        "tf_record_dataset_op.cc",
    ],
    hdrs = [
        "file_dataset.h",
        "record_access.h",
        "record_index.h",
    ],
    implementation_deps = [
        "//framework:limits",
        "//framework/io:patterns",
    ],
    deps = [
        ":formats",
        "//framework:dataset",
        "//kernels/data:stage_util",
        "//kernels/parsing:csv_fields",
        "//kernels/parsing:text",
        "@xxhash",
    ],
)

hr_registering_library(
    name = "json_lines",
    srcs = ["json_lines_dataset_op.cc"],
    deps = [
        ":formats",
        ":readers",
        "//kernels/data:stage_util",
        "//kernels/json",
        "//kernels/ragged:packed_tensors",
    ],
)

hr_registering_library(
    name = "tokens",
    srcs = [
        "token_dataset_op.cc",
        "token_format.cc",
    ],
    hdrs = ["token_format.h"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:warnings",
        "//framework/io:file_system",
        "//framework/io:streams",
        "//framework/platform:thread_pool",
        "//framework/platform:waiting",
        "//kernels:byte_view",
        "//kernels/data:stage_util",
    ],
)

hr_test(
    name = "readers_test",
    srcs = [
        "readers_test.cc",
        "record_index_test.cc",
    ],
    deps = [
        ":formats",
        ":readers",
        "//kernels/data:dataset_testing",
        "@zlib",
    ],
)

hr_library(
    name = "arrow_rows",
    srcs = ["arrow_rows.cc"],
    hdrs = [
        "arrow_abi.h",
        "arrow_rows.h",
    ],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:tensor",
        "//kernels/ragged:packed_tensors",
    ],
)

hr_registering_library(
    name = "web_dataset",
    srcs = [
        "tar_links.cc",
        "tar_reader.cc",
        "web_dataset_ops.cc",
    ],
    hdrs = [
        "tar_links.h",
        "tar_reader.h",
    ],
    deps = [
        ":formats",
        "//framework:base",
        "//framework:dataset",
        "//framework:limits",
        "//framework:op",
        "//kernels/data:stage_util",
    ],
)
