load("//tools:build_defs.bzl", "hr_registering_library")

hr_registering_library(
    name = "sources",
    srcs = [
        "arrow_dataset_ops.cc",
        "interchange.cc",
    ],
    copts = ["-fvisibility=hidden"],
    tags = ["python"],
    visibility = ["//python:__subpackages__"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
        "//framework/platform:thread_pool",
        "//framework/platform:waiting",
        "//framework/proto:graph_def",
        "//kernels/data:stage_util",
        "//kernels/data/readers:arrow_rows",
        "//python/bindings:convert",
        "//python/bindings/callbacks",
        "@nanobind",
    ],
)
