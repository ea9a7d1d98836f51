load("//tools:build_defs.bzl", "hr_binary", "hr_library", "hr_test")

# Its output is checked in. As a build step it would compile every kernel a second time, for the host.
hr_library(
    name = "wrappers",
    srcs = ["wrappers.cc"],
    hdrs = ["wrappers.h"],
    deps = [
        "//framework:op",
        "//kernels",
    ],
)

hr_binary(
    name = "generator",
    srcs = ["main.cc"],
    deps = [":wrappers"],
)

hr_test(
    name = "wrappers_test",
    srcs = ["wrappers_test.cc"],
    data = ["//cc:raw_ops.h"],
    deps = [
        ":wrappers",
        "//framework/io:file_system",
    ],
)
