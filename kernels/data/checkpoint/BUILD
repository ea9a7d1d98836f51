load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_kernels"])

DATASET_DEPS = [
    "//framework:base",
    "//framework:dataset",
    "//framework:op",
    "//framework:tensor",
    "//grappler",
]

hr_library(
    name = "format_1_draws",
    srcs = ["format_1_draws.cc"],
    hdrs = ["format_1_draws.h"],
    deps = DATASET_DEPS,
)

hr_library(
    name = "migration",
    srcs = ["format_1.cc"],
    hdrs = ["format_1.h"],
    deps = DATASET_DEPS + [
        ":format_1_draws",
        "//kernels/data:checkpoint_format",
        "//kernels/data/runtime:keys",
    ],
)

hr_library(
    name = "takeover",
    srcs = ["takeover.cc"],
    hdrs = ["takeover.h"],
    deps = DATASET_DEPS + [
        "//kernels/data:checkpoint_format",
        "//kernels/data/runtime:keys",
        "//kernels/data/sharding:elastic",
    ],
)
