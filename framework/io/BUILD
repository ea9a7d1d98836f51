load("//tools:build_defs.bzl", "hr_library", "hr_test")

package(default_visibility = ["//:above_core"])

hr_library(
    name = "patterns",
    srcs = ["patterns.cc"],
    hdrs = ["patterns.h"],
    implementation_deps = [
        ":file_system",
        "//framework:warnings",
        "//framework/platform:system",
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
    implementation_deps = [
        "//framework/platform:system",
        "//framework/platform:waiting",
    ],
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

alias(
    name = "deflate",
    actual = select({
        "//third_party:no_isal": ":deflate_zlib",
        "//conditions:default": ":deflate_isal",
    }),
)

hr_library(
    name = "deflate_isal",
    srcs = ["deflate_isal.cc"],
    hdrs = ["deflate.h"],
    implementation_deps = ["//third_party:isal"],
    target_compatible_with = select({
        "//third_party:no_isal": ["@platforms//:incompatible"],
        "//conditions:default": [],
    }),
    visibility = ["//visibility:private"],
)

hr_library(
    name = "deflate_zlib",
    srcs = ["deflate_zlib.cc"],
    hdrs = ["deflate.h"],
    implementation_deps = [
        "@com_google_absl//absl/crc:crc32c",
        "@zlib",
    ],
    visibility = ["//visibility:private"],
)

[hr_test(
    name = library + "_test",
    srcs = ["deflate_test.cc"],
    deps = [
        library,
        "@zlib",
    ],
) for library in [
    "deflate_isal",
    "deflate_zlib",
]]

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
        ":deflate",
        ":remote_read_ahead",
        "//framework/platform:waiting",
        "@bzip2//:bz2",
        "@xz//:lzma",
        "@zstd",
    ],
    deps = [
        ":file_system",
        "//framework:base",
        "//framework:tensor",
    ],
)
