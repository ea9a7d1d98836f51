load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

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
        "//framework:dataset",
        "//framework:op",
        "//framework:warnings",
        "//framework/batching",
        "//framework/io:file_system",
        "//framework/platform:waiting",
        "//kernels/parsing:text",
    ],
)

hr_test(
    name = "lookup_test",
    srcs = ["table_ops_test.cc"],
    deps = [
        ":lookup",
        ":table",
        "//framework/testing:op_testing",
    ],
)
