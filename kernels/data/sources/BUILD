load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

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
    name = "sources",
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
        "//framework:base",
        "//framework:dataset",
        "//framework:limits",
        "//framework:op",
        "//kernels/data:stage_util",
        "//kernels/data/readers:formats",
    ],
)
