load("//tools:build_defs.bzl", "hr_registering_library")

hr_registering_library(
    name = "callbacks",
    srcs = ["callbacks.cc"],
    copts = ["-fvisibility=hidden"],
    tags = ["python"],
    visibility = ["//python:__subpackages__"],
    deps = [
        "//framework:op",
        "//framework:thread_pool",
        "//python/bindings:convert",
        "@headrace_python//:nanobind",
    ],
)
