load("//tools:build_defs.bzl", "hr_registering_library")

package(default_visibility = ["//:above_kernels"])

hr_registering_library(
    name = "math",
    srcs = [],
    deps = ["//framework:op"],
)
