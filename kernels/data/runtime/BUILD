load("//kernels/data:deps.bzl", "GRAPH_DEPS")
load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test")

package(default_visibility = ["//:above_data"])

hr_library(
    name = "stages",
    srcs = ["stages.cc"],
    hdrs = ["stages.h"],
    deps = GRAPH_DEPS,
)

hr_library(
    name = "split_check",
    srcs = ["split_check.cc"],
    hdrs = ["split_check.h"],
    deps = GRAPH_DEPS,
)

hr_registering_library(
    name = "keys",
    srcs = [
        "chosen_seeds.cc",
        "demand.cc",
        "key_source.cc",
        "pipeline_keys.cc",
    ],
    hdrs = [
        "chosen_seeds.h",
        "demand.h",
        "key_source.h",
        "pipeline_keys.h",
    ],
    deps = GRAPH_DEPS + [
        ":mixtures",
        ":stages",
        "//framework:limits",
        "//framework:warnings",
        "//framework/platform:thread_pool",
        "//kernels/data/checkpoint:format_1_draws",
        "//kernels/data/sharding:ops",
    ],
)

hr_test(
    name = "runtime_test",
    srcs = [
        "pipeline_test.cc",
        "stages_test.cc",
    ],
    deps = [
        ":stages",
        "//framework/proto:dataset_options_proto",
        "//framework/report",
        "//kernels/data:dataset_testing",
    ],
)

hr_library(
    name = "plan",
    srcs = ["plan.cc"],
    hdrs = ["plan.h"],
    deps = GRAPH_DEPS + [
        "//grappler:options",
        "//grappler/optimizers/data:pass",
        "//kernels/data:rewrite_config",
        "//kernels/data:rewrite_utils",
        "//kernels/data/sharding:global_order",
    ],
)

hr_library(
    name = "explain",
    srcs = ["explain.cc"],
    hdrs = ["explain.h"],
    deps = GRAPH_DEPS + [
        ":plan",
        "//framework/text",
        "//grappler/optimizers/data:meta_optimizer",
    ],
)

hr_library(
    name = "pipeline",
    srcs = [
        "pipeline.cc",
    ],
    hdrs = [
        "pipeline.h",
    ],
    deps = GRAPH_DEPS + [
        ":keys",
        ":plan",
        ":shelf",
        "//framework:warnings",
        "//framework/platform:fork_delay",
        "//framework/platform:thread_pool",
        "//framework/proto:model_proto",
        "//framework/report",
        "//kernels/data/checkpoint:format",
        "//kernels/data/checkpoint:format_1_layout",
        "//kernels/data/checkpoint:sources",
        "//kernels/data/sharding",
        "//kernels/data/sharding:elastic",
        "//kernels/data/sharding:ops",
    ],
)

hr_library(
    name = "mixtures",
    srcs = ["mixtures.cc"],
    hdrs = ["mixtures.h"],
    deps = GRAPH_DEPS + [
        "//framework/proto:checkpoint_proto",
    ],
)

hr_library(
    name = "shelf",
    srcs = ["shelf.cc"],
    hdrs = ["shelf.h"],
    deps = GRAPH_DEPS + [
        "//kernels/data:result_store",
        "//kernels/data/checkpoint:sources",
    ],
)
