load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "uniform_loops",
    srcs = ["uniform_loops.cc"],
    hdrs = ["uniform_loops.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["uniform_loops.cc"],
    deps = [
        "//framework:base",
        "//kernels:simd",
    ],
)

hr_registering_library(
    name = "random",
    srcs = [
        "index_shuffle_op.cc",
        "random_ops.cc",
        "samplers.cc",
    ],
    hdrs = ["samplers.h"],
    deps = [
        ":uniform_loops",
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
        ":uniform_loops",
        "//framework:op_testing",
        "//kernels:simd",
    ],
)
