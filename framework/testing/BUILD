load("//tools:build_defs.bzl", "hr_test_library")

package(default_visibility = ["//:above_core"])

hr_test_library(
    name = "op_testing",
    srcs = ["op_testing.cc"],
    hdrs = ["op_testing.h"],
    deps = [
        "//framework:base",
        "//framework:op",
        "//framework:tensor",
    ],
)

hr_test_library(
    name = "faulty_file_system",
    srcs = ["faulty_file_system.cc"],
    hdrs = ["faulty_file_system.h"],
    deps = [
        "//framework:base",
        "//framework/io:file_system",
        "//framework/platform:thread_pool",
        "//framework/platform:waiting",
    ],
)
