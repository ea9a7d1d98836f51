exports_files(["LICENSE"])

# Dependencies run one way: framework <- grappler <- kernels <- cc, python.

package_group(
    name = "above_framework",
    includes = [":above_grappler"],
    packages = ["//framework/..."],
)

package_group(
    name = "above_grappler",
    includes = [":above_kernels"],
    packages = ["//grappler/..."],
)

package_group(
    name = "above_kernels",
    packages = [
        "//",
        "//cc/...",
        "//examples/...",
        "//kernels/...",
        "//python/...",
        "//tests/...",
        "//tools/...",
    ],
)
