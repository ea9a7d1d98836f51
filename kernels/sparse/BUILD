load("//tools:build_defs.bzl", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "sparse",
    srcs = ["sparse_ops.cc"],
    deps = [
        "//framework:op",
        "//kernels/ragged:packed_tensors",
    ],
)
