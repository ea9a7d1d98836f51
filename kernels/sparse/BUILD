load("//tools:build_defs.bzl", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "sparse",
    srcs = [
        "set_ops.cc",
        "sparse_ops.cc",
    ],
    deps = [
        "//framework:op",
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
