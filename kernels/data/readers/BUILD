load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "remote_read_ahead",
    srcs = ["remote_read_ahead.cc"],
    hdrs = ["remote_read_ahead.h"],
    deps = [
        "//framework:dataset",
        "//framework:file_system",
        "//framework:waiting",
    ],
)

hr_library(
    name = "streams",
    srcs = [
        "block_reader.cc",
        "input_stream.cc",
        "library_streams.cc",
        "record_format.cc",
        "text_format.cc",
    ],
    hdrs = [
        "block_reader.h",
        "input_stream.h",
        "library_streams.h",
        "record_format.h",
        "text_format.h",
    ],
    implementation_deps = [
        "//framework:limits",
        "//framework:waiting",
        "@bzip2//:bz2",
        "@xz//:lzma",
    ],
    deps = [
        ":remote_read_ahead",
        "//framework:base",
        "//framework:file_system",
        "//framework:tensor",
        "//kernels/parsing:csv_fields",
        "//kernels/parsing:text",
        "@isal",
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
        ":streams",
        "//framework:dataset",
        "//kernels/data:stage_util",
        "//kernels/parsing:csv_fields",
        "//kernels/parsing:text",
        "@xxhash",
    ],
)

hr_test(
    name = "readers_test",
    srcs = [
        "readers_test.cc",
        "record_index_test.cc",
    ],
    deps = [
        ":readers",
        ":streams",
        "//kernels/data:dataset_testing",
        "@zlib",
    ],
)
