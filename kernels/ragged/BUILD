load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_library(
    name = "packed_tensors",
    hdrs = ["packed_tensors.h"],
    deps = ["//framework:tensor"],
)

hr_registering_library(
    name = "ragged",
    srcs = [
        "conversion_ops.cc",
        "gather_op.cc",
        "map_rows_op.cc",
        "partition_ops.cc",
        "row_splits.cc",
        "variant_ops.cc",
    ],
    hdrs = ["row_splits.h"],
    deps = [
        ":packed_tensors",
        "//framework:op",
        "//kernels/array:strided_copy",
    ],
)

hr_test(
    name = "ragged_ops_test",
    srcs = ["ragged_ops_test.cc"],
    deps = [
        ":ragged",
        "//framework/testing:op_testing",
    ],
)
