load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files([
    "LICENSE",
    "docs/compatibility.md",
    "docs/cpp_reference.md",
    "docs/reference.md",
])

# The C++ library, with every op. docs/cpp.md says which of its headers are public.
cc_library(
    name = "headrace",
    visibility = ["//visibility:public"],
    deps = [
        ":core",
        "//kernels",
    ],
)

# The same, without the families of ops below and the libraries that they need.
cc_library(
    name = "core",
    visibility = ["//visibility:public"],
    deps = [
        "//cc",
        "//kernels/data:rewrite_utils",
    ],
)

[cc_library(
    name = family,
    visibility = ["//visibility:public"],
    deps = [":core"] + kernels,
) for family, kernels in {
    "image": ["//kernels/image"],
    "json": [
        "//kernels/data/readers:json_lines",
        "//kernels/json",
    ],
    "lookup": ["//kernels/lookup"],
    "signal": ["//kernels/signal"],
    "strings": ["//kernels/strings"],
}.items()]

config_setting(
    name = "clang",
    flag_values = {"@bazel_tools//tools/cpp:compiler": "clang"},
    visibility = ["//:__subpackages__"],
)

# See tools/pch/pch.bzl.
[config_setting(
    name = compiler + "_pch",
    define_values = {"headrace_pch": compiler},
    visibility = ["//:__subpackages__"],
) for compiler in [
    "clang",
    "gcc",
]]

# Dependencies run one way:
#
#   platform, model <- the rest of framework <- grappler <- kernels <- kernels/data <- cc, python

package_group(
    name = "above_framework",
    includes = [":above_grappler"],
    packages = ["//framework/..."],
)

package_group(
    name = "above_core",
    includes = [":above_grappler"],
    packages = [
        "-//framework/model",
        "-//framework/platform",
        "//framework/...",
    ],
)

package_group(
    name = "above_grappler",
    includes = [":above_kernels"],
    packages = ["//grappler/..."],
)

package_group(
    name = "above_kernels",
    includes = [":above_data"],
    packages = ["//kernels/..."],
)

package_group(
    name = "above_data",
    packages = [
        "//",
        "//cc/...",
        "//examples/...",
        "//kernels",
        "//kernels/data/...",
        "//python/...",
        "//tests/...",
        "//tools/...",
    ],
)
