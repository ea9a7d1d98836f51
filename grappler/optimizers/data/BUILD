load("//tools:build_defs.bzl", "hr_library", "hr_registering_library", "hr_test", "hr_test_library")

package(default_visibility = ["//:above_grappler"])

hr_library(
    name = "pass",
    srcs = ["pass.cc"],
    hdrs = ["pass.h"],
    deps = [
        "//framework:base",
        "//framework:dataset",
        "//grappler",
    ],
)

hr_registering_library(
    name = "passes",
    srcs = [
        "auto_cache.cc",
        "autotune_buffer_sizes.cc",
        "batch_vectorization.cc",
        "decode_and_crop_fusion.cc",
        "filter_fusion.cc",
        "inject_io_prefetch.cc",
        "inject_prefetch.cc",
        "latency_all_edges.cc",
        "make_deterministic.cc",
        "make_sloppy.cc",
        "map_and_batch_fusion.cc",
        "map_and_filter_fusion.cc",
        "map_fusion.cc",
        "map_vectorization.cc",
        "narrow_copies.cc",
        "noop_elimination.cc",
        "parallel_batch.cc",
        "parallelization.cc",
        "reduced_jpeg_decoding.cc",
        "selection_hoisting.cc",
        "seq_interleave_prefetch.cc",
        "shuffle_and_repeat_fusion.cc",
        "slack.cc",
        "threading_limits.cc",
        "tuner_selection.cc",
        "unused_feature_elimination.cc",
        "vectorizable_stages.cc",
        "window_and_batch_fusion.cc",
    ],
    hdrs = ["vectorizable_stages.h"],
    implementation_deps = ["//framework:limits"],
    deps = [
        ":pass",
        "//framework/proto:graph_def",
        "//grappler",
        "//grappler:options",
        "//grappler:vectorization",
    ],
)

hr_library(
    name = "meta_optimizer",
    srcs = ["meta_optimizer.cc"],
    hdrs = ["meta_optimizer.h"],
    deps = [
        ":pass",
        ":passes",
    ],
)

# Tests of passes run pipelines, so unlike the passes they need the kernels.
hr_test_library(
    name = "rewrite_testing",
    srcs = ["rewrite_testing.cc"],
    hdrs = ["rewrite_testing.h"],
    deps = [
        ":meta_optimizer",
        "//framework:dataset",
        "//framework:op",
        "//framework/text",
        "//kernels/data:dataset_testing",
    ],
)

hr_test(
    name = "passes_test",
    srcs = [
        "batching_rules_test.cc",
        "fusion_test.cc",
        "meta_optimizer_test.cc",
        "scheduling_test.cc",
        "vectorization_test.cc",
    ],
    deps = [
        ":rewrite_testing",
        "//grappler:vectorization",
    ],
)
