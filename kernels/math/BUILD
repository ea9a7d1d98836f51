load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "simd_loops",
    srcs = ["simd_loops.cc"],
    hdrs = ["simd_loops.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["simd_loops.cc"],
    deps = ["//kernels:simd"],
)

hr_library(
    name = "elementwise",
    srcs = ["elementwise.cc"],
    hdrs = ["elementwise.h"],
    deps = [
        "//framework:op",
        "//kernels:for_this_cpu",
    ],
)

hr_registering_library(
    name = "cast",
    srcs = ["cast.cc"],
    hdrs = ["cast.h"],
    deps = [
        ":elementwise",
        ":simd_loops",
        "//framework:op",
    ],
)

hr_library(
    name = "batching_rules",
    srcs = ["batching_rules.cc"],
    hdrs = ["batching_rules.h"],
    deps = ["//framework/batching"],
)

hr_registering_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    deps = [
        ":batching_rules",
        ":elementwise",
        ":simd_loops",
        "//framework:op",
    ],
)

# The loops along axes.
hr_library(
    name = "axis_loops",
    srcs = [
        "axis_folds.cc",
        "extrema.cc",
        "largest.cc",
        "matrix_product.cc",
    ],
    hdrs = [
        "axis_folds.h",
        "extrema.h",
        "fold.h",
        "largest.h",
        "matrix_product.h",
    ],
    textual_hdrs = [
        "largest.cc",
        "matrix_product.cc",
    ],
    deps = [
        ":arithmetic",
        ":cast",
        "//framework:op",
        "//framework/platform:subnormals",
        "//kernels:for_this_cpu",
        "//kernels:simd",
    ],
)

hr_registering_library(
    name = "math",
    srcs = [
        "binary_ops.cc",
        "comparison_ops.cc",
        "convolution_ops.cc",
        "decomposition_ops.cc",
        "matmul_ops.cc",
        "ordering_ops.cc",
        "pooling_ops.cc",
        "reduction_ops.cc",
        "segment_ops.cc",
        "softmax_ops.cc",
        "special_ops.cc",
        "unary_ops.cc",
        "window.cc",
    ],
    hdrs = ["window.h"],
    deps = [
        ":arithmetic",
        ":axis_loops",
        ":batching_rules",
        ":cast",
        ":elementwise",
        ":simd_loops",
        "//framework:op",
        "//framework/platform:subnormals",
        "//kernels/array:strided_copy",
        "@eigen",
    ],
)

hr_test(
    name = "math_ops_test",
    srcs = [
        "fusion_test.cc",
        "math_ops_test.cc",
    ],
    deps = [
        ":cast",
        ":math",
        "//framework/testing:op_testing",
        "//kernels/array",
    ],
)

hr_test(
    name = "simd_loops_test",
    srcs = [
        "axis_loops_test.cc",
        "simd_loops_test.cc",
    ],
    deps = [
        ":arithmetic",
        ":axis_loops",
        ":cast",
        ":simd_loops",
        "//framework/testing:op_testing",
        "//kernels:simd",
    ],
)
