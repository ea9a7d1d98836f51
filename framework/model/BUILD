load("//tools:build_defs.bzl", "hr_benchmark", "hr_library", "hr_test")

package(default_visibility = ["//:above_framework"])

# Pure functions of a snapshot.
hr_library(
    name = "solvers",
    srcs = [
        "cost_model.cc",
        "gradient_descent.cc",
        "hill_climb.cc",
        "match_rate.cc",
        "solvers.cc",
        "stage_based.cc",
    ],
    hdrs = [
        "cost_model.h",
        "snapshot.h",
        "solvers.h",
    ],
)

# From readings to values, with no clock or thread.
hr_library(
    name = "tuner",
    srcs = [
        "reading.cc",
        "tuner.cc",
        "width_governor.cc",
    ],
    hdrs = [
        "legacy_prefetch_tuner.h",
        "reading.h",
        "tuner.h",
        "width_governor.h",
    ],
    deps = [":solvers"],
)

hr_library(
    name = "snapshot_proto",
    srcs = ["snapshot_proto.cc"],
    hdrs = ["snapshot_proto.h"],
    deps = [
        ":solvers",
        "//framework:base",
        "//framework/proto:model_proto",
        "@com_google_protobuf//:protobuf",
        "@utf8proc",
    ],
)

# The live counters.
hr_library(
    name = "model",
    srcs = [
        "history.cc",
        "memory_account.cc",
        "model.cc",
        "stopwatch.cc",
    ],
    hdrs = [
        "history.h",
        "memory_account.h",
        "model.h",
        "node.h",
        "stopwatch.h",
    ],
    deps = [
        ":solvers",
        ":tuner",
        "//framework:base",
        "//framework/platform:block_pool",
        "//framework/platform:system",
        "//framework/platform:thread_pool",
    ],
)

hr_test(
    name = "model_test",
    srcs = [
        "budgets_test.cc",
        "solvers_test.cc",
    ],
    data = ["testdata/snapshot_v1.pb"],
    deps = [
        ":model",
        ":snapshot_proto",
    ],
)

hr_benchmark(
    name = "overhead_benchmark",
    srcs = ["overhead_benchmark.cc"],
    deps = [":model"],
)
