load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//python:__subpackages__"])

exports_files(["exports.lds"])

COPTS = ["-fvisibility=hidden"]

hr_library(
    name = "convert",
    srcs = [
        "attrs.cc",
        "numpy.cc",
        "status.cc",
    ],
    hdrs = [
        "attrs.h",
        "gil.h",
        "module.h",
        "numpy.h",
        "status.h",
    ],
    copts = COPTS,
    tags = ["python"],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
        "@headrace_python//:nanobind",
        "@headrace_python//:numpy",
    ],
)

hr_registering_library(
    name = "bindings",
    srcs = [
        "data.cc",
        "files.cc",
        "graph.cc",
        "module.cc",
    ],
    copts = COPTS,
    tags = ["python"],
    deps = [
        ":convert",
        "//framework:base",
        "//framework:dataset",
        "//framework:file_system",
        "//framework:op",
        "//framework:tensor",
        "//kernels",
        "//kernels/data:pipeline",
        "//kernels/data/readers:streams",
        "//python/bindings/callbacks",
        "@headrace_python//:nanobind",
    ],
)
