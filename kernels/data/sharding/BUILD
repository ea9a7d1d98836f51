load("//kernels/data:deps.bzl", "GRAPH_DEPS")
load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_data"])

hr_registering_library(
    name = "ops",
    srcs = [
        "deal.cc",
        "even_steps_dataset_op.cc",
        "lanes.cc",
    ],
    hdrs = [
        "deal.h",
        "lanes.h",
    ],
    deps = GRAPH_DEPS + ["//kernels/data:stage_util"],
)

hr_library(
    name = "global_order",
    srcs = ["global_order.cc"],
    hdrs = ["global_order.h"],
    deps = GRAPH_DEPS,
)

hr_library(
    name = "elastic",
    srcs = ["elastic.cc"],
    hdrs = ["elastic.h"],
    deps = GRAPH_DEPS + [
        ":global_order",
        ":ops",
    ],
)

hr_registering_library(
    name = "sharding",
    srcs = [
        "auto_shard.cc",
        "division.cc",
        "exact_cut.cc",
        "share.cc",
        "stage_facts.cc",
    ],
    hdrs = [
        "division.h",
        "exact_cut.h",
        "share.h",
        "stage_facts.h",
    ],
    deps = GRAPH_DEPS + [
        ":ops",
        "//framework:warnings",
        "//grappler:options",
        "//grappler/optimizers/data:pass",
        "//kernels/data/runtime:keys",
        "//kernels/data/runtime:stages",
    ],
)

hr_test(
    name = "sharding_test",
    srcs = [
        "auto_shard_test.cc",
        "share_test.cc",
    ],
    deps = [
        ":sharding",
        "//grappler/optimizers/data:rewrite_testing",
        "//kernels/data:dataset_testing",
        "//kernels/data/checkpoint:resume",
    ],
)
