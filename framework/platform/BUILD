load("//tools:build_defs.bzl", "hr_library", "hr_test")

package(default_visibility = ["//:above_framework"])

hr_library(
    name = "thread_pool",
    srcs = [
        "resource_limits.cc",
        "thread_pool.cc",
    ],
    hdrs = [
        "resource_limits.h",
        "thread_pool.h",
    ],
    linkopts = ["-pthread"],
    deps = ["//framework:base"],
)

hr_library(
    name = "waiting",
    srcs = ["waiting.cc"],
    hdrs = ["waiting.h"],
    deps = ["//framework:base"],
)

hr_library(
    name = "block_pool",
    srcs = ["block_pool.cc"],
    hdrs = [
        "block_pool.h",
        "thread_exit.h",
    ],
    linkopts = ["-pthread"],
    deps = ["//framework:base"],
)

hr_library(
    name = "system",
    srcs = ["system.cc"],
    hdrs = ["system.h"],
    linkopts = ["-pthread"],
)

hr_library(
    name = "subnormals",
    srcs = ["subnormals.cc"],
    hdrs = ["subnormals.h"],
)

hr_test(
    name = "thread_pool_test",
    srcs = ["thread_pool_test.cc"],
    deps = [
        ":fork_delay",
        ":thread_pool",
    ],
)

hr_library(
    name = "fork_delay",
    srcs = ["fork_delay.cc"],
    hdrs = ["fork_delay.h"],
    linkopts = ["-pthread"],
)
