load("//tools:build_defs.bzl", "hr_registering_library")

hr_registering_library(
    name = "text",
    srcs = ["tokenizer_ops.cc"],
    copts = ["-fvisibility=hidden"],
    tags = ["python"],
    visibility = ["//python:__subpackages__"],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
        "//framework/batching",
        "//framework/platform:waiting",
        "//kernels/data:hash_utils",
        "//kernels/strings:tokens",
        "//python/bindings:convert",
        "//python/bindings/callbacks",
        "@nanobind",
    ],
)
