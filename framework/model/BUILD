load("//tools:build_defs.bzl", "hr_library")

package(default_visibility = ["//:above_framework"])

# Pure functions of a snapshot.
hr_library(
    name = "solver",
    srcs = [
        "cost_model.cc",
        "hill_climb.cc",
    ],
    hdrs = [
        "cost_model.h",
        "hill_climb.h",
        "snapshot.h",
    ],
)

hr_library(
    name = "model",
    srcs = ["model.cc"],
    hdrs = [
        "model.h",
        "node.h",
        "stopwatch.h",
    ],
    deps = [
        ":solver",
        "//framework:base",
        "//framework:thread_pool",
    ],
)
