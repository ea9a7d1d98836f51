load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "strided_copy",
    srcs = [
        "channel_copy.cc",
        "plane_transpose.cc",
        "strided_copy.cc",
    ],
    hdrs = [
        "channel_copy.h",
        "plane_transpose.h",
        "run_copier.h",
        "strided_copy.h",
    ],
    # Highway includes these once for each instruction set.
    textual_hdrs = [
        "channel_copy.cc",
        "plane_transpose.cc",
    ],
    deps = [
        "//framework:tensor",
        "//kernels:for_this_cpu",
        "//kernels:simd",
    ],
)

hr_library(
    name = "parts",
    srcs = ["parts.cc"],
    hdrs = ["parts.h"],
    deps = [
        ":strided_copy",
        "//framework:op",
    ],
)

hr_registering_library(
    name = "array",
    srcs = [
        "batching_rules.cc",
        "deferral_rules.cc",
        "fill_ops.cc",
        "gather_ops.cc",
        "identity_ops.cc",
        "join_ops.cc",
        "layout_ops.cc",
        "pad_ops.cc",
        "scatter_ops.cc",
        "select_ops.cc",
        "shape_ops.cc",
        "shape_util.cc",
        "slice_ops.cc",
        "unique_ops.cc",
    ],
    hdrs = [
        "batching_rules.h",
        "nd_index.h",
        "shape_util.h",
    ],
    deps = [
        ":parts",
        ":strided_copy",
        "//framework:op",
        "//framework/batching",
    ],
)

hr_test(
    name = "array_ops_test",
    srcs = ["array_ops_test.cc"],
    deps = [
        ":array",
        ":strided_copy",
        "//framework/testing:op_testing",
    ],
)
