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

# What the random ops of other families need too.
hr_library(
    name = "draws",
    hdrs = [
        "philox_draws.h",
        "seeds.h",
    ],
    deps = ["//framework:op"],
)

hr_library(
    name = "philox_loops",
    srcs = ["philox_loops.cc"],
    hdrs = ["philox_loops.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["philox_loops.cc"],
    deps = [
        ":draws",
        "//framework:base",
        "//kernels:simd",
    ],
)

hr_registering_library(
    name = "random",
    srcs = [
        "index_shuffle_op.cc",
        "kernel_util.cc",
        "philox_bounded_normal.cc",
        "philox_kernels.cc",
        "philox_samplers.cc",
        "random_ops.cc",
        "samplers.cc",
        "stream_kernels.cc",
    ],
    hdrs = [
        "kernel_util.h",
        "philox_kernels.h",
        "philox_samplers.h",
        "samplers.h",
        "stream_kernels.h",
    ],
    deps = [
        ":draws",
        ":philox_loops",
        ":uniform_loops",
        "//framework:op",
        "//kernels:for_this_cpu",
        "//kernels/array:strided_copy",
        "//kernels/math:cast",
        "//kernels/math:simd_loops",
    ],
)

hr_test(
    name = "random_ops_test",
    srcs = [
        "philox_loops_test.cc",
        "random_ops_test.cc",
        "stateless_ops_test.cc",
    ],
    deps = [
        ":draws",
        ":philox_loops",
        ":random",
        ":uniform_loops",
        "//framework/testing:op_testing",
        "//kernels:simd",
        "//kernels/math:cast",
    ],
)
