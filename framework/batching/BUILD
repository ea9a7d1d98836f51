load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_core"])

hr_library(
    name = "batching",
    srcs = [
        "rules.cc",
        "run_builder.cc",
    ],
    hdrs = [
        "rules.h",
        "run_builder.h",
    ],
    deps = ["//framework:op"],
)
