load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_grappler"])

hr_library(
    name = "grappler",
    srcs = [
        "asynchrony.cc",
        "function_utils.cc",
        "graph_utils.cc",
        "mutable_graph_view.cc",
    ],
    hdrs = [
        "asynchrony.h",
        "function_utils.h",
        "graph_utils.h",
        "mutable_graph_view.h",
    ],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
    ],
)

hr_library(
    name = "options",
    srcs = ["options.cc"],
    hdrs = ["options.h"],
    deps = [
        ":grappler",
        "//framework/proto:dataset_options_proto",
    ],
)

hr_library(
    name = "vectorization",
    srcs = [
        "vectorization.cc",
    ],
    hdrs = [
        "vectorization.h",
    ],
    deps = [
        ":grappler",
        "//framework:base",
        "//framework:op",
        "//framework/batching",
    ],
)
