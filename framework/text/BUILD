load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_framework"])

hr_library(
    name = "text",
    srcs = [
        "conventions.cc",
        "parser.cc",
        "printer.cc",
        "syntax.cc",
    ],
    hdrs = [
        "conventions.h",
        "graph_text.h",
        "syntax.h",
    ],
    implementation_deps = ["//framework:limits"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//framework:op",
        "//framework:tensor",
    ],
)
