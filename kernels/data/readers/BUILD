load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "streams",
    srcs = [
        "block_reader.cc",
        "input_stream.cc",
        "record_format.cc",
    ],
    hdrs = [
        "block_reader.h",
        "input_stream.h",
        "record_format.h",
    ],
    deps = [
        "//framework:base",
        "//framework:file_system",
        "//framework:tensor",
        "@isal",
        "@zlib",
    ],
)

hr_registering_library(
    name = "readers",
    srcs = [
        "file_dataset.cc",
        "tf_record_dataset_op.cc",
    ],
    hdrs = ["file_dataset.h"],
    deps = [
        ":streams",
        "//framework:dataset",
    ],
)
