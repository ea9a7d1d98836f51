load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "random",
    srcs = [
        "index_shuffle_op.cc",
        "random_ops.cc",
        "samplers.cc",
    ],
    hdrs = ["samplers.h"],
    deps = [
        "//framework:op",
        "//kernels/math:cast",
        "//kernels/math:simd_loops",
    ],
)

hr_test(
    name = "random_ops_test",
    srcs = ["random_ops_test.cc"],
    deps = [
        ":random",
        "//framework:op_testing",
    ],
)
