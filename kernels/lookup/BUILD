load("//tools:build_defs.bzl", "hr_library", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    deps = [
        "//framework:base",
        "//framework:tensor",
    ],
)

hr_registering_library(
    name = "lookup",
    srcs = [
        "table_file_op.cc",
        "table_ops.cc",
    ],
    deps = [
        ":table",
        "//framework:file_system",
        "//framework:op",
        "//kernels/parsing:text",
    ],
)
