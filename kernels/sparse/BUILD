load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "sparse",
    srcs = [
        "batching_rules.cc",
        "set_ops.cc",
        "sparse_ops.cc",
    ],
    hdrs = ["batching_rules.h"],
    deps = [
        "//framework:op",
        "//framework/batching",
        "//kernels/parsing:batching_rules",
        "//kernels/ragged:packed_tensors",
    ],
)

hr_test(
    name = "sparse_ops_test",
    srcs = ["sparse_ops_test.cc"],
    deps = [
        ":sparse",
        "//framework/testing:op_testing",
    ],
)
