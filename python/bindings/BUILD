load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//python:__subpackages__"])

exports_files(["exports.lds"])

COPTS = ["-fvisibility=hidden"]

hr_library(
    name = "convert",
    srcs = [
        "attrs.cc",
        "gil.cc",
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
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
        "//framework/platform:system",
        "@com_google_highway//:hwy",
        "@nanobind",
        "@numpy_headers",
    ],
)

hr_registering_library(
    name = "bindings",
    srcs = [
        "data.cc",
        "files.cc",
        "graph.cc",
        "limits.cc",
        "module.cc",
        "remote_files.cc",
        "rewriting.cc",
        "sharding.cc",
    ],
    copts = COPTS,
    tags = ["python"],
    deps = [
        ":convert",
        "//cc/cli",
        "//framework:base",
        "//framework:dataset",
        "//framework:limits",
        "//framework:op",
        "//framework:tensor",
        "//framework/io:data_files",
        "//framework/io:file_system",
        "//framework/io:patterns",
        "//framework/io:streams",
        "//framework/platform:waiting",
        "//framework/proto:graph_def",
        "//framework/report",
        "//grappler:options",
        "//kernels",
        "//kernels/data:hash_utils",
        "//kernels/data:rewrite_config",
        "//kernels/data:rewrite_utils",
        "//kernels/data/checkpoint:migration",
        "//kernels/data/checkpoint:resume",
        "//kernels/data/readers:formats",
        "//kernels/data/runtime:explain",
        "//kernels/data/runtime:keys",
        "//kernels/data/runtime:pipeline",
        "//kernels/data/runtime:split_check",
        "//kernels/data/sharding",
        "//python/bindings/callbacks",
        "//python/bindings/sources",
        "//python/bindings/text",
        "@com_google_protobuf//:protobuf",
        "@nanobind",
    ],
)
