load("//tools:build_defs.bzl", "hr_library", "hr_test")

package(default_visibility = ["//:above_core"])

hr_library(
    name = "patterns",
    srcs = ["patterns.cc"],
    hdrs = ["patterns.h"],
    implementation_deps = [
        ":file_system",
        "//framework:warnings",
        "//framework/platform:waiting",
        "@com_googlesource_code_re2//:re2",
    ],
    deps = ["//framework:base"],
)

hr_library(
    name = "data_files",
    srcs = ["data_files.cc"],
    hdrs = ["data_files.h"],
    implementation_deps = [
        ":file_system",
        ":patterns",
        "//framework:warnings",
        "@com_googlesource_code_re2//:re2",
    ],
    deps = ["//framework:base"],
)

hr_test(
    name = "io_test",
    srcs = [
        "file_system_test.cc",
        "names_test.cc",
        "zstd_test.cc",
    ],
    deps = [
        ":data_files",
        ":file_system",
        ":patterns",
        ":streams",
        "//framework/testing:op_testing",
    ],
)

hr_library(
    name = "file_system",
    srcs = [
        "atomic_file.cc",
        "file_system.cc",
        "local_file_system.cc",
    ],
    hdrs = [
        "atomic_file.h",
        "file_system.h",
        "local_file_system.h",
    ],
    implementation_deps = ["//framework/platform:waiting"],
    deps = [
        "//framework:base",
        "//framework:tensor",
        "//framework/platform:thread_pool",
    ],
)

hr_library(
    name = "remote_read_ahead",
    srcs = ["remote_read_ahead.cc"],
    hdrs = ["remote_read_ahead.h"],
    deps = [
        ":file_system",
        "//framework:dataset",
        "//framework:ordered_queue",
        "//framework/platform:waiting",
    ],
)

hr_library(
    name = "streams",
    srcs = [
        "block_reader.cc",
        "input_stream.cc",
        "library_streams.cc",
        "zstd_encoder.cc",
    ],
    hdrs = [
        "block_reader.h",
        "input_stream.h",
        "library_streams.h",
        "zstd_encoder.h",
    ],
    implementation_deps = [
        ":remote_read_ahead",
        "//framework/platform:waiting",
        "@bzip2//:bz2",
        "@isal",
        "@xz//:lzma",
        "@zstd",
    ],
    deps = [
        ":file_system",
        "//framework:base",
        "//framework:tensor",
    ],
)
