exports_files([
    "LICENSE",
    "docs/compatibility.md",
    "docs/cpp_reference.md",
    "docs/reference.md",
])

# The C++ library. docs/cpp.md says which of its headers are public.
cc_library(
    name = "headrace",
    visibility = ["//visibility:public"],
    deps = [
        "//cc",
        "//kernels/data:rewrite_utils",
    ],
)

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
