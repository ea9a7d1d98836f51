load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools:build_defs.bzl", "hr_benchmark", "hr_library")

package(default_visibility = ["//:above_kernels"])

# Every op.
cc_library(
    name = "kernels",
    deps = [
        ":core",
        "//kernels/data/readers:json_lines",
        "//kernels/image",
        "//kernels/json",
        "//kernels/lookup",
        "//kernels/signal",
        "//kernels/strings",
    ],
)

# The ops that passes and the C++ builder may put into any pipeline.
cc_library(
    name = "core",
    deps = [
        "//kernels/array",
        "//kernels/control",
        "//kernels/data",
        "//kernels/math",
        "//kernels/parsing",
        "//kernels/ragged",
        "//kernels/random",
        "//kernels/sparse",
    ],
)

# Highway, for the instruction sets that headrace serves.
hr_library(
    name = "simd",
    hdrs = [
        "simd_targets.h",
        "transpose-inl.h",
    ],
    deps = [
        "@com_google_highway//:hwy",
        "@com_google_highway//:math",
    ],
)

hr_library(
    name = "for_this_cpu",
    srcs = ["for_this_cpu.cc"],
    hdrs = ["for_this_cpu.h"],
    # Highway includes the source once for each instruction set.
    textual_hdrs = ["for_this_cpu.cc"],
    deps = [
        ":simd",
        "//framework:tensor",
    ],
)

hr_library(
    name = "byte_view",
    hdrs = ["byte_view.h"],
)

hr_benchmark(
    name = "kernels_benchmark",
    srcs = ["kernels_benchmark.cc"],
    deps = [
        "//framework:op",
        "//kernels/array",
        "//kernels/math",
        "//kernels/parsing",
        "//kernels/parsing:wire",
        "//kernels/strings",
    ],
)
