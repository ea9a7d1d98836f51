load("//tools:build_defs.bzl", "hr_registering_library")

hr_registering_library(
    name = "callbacks",
    srcs = [
        "anchor.cc",
        "callback.cc",
        "generator_dataset_op.cc",
        "interpreter.cc",
        "python_function_op.cc",
    ],
    hdrs = [
        "anchor.h",
        "callback.h",
        "interpreter.h",
    ],
    copts = ["-fvisibility=hidden"],
    tags = ["python"],
    visibility = ["//python:__subpackages__"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
        "//framework/model",
        "//framework/platform:thread_pool",
        "//framework/platform:waiting",
        "//kernels/data:hash_utils",
        "//python/bindings:convert",
        "@nanobind",
    ],
)
