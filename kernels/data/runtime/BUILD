load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_kernels"])

DATASET_DEPS = [
    "//framework:base",
    "//framework:dataset",
    "//framework:op",
    "//framework:tensor",
    "//grappler",
]

hr_library(
    name = "stages",
    srcs = ["stages.cc"],
    hdrs = ["stages.h"],
    deps = DATASET_DEPS,
)

hr_library(
    name = "split_check",
    srcs = ["split_check.cc"],
    hdrs = ["split_check.h"],
    deps = DATASET_DEPS,
)

hr_registering_library(
    name = "keys",
    srcs = [
        "chosen_seeds.cc",
        "demand.cc",
        "key_source.cc",
        "pipeline_keys.cc",
        "reuse_dataset_op.cc",
    ],
    hdrs = [
        "chosen_seeds.h",
        "demand.h",
        "key_source.h",
        "pipeline_keys.h",
    ],
    deps = DATASET_DEPS + [
        ":stages",
        "//framework:limits",
        "//framework:warnings",
        "//framework/platform:thread_pool",
        "//kernels/data/checkpoint:format_1_draws",
        "//kernels/data/sharding:ops",
    ],
)

hr_test(
    name = "stages_test",
    srcs = ["stages_test.cc"],
    deps = [
        ":stages",
        "//kernels/data:dataset_testing",
    ],
)
